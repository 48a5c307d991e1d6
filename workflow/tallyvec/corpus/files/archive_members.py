"""An archive gives the same files, under the same names, as the folder that it would unpack to."""

import contextlib
import posixpath
import re
import struct
import zlib
from collections.abc import Callable, Collection, Sequence

from tallyvec.corpus.files.listing import FolderTree, Listing
from tallyvec.corpus.files.patterns import Exclusions, is_hidden, split_path
from tallyvec.corpus.files.skip_metadata import skip_metadata
from tallyvec.corpus.files.skip_unlisted import skip_unlisted
from tallyvec.corpus.files.source_file import SourceFile

_ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.\w+)(#\w+)?$", re.IGNORECASE)
_UTF8_FLAG = 1 << 11  # among a zip member's flag bits
_UNICODE_PATH = 0x7075  # Info-ZIP's extra field: a version, the checksum of the stored name, and the name in UTF-8


def is_archive(file: SourceFile) -> bool:
    return _ARCHIVE_NAME.search(file.name) is not None


def member_path(name: str) -> str:
    """Return the path that a member unpacks to, which is the same for a.txt and ./a.txt."""
    return posixpath.normpath(name).lstrip("/")


class MemberChoice:
    """An archive's members are chosen as a folder's files are. `report` is given the listing of each archive."""

    def __init__(self, patterns: Sequence[str] = (), report: Callable[[Listing], None] = lambda _: None) -> None:
        self._exclusions = Exclusions(patterns, base="")
        self._report = report

    def among(self, archive: str, paths: Collection[str], read: Callable[[str], bytes]) -> Collection[str]:
        """Return those of an archive's paths that are corpus. `read` is called only for likely metadata."""
        listing = Listing(self._exclusions, tree=FolderTree("", read, known=paths))
        for path in paths:
            parts = split_path(path)
            if not is_hidden(path) and not listing.excludes(path, parts):
                listing.add(path, SourceFile(f"{archive}/{path}", size=0, version="", location="", path=path), parts)
        skip_unlisted(listing)
        skip_metadata(listing, "", head_of=lambda file: read(file.path))
        self._report(listing)
        return listing.found.keys()

    def excludes(self, path: str) -> bool:
        """Tell whether a member is left out by its own path, whatever the other members are."""
        return is_hidden(path) or self._exclusions.matches(path, split_path(path))


def decode_name(stored: bytes, encoding: str) -> str:
    """Decode a member's name as UTF-8, else in `corpus.encoding`, else in cp437, which is zip's default."""
    for attempt in ("utf-8",) if encoding.startswith(("auto", "utf")) else ("utf-8", encoding):
        with contextlib.suppress(UnicodeDecodeError):
            return stored.decode(attempt)
    return stored.decode("cp437")


def zip_member_name(name: str, flag_bits: int, extra: bytes, encoding: str) -> str:
    """Return a zip member's name as its maker saw it. macOS stores UTF-8 unflagged, and Windows may store \\.

    `name` is ZipInfo's undocumented `orig_filename`, since `filename` cannot always be turned back into its bytes.
    """
    if not flag_bits & _UTF8_FLAG and (extra or not name.isascii()):
        stored = name.encode("cp437")
        name = decode_name(_unicode_path(stored, extra) or stored, encoding)
    return name.replace("\\", "/")  # only after decoding, as that byte may be half of a Japanese character


def _unicode_path(stored: bytes, extra: bytes) -> bytes | None:
    prefix = struct.pack("<BI", 1, zlib.crc32(stored))
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH and field.startswith(prefix):
            return field.removeprefix(prefix)
    return None
