"""Listing the corpus files that a local path or pattern names."""

import glob
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tallyvec.config.keys import Config
from tallyvec.corpus.files.folder_contents import Surroundings
from tallyvec.corpus.files.listing import Listing, Reason
from tallyvec.corpus.files.selection import Steps, fixed_folder, is_clutter, is_hidden, is_output, with_home
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST


def list_local(pattern: str, config: Config, listing: Listing) -> None:
    """Add the files, by their real paths."""
    path = config.locate(pattern)
    written = pattern.removeprefix("file://").replace("\\", "/")
    output = _real(config.locate(config.output))
    own = set(map(_real, config.own_files))
    if os.path.lexists(path):  # a file may have [ or * in its name
        start = path
        tops = [path]
    else:
        start = os.path.join(config.base, os.path.expanduser(fixed_folder(written)))
        matches = sorted(map(_slashed, glob.glob(with_home(written), root_dir=config.base, recursive=True)))
        tops = []
        for match in matches:
            if is_clutter(match):
                listing.leave_out(match, Reason.HIDDEN)
            else:
                tops.append(os.path.join(config.base, match))
    root = _real(start)
    listing.surroundings = Surroundings(root, lambda file: Path(file).read_bytes(), _names_in)
    visited: set[str] = set()
    for top in tops:
        name = os.path.normpath(top) if os.path.isabs(with_home(written)) else os.path.relpath(top, config.base)
        steps = () if top == start else tuple(_slashed(os.path.relpath(top, start)).split("/"))
        for file_name, below, location in _walk(_slashed(name), steps, _real(top), visited, listing):
            if location != root and (location in own or is_output(location, output, root)):
                listing.leave_out(file_name, Reason.OWN)
            elif not listing.excludes(file_name, below):
                listing.add(location, local_file(file_name, location), below)


def local_file(name: str, location: str) -> SourceFile:
    status = os.stat(location)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is a pipe or a device, which cannot be read twice. Save it as a file first.")
    return SourceFile(name, status.st_size, str(status.st_mtime_ns), location)


def _walk(
    name: str, below: Steps, location: str, visited: set[str], listing: Listing
) -> Iterator[tuple[str, Steps, str]]:
    if not os.path.isdir(location):
        yield name, below, location
        return
    if location in visited:  # links may form a loop
        return
    visited.add(location)
    try:
        entries = sorted(os.scandir(location), key=lambda entry: entry.name)
    except PermissionError:
        if listing.excludes(name, below, is_folder=True):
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
            yield from _walk(child_name, (*below, entry.name), child, visited, listing)


def _names_in(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def _real(path: str) -> str:
    return _slashed(os.path.realpath(path))


def _slashed(path: str) -> str:
    """Windows gives paths with backslashes, and takes them with either."""
    return path.replace(os.sep, "/")
