"""Refusing slices that the list of files already shows to be impossible."""

import contextlib
from collections.abc import Sequence

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.files.access import open_file
from tallyvec.corpus.files.archived import is_archive
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.bad_records import Notes
from tallyvec.corpus.formats.catalog import format_by_name, format_of
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.corpus.reading.file_kinds import alike, spread
from tallyvec.corpus.reading.shard_text import Reader
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.errors import ConfigError, TallyvecError

_WITHOUT_FIELDS = ("text", "html", "subtitles")
_MOST_LOOKS = 20  # into files of one kind


def check_sliceable(rule: SliceRule, files: Sequence[SourceFile], reader: Reader) -> None:
    if rule.settings.field is None:
        named = (file.name for file in files if file.size and not is_archive(file))  # its members have the names
        rule.refuse_too_many(set(filter(None, map(rule.name_of, named))))
    elif not _may_have_fields(files, reader):
        others = f" and {len(files) - 1:,} more files have" if len(files) > 1 else " has"
        raise ConfigError(
            f"slices.by: {rule.settings.by} names a field, but {files[0].name}{others} no records with fields. "
            "To slice by the files' names, set slices.by: path, with a slices.pattern if you need one."
        )


def _may_have_fields(files: Sequence[SourceFile], reader: Reader) -> bool:
    undecided = []
    for file in files:
        stated = file.settings(reader.settings).format
        if stated in _WITHOUT_FIELDS:
            continue
        if stated != "auto" or is_archive(file) or format_by_name(file.name) not in _WITHOUT_FIELDS:
            return True
        undecided.append(file)
    sample = (file for group in alike(undecided) for file in spread(group, _MOST_LOOKS))
    return any(_starts_like_records(file, reader) for file in sample)


def _starts_like_records(file: SourceFile, reader: Reader) -> bool:
    """Or like an archive. So too where it cannot be read: its task will tell of that."""
    with contextlib.suppress(TallyvecError, NoRoomError, OSError), open_file(file, reader.options) as raw:
        for member in reader.members(file, Stream(file.name, raw), Notes()):
            return member.name != file.name or format_of(member, file.settings(reader.settings)) not in _WITHOUT_FIELDS
    return True
