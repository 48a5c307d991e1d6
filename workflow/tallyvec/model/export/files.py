"""The user's output files are written whole or not at all, and never over a file that tallyvec did not write."""

import bz2
import contextlib
import csv
import errno
import gzip
import hashlib
import io
import itertools
import lzma
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from tallyvec.corpus.files.datasets import cache_folder
from tallyvec.errors import ConfigError, StorageError
from tallyvec.model.temporary import Draft
from tallyvec.store.backends.local import sync_file, sync_folders_above
from tallyvec.urls import is_url, redact

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_WITH_OTHERS = " with others"  # ends the note of a file that was written together with others
_FORMULA_STARTS = tuple("=+-@\t\r＝＋－＠")


class _GzipWriter(gzip.GzipFile):
    def seekable(self) -> bool:
        return False

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        raise io.UnsupportedOperation("seek")  # GzipFile seeks forward, so zipfile would think that it can go back


# fsspec's gzip writer stores the time, and the same content must always give the same bytes.
COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: _GzipWriter("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
    ".zst": partial(zstd.ZstdFile, mode="wb", options={zstd.CompressionParameter.checksum_flag: True}),
}


@contextlib.contextmanager
def creating(name: str, overwrite: bool) -> Iterator[IO[bytes]]:
    """Open one file for writing, as `creating_all` does."""
    with creating_all([name], overwrite) as [file]:
        yield file


@contextlib.contextmanager
def creating_all(names: list[str], overwrite: bool) -> Iterator[list[IO[bytes]]]:
    """Open files for writing, each compressed as its suffix asks. None gets its name until all are written."""
    paths = [_checked_path(name, overwrite) for name in names]
    drafts: list[Draft] = []
    try:
        with contextlib.ExitStack() as stack:  # Windows cannot move a file that is open
            files = []
            for name, path in zip(names, paths, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts.append(Draft(path.parent))
                compressor = COMPRESSORS.get(os.path.splitext(name)[1].lower(), contextlib.nullcontext)
                files.append(stack.enter_context(compressor(stack.enter_context(drafts[-1].path.open("wb")))))
            yield files
        for draft in drafts:
            sync_file(draft.path)
        for done, (draft, path) in enumerate(zip(drafts, paths, strict=True)):
            _move_into_place(draft.path, path, names[done], already_moved=names[:done])
            with contextlib.suppress(OSError):
                _note_of(path).parent.mkdir(parents=True, exist_ok=True)
                _note_of(path).write_text(_stamp(path) + _WITH_OTHERS * (len(names) > 1))
    except OSError as error:
        remedy = "Free some space, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose"
        raise StorageError(f"Cannot write {names[0]}: {error.strerror or error}. {remedy} another place.") from None
    finally:
        for draft in drafts:
            draft.remove()


def _checked_path(name: str, overwrite: bool) -> Path:
    if is_url(name):
        raise ConfigError(f"{redact(name)}: give a local path, and copy the file from there.")
    path = Path(os.path.realpath(os.path.expanduser(name)))
    if path.exists() and not path.is_file():
        raise ConfigError(f"{name} is not a plain file. Give the name of a file to write.")
    if (
        path.exists()
        and path.stat().st_size
        and not (overwrite or _is_noted(path, "") or was_written_with_others(path))
    ):
        raise ConfigError(f"{name} exists, and may not be tallyvec's own. Choose another name, or pass --overwrite.")
    return path


def _move_into_place(draft: Path, path: Path, name: str, already_moved: list[str]) -> None:
    try:
        draft.replace(path)
        sync_folders_above([path])
    except OSError as error:
        remedy = "Choose another place."
        if isinstance(error, PermissionError):  # Windows gives the same error for both causes
            remedy = "Another program may have it open, or it is protected. Close it there, or choose another name."
        if already_moved:
            remedy += f" It no longer matches what was just written: {', '.join(already_moved)}."
        raise StorageError(f"Cannot replace {name}: {error.strerror}. {remedy}") from None


def _note_of(path: Path) -> Path:
    """Return the file in the user's cache that records the size and time with which tallyvec wrote this one."""
    return cache_folder() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _stamp(path: Path) -> str:
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}"


def _is_noted(path: Path, ending: str) -> bool:
    return _note_of(path).exists() and _note_of(path).read_text() == _stamp(path) + ending


def was_written_with_others(path: Path) -> bool:
    """Return whether tallyvec wrote this file together with another, such as a word list, and it is unchanged."""
    return _is_noted(path, _WITH_OTHERS)


def write_csv(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table for Excel: with a byte-order mark, and an apostrophe before text that looks like a formula."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_csv_cell, row) for row in itertools.chain([header], rows))
    text.detach()


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, list | tuple):
        cell = ", ".join(map(str, cell))
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
