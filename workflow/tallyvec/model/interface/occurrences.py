"""From a word back to the text."""

from tallyvec.model.interface.contents import Contents


class Occurrences(Contents):
    pass
