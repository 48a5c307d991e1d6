"""Listing the corpus files that a local path or pattern names."""

import glob
import logging
import os
import stat
from collections.abc import Iterator

from tallyvec.config import Config
from tallyvec.corpus.files.selection import fixed_folder, is_clutter, is_hidden, is_output
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST

logger = logging.getLogger(__name__)


def local_files(pattern: str, config: Config) -> dict[str, SourceFile]:
    """The files, by their real paths."""
    path = config.locate(pattern)
    written = _slashed(os.path.expanduser(pattern.removeprefix("file://").replace("\\", "/")))
    output = _real(config.locate(config.output))
    own = set(map(_real, config.own_files))
    if os.path.lexists(path):  # a file may have [ or * in its name
        root = _real(path)
        tops = [path]
    else:
        root = _real(os.path.join(config.base, fixed_folder(written)))
        matches = sorted(map(_slashed, glob.glob(written, root_dir=config.base, recursive=True)))
        tops = []
        for match in matches:
            if is_clutter(match):
                logger.debug("%s: left out, as a desktop's clutter", match)
            else:
                tops.append(os.path.join(config.base, match))
    found: dict[str, SourceFile] = {}
    visited: set[str] = set()
    for top in tops:
        name = os.path.normpath(top) if os.path.isabs(written) else os.path.relpath(top, config.base)
        for file_name, location in _walk(name, _real(top), visited):
            if location == root or not (location in own or is_output(location, output, root)):
                found.setdefault(location, local_file(_slashed(file_name), location))
            else:
                logger.debug("%s: left out, as the output or a file of the config", file_name)
    return found


def local_file(name: str, location: str) -> SourceFile:
    status = os.stat(location)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is a pipe or a device, which cannot be read twice. Save it as a file first.")
    return SourceFile(name, status.st_size, str(status.st_mtime_ns), location)


def _walk(name: str, location: str, visited: set[str]) -> Iterator[tuple[str, str]]:
    if not os.path.isdir(location):
        yield name, location
    elif location not in visited:  # links may form a loop
        visited.add(location)
        for entry in sorted(os.scandir(location), key=lambda entry: entry.name):
            child = _real(entry.path) if entry.is_symlink() else _slashed(entry.path)
            child_name = os.path.join(name, entry.name)
            if is_hidden(entry.name):
                logger.debug("%s: left out, as hidden", child_name)
            elif entry.is_dir() and os.path.exists(os.path.join(child, MANIFEST)):
                logger.debug("%s: left out, as an output folder", child_name)
            else:
                yield from _walk(child_name, child, visited)


def _real(path: str) -> str:
    return _slashed(os.path.realpath(path))


def _slashed(path: str) -> str:
    """Windows gives paths with backslashes, and takes them with either."""
    return path.replace(os.sep, "/")
