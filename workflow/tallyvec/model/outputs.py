"""Writing a file that the user asked for: whole or not at all, and never over somebody else's."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tallyvec.corpus.datasets import cache_folder
from tallyvec.errors import ConfigError, StorageError
from tallyvec.store.backends import PARTIAL
from tallyvec.urls import is_url, redact


@contextlib.contextmanager
def creating(name: str, overwrite: bool) -> Iterator[IO[bytes]]:
    if is_url(name):
        raise ConfigError(f"{redact(name)}: give a local path, and copy the file from there.")
    path = Path(os.path.realpath(os.path.expanduser(name)))
    note = cache_folder() / "written" / hashlib.sha256(os.fsencode(path)).hexdigest()
    if path.exists() and not path.is_file():
        raise ConfigError(f"{name} is not a plain file. Give the name of a file to write.")
    if (
        path.exists()
        and path.stat().st_size
        and not overwrite
        and not (note.exists() and note.read_text() == _stamp(path))
    ):
        raise ConfigError(f"{name} exists, and may not be tallyvec's own. Choose another name, or pass --overwrite.")
    partial = path.with_name(f".{os.urandom(4).hex()}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {name}: {error.strerror}. Free some space, or choose another place."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
    with contextlib.suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(_stamp(path))


def _stamp(path: Path) -> str:
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}"
