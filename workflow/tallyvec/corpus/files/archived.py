"""What is left out of an archive: as of a folder, a dataset's metadata and what `corpus.exclude` matches."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tallyvec.corpus.files.exclusions import Exclusions
from tallyvec.corpus.files.listing import LeftOut, Listing
from tallyvec.corpus.files.metadata import leave_out_metadata
from tallyvec.corpus.files.selection import steps_of
from tallyvec.corpus.files.source import SourceFile

_ARCHIVE_NAME = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.\w+)(#\w+)?$", re.IGNORECASE)


def is_archive(file: SourceFile) -> bool:
    return _ARCHIVE_NAME.search(file.name) is not None


def with_exclusions(file: SourceFile, patterns: Sequence[str]) -> SourceFile:
    """They become a part of an archive's identity, since they change what is read of it."""
    if not (patterns and is_archive(file)):
        return file
    return replace(file, overrides=(*file.overrides, ("exclude", tuple(patterns))))


def members_left_out(archive: SourceFile, paths: Sequence[str]) -> list[LeftOut]:
    """`paths` are within the archive. A README is known for metadata only by the others among them."""
    listing = Listing(Exclusions(dict(archive.overrides).get("exclude", ()), base=""))
    for path in paths:
        below = tuple(step for step in steps_of(path) if step != ".")
        if not listing.excludes(path, below):
            listing.add(path, SourceFile(path, size=0, version="", location=""), below)
    leave_out_metadata(listing, "", head_of=lambda _: b"")
    return listing.left_out
