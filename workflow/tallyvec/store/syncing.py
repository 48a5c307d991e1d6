"""Making local files survive a power cut. This is for what cannot be computed again, as it is slow."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

_WINDOWS = os.name == "nt"
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.EBADF)  # how some filesystems answer for a folder


def sync_file(path: str | os.PathLike[str]) -> None:
    """Wait until a file's content is on disk. Call this before the file is renamed over another."""
    _sync(path, os.O_RDWR if _WINDOWS else os.O_RDONLY)


def sync_folders_above(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Wait until the files' names are on disk. Any folder above them may be new, so each is synced once."""
    if _WINDOWS:  # it cannot open a folder
        return
    for folder in sorted({folder for path in paths for folder in Path(path).absolute().parents}, reverse=True):
        if os.access(folder, os.R_OK | os.W_OK):  # we made no entry in any other
            _sync(folder, os.O_RDONLY)


def _sync(path: str | os.PathLike[str], flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise
    finally:
        os.close(descriptor)
