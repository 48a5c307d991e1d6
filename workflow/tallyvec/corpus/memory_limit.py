"""A reader raises these errors in place of taking more memory than it was given."""

from tallyvec.errors import InputError


class ReaderMemoryError(InputError):
    """A file can be read only with `need` bytes of memory, or else by the `remedy`."""

    def __init__(self, need: int, cause: str, remedy: str, place: str = "") -> None:
        super().__init__(need, cause, remedy)
        self.need, self.cause, self.remedy = need, cause, remedy
        self.place = place  # if empty, a caller that knows the file fills it in

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}. To read it, {self.remedy}."


class ZstdWindowError(ReaderMemoryError):
    """A zstd file's window does not fit in memory."""


NoRoomError, WindowError = ReaderMemoryError, ZstdWindowError  # old name
