"""Temporary folders that are deleted once nothing refers to them."""

import tempfile
from multiprocessing.util import Finalize
from weakref import WeakValueDictionary

from tallyvec.errors import StorageError
from tallyvec.model.drafts import Draft

_AFTER_CHILDREN_END = -1  # at exit, multiprocessing runs a negative priority once it has joined its processes


class TemporaryFolder:
    """A folder that is deleted with the last reference to it, at the end of a `with` block, or at exit.

    If the process is killed, the next one to make such a folder deletes it.
    """

    def __init__(self) -> None:
        try:
            draft = Draft(tempfile.gettempdir(), prefix="tallyvec-", suffix="")
            # Unlike weakref.finalize, this does nothing in a forked child, and it runs when a pool's worker ends.
            self._delete = Finalize(self, draft.remove, exitpriority=_AFTER_CHILDREN_END)
            draft.path.mkdir(mode=0o700)
        except OSError as error:
            raise StorageError(f"Cannot make a temporary folder: {error.strerror}. Set TMPDIR to another.") from None
        self.path = str(draft.path)
        _alive[self.path] = self

    def __enter__(self) -> "TemporaryFolder":
        return self

    def __exit__(self, *_: object) -> None:
        self._delete()


_alive: WeakValueDictionary[str, TemporaryFolder] = WeakValueDictionary()


def temporary_folder_at(path: str) -> TemporaryFolder | None:
    """Return the temporary folder at a path, if there is one. Keeping the reference keeps the folder."""
    return _alive.get(path)
