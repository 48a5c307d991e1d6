"""A listing holds the files that one entry of `corpus.paths` gives, and those that it leaves out."""

import enum
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tallyvec.corpus.files.patterns import Exclusions, PathParts
from tallyvec.corpus.files.source_file import SourceFile


class Reason(enum.StrEnum):
    """A reason says why a file is not read. Each value completes the sentence "It was left out"."""

    METADATA = "as a dataset's metadata"
    UNLISTED = "as not in a dataset's own list of files"
    EXCLUDED = "by corpus.exclude"
    HIDDEN = "as hidden or a desktop's clutter"
    OWN = "as an output or a file of the config"


@dataclass(frozen=True, slots=True)
class LeftOut:
    name: str  # of a file, or of a whole folder
    reason: Reason

    @property
    def is_routine(self) -> bool:
        """Tell whether nobody would expect this file to be read, so that a run need not mention it."""
        return self.reason in (Reason.HIDDEN, Reason.OWN)


class ListedFile(NamedTuple):
    file: SourceFile
    parts: PathParts  # its path from the entry's folder; empty where the entry names the file itself


@dataclass
class FolderTree:
    """A folder tree reads and lists what lies in and above an entry's folder, whether or not the entry matches it."""

    root: str  # the entry's folder
    read: Callable[[str], bytes]
    list_folder: Callable[[str], Collection[str]] = lambda _: ()
    known: Iterable[str] = ()  # every file below the root, if those have been listed already
    requests_at_once: int = 1

    def names_in(self, folder: str) -> Collection[str]:
        """Return the names of a folder's files and subfolders, or none if it cannot be listed."""
        if folder not in self._names:
            self._names[folder] = self.list_folder(folder)
        return self._names[folder]

    @cached_property
    def _names(self) -> dict[str, Collection[str]]:
        names = defaultdict(set)
        for path in self.known:
            while len(path) > len(self.root) and path != "/":
                path, name = posixpath.split(path)
                names[path].add(name)
        return dict(names)


@dataclass
class Listing:
    exclusions: Exclusions | None = None
    found: dict[str, ListedFile] = field(default_factory=dict)  # by address: a real path or a full URL
    left_out: list[LeftOut] = field(default_factory=list)
    tree: FolderTree | None = None  # None where no folder can be listed, as on the web

    def add(self, address: str, file: SourceFile, parts: PathParts) -> None:
        self.found.setdefault(address, ListedFile(file, parts))

    def leave_out(self, name: str, reason: Reason) -> None:
        self.left_out.append(LeftOut(name, reason))

    def remove(self, address: str, reason: Reason) -> None:
        self.leave_out(self.found.pop(address).file.name, reason)

    def excludes(self, name: str, parts: PathParts, is_folder: bool = False) -> bool:
        """Tell whether `corpus.exclude` leaves a path out, and record that. A directly named file is never excluded."""
        if not (parts and self.exclusions and self.exclusions.matches(name, parts, is_folder)):
            return False
        self.leave_out(name, Reason.EXCLUDED)
        return True


def left_out_line(left_out: Sequence[LeftOut]) -> str | None:
    """Return a sentence on the files that a user might have expected to be read, or None if there are none."""
    clauses = []
    for reason in Reason:
        if paths := [each.name for each in left_out if each.reason == reason and not each.is_routine]:
            names = list(dict.fromkeys(map(posixpath.basename, paths)))
            examples = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
            clauses.append(f"{len(paths):,} file{'s' * (len(paths) > 1)} {reason} ({examples})")
    return f"Left out {' and '.join(clauses)}." if clauses else None
