"""These functions read the chosen members of a zip or tar. Of two members with one path, the later counts.

A tar has no directory. Where its headers can be read beforehand at little cost, it is treated like a zip. A large
compressed tar would have to be decompressed twice for that, so it is read in one pass, and checked at its end.
"""

import contextlib
import itertools
import logging
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from tallyvec.corpus.containers.block_file import blocks_of, joined, read_range
from tallyvec.corpus.files.archive_members import MemberChoice, decode_name, member_path, zip_member_name
from tallyvec.corpus.files.patterns import split_path
from tallyvec.corpus.files.skip_metadata import may_be_metadata
from tallyvec.corpus.files.skip_unlisted import is_data_file
from tallyvec.errors import InputError
from tallyvec.sizes import MB

logger = logging.getLogger(__name__)

SMALL_TAR = 4 * MB  # decompressed; such a tar is held in memory, where its headers can be read beforehand
_MOST_HEADERS_AHEAD = 20_000  # about a second's work, which a preview or a plan must wait for
_BLOCK_BYTES = 1 << 16

_Members = Iterator[tuple[str, IO[bytes]]]


def zip_members(file: IO[bytes], name: str, choice: MemberChoice, encoding: str, indices: range | None) -> _Members:
    """Yield the name and content of each member to read, among the directory's entries at `indices`."""
    file.seek(0)
    starts_with_a_member = file.read(4) == b"PK\x03\x04"
    with zipfile.ZipFile(file) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(
                f"{name} is an office document of a kind that is not read, or lacks its usual suffix. "
                "Save it as docx, xlsx or plain text, or leave it out with corpus.exclude."
            )
        entries = archive.infolist()
        _check_directory(entries, starts_with_a_member)
        names = {each: zip_member_name(each.orig_filename, each.flag_bits, each.extra, encoding) for each in entries}
        latest = {member_path(names[entry]): entry for entry in entries if not names[entry].endswith("/")}

        def open_member(entry: zipfile.ZipInfo) -> IO[bytes]:
            try:
                return archive.open(entry)
            except RuntimeError:
                cause = f"{name}/{names[entry]} is encrypted or has a rare compression"
                raise InputError(f"{cause}. Unpack the archive first.") from None

        wanted = {latest[path] for path in choice.among(name, latest, lambda path: open_member(latest[path]).read())}
        for entry in entries[indices.start : indices.stop] if indices else entries:
            if entry in wanted:
                with open_member(entry) as member:
                    yield f"{name}/{names[entry]}", member
            else:
                # Damage may have given it that name. Opening it compares the name with the member's own header.
                with contextlib.suppress(RuntimeError):
                    archive.open(entry).close()
                logger.debug("%s/%s: left out, as hidden, unwanted, replaced or a folder", name, names[entry])


def _check_directory(entries: list[zipfile.ZipInfo], starts_with_a_member: bool) -> None:
    """Raise if the directory hides a member. It has no checksum, and zipfile does not notice."""
    if starts_with_a_member and all(entry.header_offset for entry in entries):
        raise zipfile.BadZipFile("its directory leaves out the first member")
    for entry in entries:
        if b"PK\x01\x02" in entry.comment + entry.extra:  # the signature of a directory entry
            raise zipfile.BadZipFile(f"the directory's entry for {entry.filename} runs over the next")


def tar_members(file: IO[bytes], name: str, choice: MemberChoice, encoding: str) -> _Members:
    """Yield the name and content of each member to read."""
    mode, most_ahead = ("r:", _MOST_HEADERS_AHEAD) if file.seekable() else ("r|", 0)
    with tarfile.open(fileobj=file, mode=mode, encoding="utf-8") as tar:  # type: ignore[call-overload]
        entries = _regular_files(tar, name, encoding)
        ahead = list(itertools.islice(entries, most_ahead))
        if len(ahead) < most_ahead:
            latest = {member_path(entry.name): entry for entry in ahead}
            paths = choice.among(name, latest, lambda path: tar.extractfile(latest[path]).read())
            wanted = {latest[path] for path in paths}
            yield from ((f"{name}/{entry.name}", tar.extractfile(entry)) for entry in ahead if entry in wanted)
        else:
            yield from _read_in_one_pass(tar, name, choice, itertools.chain(ahead, entries))


def _regular_files(tar: Any, name: str, encoding: str) -> Iterator[tarfile.TarInfo]:
    """Yield the headers of a tar's files, and check its end. This alone uses undocumented attributes of TarFile."""
    for entry in iter(tar.next, None):
        tar.members.clear()  # before Python 3.13, nothing else stops it from keeping every header
        if entry.isfile():
            entry.name = decode_name(entry.name.encode("utf-8", "surrogateescape"), encoding)
            yield entry
        elif not entry.isdir():
            logger.debug("%s/%s: left out, as it is not a regular file", name, entry.name)
    # tarfile takes any unreadable header for the end. Only zeros follow the true end.
    has_end_mark = False
    for rest in blocks_of(tar.fileobj, _BLOCK_BYTES):  # this also reaches a compression's checksum
        if rest.strip(b"\0"):
            raise tarfile.ReadError(f"a bad header at byte {tar.offset:,}, or a second archive joined on")
        has_end_mark = True
    if not has_end_mark:
        raise EOFError("the end-of-archive mark is missing")


def _read_in_one_pass(tar: Any, name: str, choice: MemberChoice, entries: Iterable[tarfile.TarInfo]) -> _Members:
    """Yield the members as they come, but copy aside those that may be metadata until all others are known."""
    was_read: dict[str, bool] = {}  # by path, for all members
    deferred: dict[str, tuple[str, int, int]] = {}  # each one's name, and its start and end in the copy
    with tempfile.SpooledTemporaryFile(1 * MB) as copy:
        for entry in entries:
            path = member_path(entry.name)
            if was_read.setdefault(path, False):
                raise _read_by_mistake(f"{name}/{path} stands in the archive twice")
            if may_be_metadata(split_path(path)):
                deferred[path] = (entry.name, copy.tell(), copy.tell() + entry.size)
                shutil.copyfileobj(tar.extractfile(entry), copy)
            elif not choice.excludes(path):
                was_read[path] = True
                yield f"{name}/{entry.name}", tar.extractfile(entry)

        def open_copy(path: str) -> IO[bytes]:
            _, start, stop = deferred[path]
            return joined(read_range(copy, start, stop, _BLOCK_BYTES))

        # To save memory, one member stands for all ordinary ones of its folder and suffix. The choice is the same.
        samples = {}
        for path, is_read in was_read.items():
            folder, file_name = posixpath.split(path)
            is_ordinary = path not in deferred and not is_data_file(file_name)
            samples[(folder, posixpath.splitext(file_name)[1], is_read) if is_ordinary else path] = path
        paths = sorted(samples.values())
        wanted = choice.among(name, paths, lambda path: open_copy(path).read())
        if unwanted := next((path for path in paths if was_read[path] and path not in wanted), None):
            raise _read_by_mistake(f"{name}/{unwanted} is not in its dataset's own list of files")
        yield from ((f"{name}/{deferred[path][0]}", open_copy(path)) for path in deferred if path in wanted)


def _read_by_mistake(cause: str) -> InputError:
    return InputError(
        f"{cause}. A tar of this size is read in one pass, so that showed too late to leave it out. "
        "Unpack the archive, and give corpus.paths the folder."
    )
