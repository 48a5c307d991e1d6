"""A run's slices, and the words that are typical of each."""

from tallyvec.model.interface.contents import Contents


class Slicing(Contents):
    pass
