"""These functions open a document that cannot be read in parts, within a limit on its size and the task's memory."""

import contextlib
import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

from tallyvec.corpus.containers.members import BAD_DATA, Stream, is_io_failure
from tallyvec.corpus.containers.packages import PACKAGE_SIGNATURES, PACKAGE_SUFFIXES
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.errors import InputError, ReaderMemoryError
from tallyvec.sizes import MB, format_size

MAX_BYTES = 2000 * MB  # of the file, and of the parts that are unpacked from it
_MAX_EXPANSION = 200  # of parts that are larger than the next number. Real XML expands under 100 times.
_ALWAYS_UNPACKED = 100 * MB
_ENCRYPTED_FLAG = 1  # among a zip member's flag bits
_SPLIT_IT = "split it, or save it as plain text or CSV"


def package_format(
    name: str,
    read: Callable[[Stream, ReadContext], Iterator[Batch]],
    unit: str,
    slowness: float,
    has_fields: bool = True,
) -> Format:
    """Describe a format whose files are zip packages, which are read whole."""
    whole = Format(name, read, PACKAGE_SUFFIXES[name], takes="file", is_whole=True, signature=PACKAGE_SIGNATURES[name])
    return replace(whole, unit=unit, slowness=slowness, has_fields=has_fields)


@contextlib.contextmanager
def whole_file(stream: Stream, kind: str, errors: tuple[type[BaseException], ...] = ()) -> Iterator[IO[bytes]]:
    """Give a seekable file, at its start. Within the block, a library's `errors` are reported as damage to the file.

    `kind` names the format in messages, as in "a Word file".
    """
    damage: tuple[type[BaseException], ...] = (*BAD_DATA, UnicodeDecodeError, NotImplementedError, *errors)
    try:
        with stream.random_access(MAX_BYTES + 1) as file:
            if size_of(file) > MAX_BYTES:
                raise _too_large(stream.name, "is")
            yield file
    except damage as error:
        if isinstance(error, InputError) or (isinstance(error, OSError) and is_io_failure(error)):
            raise
        raise InputError(
            f"{stream.name} is truncated, damaged or not {kind} ({error}). "
            "Fetch or save it again, check corpus.format, or leave it out with corpus.exclude."
        ) from None


def size_of(file: IO[bytes]) -> int:
    """Return a file's size, and go to its start."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


def checked_parts(package: zipfile.ZipFile, name: str, is_read: Callable[[str], object]) -> list[zipfile.ZipInfo]:
    """Return the parts of a package that will be read, chosen by their names. Refuse too much before unpacking any."""
    parts = [part for part in package.infolist() if is_read(part.filename)]
    if any(part.flag_bits & _ENCRYPTED_FLAG for part in parts):
        raise password_error(name)
    if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts):
        raise zipfile.BadZipFile("a part has a compression that documents do not use")
    size = sum(part.file_size for part in parts)
    if size > MAX_BYTES:
        raise _too_large(name, "unpacks to")
    if size > max(_ALWAYS_UNPACKED, _MAX_EXPANSION * sum(part.compress_size for part in parts)):
        raise InputError(
            f"{name} unpacks to {format_size(size)}, over {_MAX_EXPANSION} times its size, as a zip bomb does. "
            "Leave it out with corpus.exclude, or save it as plain text or CSV."
        )
    return parts


def read_part(package: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    """Return a part's bytes. Unlike `ZipFile.read`, this never unpacks more than the directory declares."""
    with package.open(part) as file:
        return file.read(part.file_size + 1)


def require_memory(need: int, context: ReadContext, remedy: str = _SPLIT_IT) -> None:
    """Raise unless the task has this many bytes. The run then tries again with fewer tasks at once."""
    if need > context.memory:
        cause = f"it must be read whole, which takes about {format_size(need)} of memory"
        raise ReaderMemoryError(need, cause, remedy, context.name)


def password_error(name: str) -> InputError:
    return InputError(
        f"{name} is protected by a password. Save a copy without one, or leave it out with corpus.exclude."
    )


def _too_large(name: str, verb: str) -> InputError:
    limit = f"{format_size(MAX_BYTES)}, the limit for a file that is read whole"
    return InputError(f"{name} {verb} over {limit}. To read it, {_SPLIT_IT}.")
