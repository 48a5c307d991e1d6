"""A context tells a reader about its file, and takes its reports of bad records and its warnings."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import msgspec

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import EncodingRemedy
from tallyvec.errors import InputError
from tallyvec.sizes import format_size

RECORD_COPIES = 8  # of a record in memory at once; Python holds a string in up to 4 bytes a character
EXAMPLES = 3  # skipped records that a warning shows
_RAISE_THE_LIMIT = "Raise corpus.max_record_size"
_SAMPLE_BYTES = 4000  # enough to guess an encoding
_BYTES_BEFORE_BAD = 200  # at most, in such a sample

Remedy = str | EncodingRemedy


class BadRecordError(Exception):
    """A record cannot be read. The arguments are the cause and the remedy, as `ReadContext.bad_record` takes them."""


class DamagedFileError(Exception):
    """A file's bytes are not what its format prescribes."""


@dataclass
class Skips:
    count: int = 0
    oversized: int = 0  # those of them that a higher corpus.max_record_size might keep
    examples: list[str] = field(default_factory=list)


@dataclass
class WarnedFiles:
    first_file: str
    files: int = 0


@dataclass
class FieldNotes:
    """These notes say what values a field has. They are made once any record has a value for it."""

    kinds: list[str] = field(default_factory=list)  # in the records that were kept, as `kinds_in` names them
    examples: list[str] = field(default_factory=list)  # if corpus.where tests the field
    matched: list[str] = field(default_factory=list)  # the values in corpus.where that some record has


class Notes(msgspec.Struct):
    """The notes hold what reading a shard found besides its text. They are stored in the task's receipt."""

    skips: Skips = msgspec.field(default_factory=Skips)
    warnings: dict[str, WarnedFiles] = msgspec.field(default_factory=dict, name="doubts")  # by their wording
    excluding: list[str] = msgspec.field(default_factory=list)  # the patterns of corpus.exclude that matched a member
    lines: int = 0  # in the shard, if it is a byte range of a file
    fields: dict[str, FieldNotes] = msgspec.field(default_factory=dict)
    matching: int = 0  # the records that corpus.where kept
    unmatched: int = 0  # and those that it left out


@dataclass  # not frozen, as there is one for each file, and that would make it several times as slow to create
class ReadContext:
    """A context holds the settings for reading one file, or one range of it, and reports what is wrong there."""

    name: str  # of the file, or of a member of an archive
    settings: CorpusConfig
    fields: tuple[str, ...] = ()  # to read beside the text
    notes: Notes = field(default_factory=Notes)
    memory: int = sys.maxsize  # the bytes that a binary format's reader may take
    unit: str = "line"  # what the numbers in errors count
    # The file's lines before this range. A function counts them by reading the file, so only an error calls it.
    lines_before: int | Callable[[], int] = 0
    file: str = ""  # the corpus file that is or holds `name`
    place: str = ""  # replaces `name` in errors, if lines are counted from somewhere other than the file's start
    errors_at_end: list[InputError] = field(default_factory=list)  # raised if the file ends with this range
    field_keys: Mapping[str, str] = field(default_factory=dict)  # the config key that names each field

    @property
    def needed_fields(self) -> tuple[str, ...]:
        """The fields to keep, and then those that only corpus.where needs."""
        return (*self.fields, *(name for name in self.settings.where if name not in self.fields))

    def key_of(self, name: str) -> str:
        """Return the config key that asks for a field, for messages."""
        return self.field_keys.get(name, "corpus.where" if name in self.settings.where else "corpus.fields")

    @property
    def is_skipping(self) -> bool:
        return self.settings.on_bad_record == "skip"

    def warn(self, message: str) -> None:
        """Warn that the file is read as asked, but probably not as meant. The message is shown after its name."""
        self.notes.warnings.setdefault(message, WarnedFiles(self.name)).files += 1

    def bad_record(self, number: int, cause: str, remedy: Remedy = "Fix it") -> None:
        """Raise an error for a record, or count it as skipped if corpus.on_bad_record says so."""
        if not self.is_skipping:
            raise self.error(number, cause, f"{remedy}, or set corpus.on_bad_record: skip")
        skips = self.notes.skips
        skips.count += 1
        skips.oversized += remedy == _RAISE_THE_LIMIT
        if len(skips.examples) < EXAMPLES and callable(self.lines_before):
            skips.examples.append(f"{self.name}, {self.unit} {number} of a shard: {cause}. {remedy}.")
        elif len(skips.examples) < EXAMPLES:
            skips.examples.append(str(self.error(number, cause, remedy)))

    def error(self, number: int, cause: str, remedy: Remedy) -> InputError:
        """Return an error that names the file and the line or record, counted from the file's start."""
        number += self.lines_before() if callable(self.lines_before) else self.lines_before
        return InputError(f"{self.place or self.name}, {self.unit} {number}: {cause}. {remedy}.")


def too_large(settings: CorpusConfig) -> BadRecordError:
    return BadRecordError(f"the record is over {format_size(settings.max_record_size)}", _RAISE_THE_LIMIT)


def undecodable(text: bytes, settings: CorpusConfig, at: int = 0) -> tuple[str, EncodingRemedy]:
    """Return the cause and the remedy for text that has undecodable bytes at this offset, or soon after it."""
    name = "UTF-8" if settings.encoding == "auto" else settings.encoding
    start = max(text.rfind(b"\n", 0, at) + 1, at - _BYTES_BEFORE_BAD)
    return f"the bytes are not valid {name}", EncodingRemedy(text[start : start + _SAMPLE_BYTES], settings.encoding)
