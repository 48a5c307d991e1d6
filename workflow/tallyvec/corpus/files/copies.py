"""Refusing a compressed file or an archive that lies beside its unpacked copy, since both would be counted."""

import itertools
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Iterator

from tallyvec.corpus.files.archived import is_archive, member_path
from tallyvec.corpus.files.listing import Listing
from tallyvec.corpus.files.selection import is_hidden
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import InputError
from tallyvec.urls import is_url

_PACKING = re.compile(r"(\.(gz|gzip|bz2|xz|zst|zstd|zip|tar|tgz|tbz2|txz))+$", re.IGNORECASE)
_MOST_ARCHIVES = 20  # that are looked into
_FIRST_MEMBERS = 20


def refuse_copies(listing: Listing) -> None:
    """Names and sizes cannot prove that two files hold one text, so the user must say which to read."""
    files = {"/".join(below): file for file, below in listing.found.values() if below}
    packed = {path: end for path in files if (end := _PACKING.search(path))}
    if not packed:
        return
    plain = files.keys() - packed.keys()
    folders = {folder for path in plain for folder in _folders_above(path)}
    first_of: dict[str, str] = {}  # by the name that it unpacks to
    for path, end in packed.items():
        stem = path[: end.start()]
        if stem in plain or (stem in folders and is_archive(files[path])):
            raise _refusal(files[path], files[path].name.removesuffix(end[0]))
        if first_of.setdefault(stem, path) != path:
            raise _refusal(files[path], files[first_of[stem]].name)
    archives = (path for path in packed if is_archive(files[path]) and posixpath.dirname(path) in folders)
    for path in itertools.islice(archives, _MOST_ARCHIVES):
        for member, size in _first_members(files[path]):
            copy = files.get(posixpath.join(posixpath.dirname(path), member_path(member)))
            if copy and size and copy.size == size:
                raise _refusal(files[path], copy.name)


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _first_members(archive: SourceFile) -> list[tuple[str, int]]:
    """Their names and sizes. There are none for a remote archive, or a damaged one, which its reader reports."""
    if is_url(archive.location):
        return []
    try:
        if archive.name.lower().endswith(".zip"):
            with zipfile.ZipFile(archive.location) as whole:
                return [(entry.filename, entry.file_size) for entry in whole.infolist()[:_FIRST_MEMBERS]]
        with tarfile.open(archive.location) as tar:
            # Only the first file, since the way to the next header leads through all of its bytes.
            return [(entry.name, entry.size) for entry in itertools.islice(filter(_has_content, tar), 1)]
    except Exception:  # each decompressor has errors of its own
        return []


def _has_content(entry: tarfile.TarInfo) -> bool:
    return entry.size > 0 and not is_hidden(member_path(entry.name))


def _refusal(packed: SourceFile, copy: str) -> InputError:
    return InputError(
        f"{packed.name} and {copy} look like two copies of one text, which would count twice. Leave one out, as with "
        f"corpus.exclude: '{posixpath.basename(packed.name)}'. If both are corpus, give each a path or a pattern of "
        "its own in corpus.paths."
    )
