"""How words' use differs between slices."""

from tallyvec.model.interface.slicing import Slicing


class Change(Slicing):
    pass
