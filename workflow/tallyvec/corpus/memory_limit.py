"""What a reader raises before it takes more memory than it was given."""

from tallyvec.errors import InputError


class NoRoomError(InputError):
    """With `need` bytes the file can be read. `remedy` is the way besides more memory."""

    def __init__(self, need: int, cause: str, remedy: str, place: str = "") -> None:
        super().__init__(need, cause, remedy)
        self.need = need
        self.cause = cause
        self.remedy = remedy
        self.place = place  # or for the caller to fill in

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}. To read it, {self.remedy}."


class WindowError(NoRoomError):
    """The memory is for a decompressor's window."""
