"""Run folders that last only as long as something reads them."""

import os
import shutil
import tempfile
from multiprocessing.util import Finalize
from weakref import WeakValueDictionary

from tallyvec.errors import StorageError

_AFTER_CHILDREN_END = -1  # at exit, multiprocessing runs a negative priority once it has joined its processes


class TemporaryFolder:
    """Deleted with the last reference to it, at the end of a `with` block, or at exit."""

    def __init__(self) -> None:
        try:
            self.path = os.path.abspath(tempfile.mkdtemp(prefix="tallyvec-"))
        except OSError as error:
            raise StorageError(f"Cannot make a temporary folder: {error.strerror}. Set TMPDIR to another.") from None
        # Unlike weakref.finalize, this does nothing in a forked child, and it runs when a pool's worker ends.
        self._delete = Finalize(self, shutil.rmtree, (self.path, True), exitpriority=_AFTER_CHILDREN_END)
        _alive[self.path] = self

    def __enter__(self) -> "TemporaryFolder":
        return self

    def __exit__(self, *_: object) -> None:
        self._delete()


_alive: WeakValueDictionary[str, TemporaryFolder] = WeakValueDictionary()


def temporary_folder_at(path: str) -> TemporaryFolder | None:
    """Whoever holds the answer keeps the folder."""
    return _alive.get(path)
