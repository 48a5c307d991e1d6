"""A compressed file or an archive beside its unpacked copy is refused, since both would be counted."""

import itertools
import posixpath
import re
import tarfile
import zipfile

from tallyvec.corpus.files.archive_members import is_archive, member_path
from tallyvec.corpus.files.listing import Listing
from tallyvec.corpus.files.patterns import folders_above, is_hidden, split_path
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError
from tallyvec.urls import is_url

_PACKING = re.compile(r"(\.(gz|gzip|bz2|xz|zst|zstd|zip|tar|tgz|tbz2|txz))+$", re.IGNORECASE)
_MOST_ARCHIVES_OPENED = 20
_FIRST_MEMBERS = 20


def refuse_copies(listing: Listing) -> None:
    """Raise InputError for a likely copy. Names and sizes cannot prove one, so the user must say which to read."""
    files = {"/".join(parts): file for file, parts in listing.found.values() if parts}
    packed = {path: end for path in files if (end := _PACKING.search(path))}
    if not packed:
        return
    plain = files.keys() - packed.keys()
    folders = set(map("/".join, folders_above(map(split_path, plain))))
    first_of: dict[str, str] = {}  # the first packed file that unpacks to each name
    for path, end in packed.items():
        stem = path[: end.start()]
        if stem in plain or (stem in folders and is_archive(files[path])):
            raise _refusal(files[path], files[path].name.removesuffix(end[0]))
        if first_of.setdefault(stem, path) != path:
            raise _refusal(files[path], files[first_of[stem]].name)
    archives = (path for path in packed if is_archive(files[path]) and posixpath.dirname(path) in folders)
    for path in itertools.islice(archives, _MOST_ARCHIVES_OPENED):
        for member, size in _first_members(files[path]):
            copy = files.get(posixpath.join(posixpath.dirname(path), member_path(member)))
            if copy and size and copy.size == size:
                raise _refusal(files[path], copy.name)


def _first_members(archive: SourceFile) -> list[tuple[str, int]]:
    """Return the names and sizes of an archive's first members, or none if it is remote or damaged."""
    if is_url(archive.location):
        return []
    try:
        if archive.name.lower().endswith(".zip"):
            with zipfile.ZipFile(archive.location) as whole:
                return [(entry.filename, entry.file_size) for entry in whole.infolist()[:_FIRST_MEMBERS]]
        with tarfile.open(archive.location) as tar:
            # Only the first, since all of its bytes must be read to reach the next header.
            first = next(entry for entry in tar if entry.size and not is_hidden(member_path(entry.name)))
            return [(first.name, first.size)]
    except Exception:  # each decompressor has errors of its own, and the task that reads the file reports them
        return []


def _refusal(packed: SourceFile, copy: str) -> InputError:
    return InputError(
        f"{packed.name} and {copy} look like two copies of one text, which would count twice. Leave one out, as with "
        f"corpus.exclude: '{posixpath.basename(packed.name)}'. If both are corpus, give each a path or a pattern of "
        "its own in corpus.paths."
    )
