"""These functions list the files that a local path or pattern names.

fsspec's listing would not do: it neither follows links to folders nor skips a hidden folder's contents.
"""

import contextlib
import functools
import glob
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from tallyvec.config.keys import Config
from tallyvec.corpus.files.listing import FolderTree, Listing, Reason
from tallyvec.corpus.files.patterns import PathParts, expand_home, fixed_folder, is_clutter, is_hidden, is_output
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST

_Place = tuple[str, PathParts, str]  # a name, a path from the entry's folder, and a real path


def list_local(pattern: str, config: Config, listing: Listing) -> None:
    """Add the files of one entry to a listing, under their real paths."""
    written = pattern.removeprefix("file://").replace("\\", "/")
    start = config.locate(pattern)
    matches = [start]
    if not os.path.lexists(start):  # tried first, since a file may have [ or * in its name
        start = os.path.join(config.base, os.path.expanduser(fixed_folder(written)))
        matches = []
        for match in sorted(map(_slashed, glob.glob(expand_home(written), root_dir=config.base, recursive=True))):
            if is_clutter(match):
                listing.leave_out(match, Reason.HIDDEN)
            else:
                matches.append(os.path.join(config.base, match))
    root, output = _real(start), _real(config.locate(config.output))
    own = set(map(_real, config.own_files))
    is_absolute = os.path.isabs(expand_home(written))
    listing.tree = FolderTree(root, lambda file: Path(file).read_bytes(), _names_in)
    visited: set[str] = set()

    @functools.cache
    def resolve(path: str) -> _Place:
        name = _slashed(os.path.normpath(path) if is_absolute else os.path.relpath(path, config.base))
        below = _slashed(os.path.relpath(path, start))
        return name, () if below == "." else tuple(below.split("/")), _real(path)

    def files_of(match: str) -> Iterable[_Place]:
        if match == start or not stat.S_ISREG(os.lstat(match).st_mode):
            return _walk(*resolve(match), visited, listing)
        folder, last = os.path.split(match)  # resolving a path is slow, and a pattern's files share their folders
        name, parts, location = resolve(folder)
        return [(last if name == "." else posixpath.join(name, last), (*parts, last), posixpath.join(location, last))]

    for match in matches:
        for name, parts, location in files_of(match):
            if location != root and (location in own or is_output(location, output, root)):
                listing.leave_out(name, Reason.OWN)
            elif not listing.excludes(name, parts):
                listing.add(location, local_file(name, location), parts)


def local_file(name: str, location: str) -> SourceFile:
    status = os.stat(location)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is a pipe or a device, which cannot be read twice. Save it as a file first.")
    return SourceFile(name, status.st_size, str(status.st_mtime_ns), location)


def _walk(name: str, parts: PathParts, location: str, visited: set[str], listing: Listing) -> Iterator[_Place]:
    if not os.path.isdir(location):
        yield name, parts, location
        return
    if location in visited:  # links may form a loop
        return
    visited.add(location)
    try:
        entries = sorted(os.scandir(location), key=lambda entry: entry.name)
    except PermissionError:
        if listing.excludes(name, parts, is_folder=True):
            return
        raise
    prefix = posixpath.join(name, "")
    for entry in entries:
        child = _real(entry.path) if entry.is_symlink() else _slashed(entry.path)
        child_name = prefix + entry.name
        if is_hidden(entry.name):
            listing.leave_out(child_name, Reason.HIDDEN)
        elif not entry.is_dir():
            yield child_name, (*parts, entry.name), child
        elif os.path.exists(os.path.join(child, MANIFEST)):
            listing.leave_out(child_name, Reason.OWN)
        else:
            yield from _walk(child_name, (*parts, entry.name), child, visited, listing)


def _names_in(folder: str) -> set[str]:
    with contextlib.suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _real(path: str) -> str:
    return _slashed(os.path.realpath(path))


def _slashed(path: str) -> str:
    return path.replace(os.sep, "/")
