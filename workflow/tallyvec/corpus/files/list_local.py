"""These functions list the files that a local path or pattern names.

fsspec's listing would not do: it neither follows links to folders nor skips a hidden folder's contents.
"""

import contextlib
import glob
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tallyvec.config.keys import Config
from tallyvec.corpus.files.listing import FolderTree, Listing, Reason
from tallyvec.corpus.files.patterns import PathParts, expand_home, fixed_folder, is_clutter, is_hidden, is_output
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST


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
    for match in matches:
        match_name = _slashed(os.path.normpath(match) if is_absolute else os.path.relpath(match, config.base))
        match_parts = () if match == start else tuple(_slashed(os.path.relpath(match, start)).split("/"))
        for name, parts, location in _walk(match_name, match_parts, _real(match), visited, listing):
            if location != root and (location in own or is_output(location, output, root)):
                listing.leave_out(name, Reason.OWN)
            elif not listing.excludes(name, parts):
                listing.add(location, local_file(name, location), parts)


def local_file(name: str, location: str) -> SourceFile:
    status = os.stat(location)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is a pipe or a device, which cannot be read twice. Save it as a file first.")
    return SourceFile(name, status.st_size, str(status.st_mtime_ns), location)


def _walk(
    name: str, parts: PathParts, location: str, visited: set[str], listing: Listing
) -> Iterator[tuple[str, PathParts, str]]:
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
    for entry in entries:
        child = _real(entry.path) if entry.is_symlink() else _slashed(entry.path)
        child_name = _slashed(os.path.join(name, entry.name))
        if is_hidden(entry.name):
            listing.leave_out(child_name, Reason.HIDDEN)
        elif entry.is_dir() and os.path.exists(os.path.join(child, MANIFEST)):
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
