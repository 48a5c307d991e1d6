"""Which members of an archive are read: those that a folder with the same files would give."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from tallyvec.corpus.files.exclusions import Exclusions
from tallyvec.corpus.files.file_lists import is_part, leave_out_unlisted
from tallyvec.corpus.files.folder_contents import Surroundings
from tallyvec.corpus.files.listing import Listing
from tallyvec.corpus.files.metadata import leave_out_metadata, may_be_metadata
from tallyvec.corpus.files.selection import is_hidden, steps_of
from tallyvec.corpus.files.source import SourceFile

_ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.\w+)(#\w+)?$", re.IGNORECASE)


def is_archive(file: SourceFile) -> bool:
    return _ARCHIVE_NAME.search(file.name) is not None


def with_exclusions(file: SourceFile, patterns: Sequence[str]) -> SourceFile:
    """They become a part of an archive's identity, since they change what is read of it."""
    if not (patterns and is_archive(file)):
        return file
    return replace(file, overrides=(*file.overrides, ("exclude", tuple(patterns))))


def member_path(name: str) -> str:
    """The path that a member is unpacked to, which is the same for a.txt and ./a.txt."""
    return posixpath.normpath(name).lstrip("/")


class MemberChoice:
    """Paths are as `member_path` gives them."""

    def __init__(self, patterns: Sequence[str] = (), report: Callable[[Listing], None] = lambda _: None) -> None:
        """`report` is given the listing of each whole archive."""
        self._exclusions = Exclusions(patterns, base="")
        self._report = report

    def among(self, archive: str, paths: Collection[str], read: Callable[[str], bytes]) -> Collection[str]:
        """The members to read, of all that an archive has. `read` is asked only for those that `depends_on_others`."""
        listing = Listing(self._exclusions, surroundings=Surroundings("", read, known=paths))
        for path in paths:
            below = steps_of(path)
            if not is_hidden(path) and not listing.excludes(path, below):
                listing.add(path, SourceFile(f"{archive}/{path}", size=0, version="", location="", path=path), below)
        leave_out_unlisted(listing)
        leave_out_metadata(listing, "", head_of=lambda file: read(file.path))
        self._report(listing)
        return listing.found.keys()

    def enough_of(self, is_read: Mapping[str, bool]) -> set[str]:
        """Fewer paths that give the same choice: ordinary members of one folder and suffix count only as a kind."""
        by_kind = {}
        for path, was_read in is_read.items():
            folder, name = posixpath.split(path)
            is_special = is_part(name) or self.depends_on_others(path)
            by_kind[path if is_special else (folder, posixpath.splitext(name)[1], was_read)] = path
        return set(by_kind.values())

    def rules_out(self, path: str) -> bool:
        """Whether a member is left out by its own name."""
        return is_hidden(path) or self._exclusions.matches(path, steps_of(path), is_folder=False)

    def depends_on_others(self, path: str) -> bool:
        """Whether it may be metadata, such as a README, which only the other members can tell."""
        return may_be_metadata(steps_of(path))
