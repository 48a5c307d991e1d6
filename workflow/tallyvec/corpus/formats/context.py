"""What a reader is told about a file, and how it reports bad records and warnings."""

import sys
from collections.abc import Callable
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


@dataclass
class Skips:
    count: int = 0
    oversized: int = 0  # those of them that a higher corpus.max_record_size might keep
    examples: list[str] = field(default_factory=list)


@dataclass
class WarnedFiles:
    first_file: str
    files: int = 0


class Notes(msgspec.Struct):
    """What reading a shard gave besides its text. It is stored in the task's receipt."""

    skips: Skips = msgspec.field(default_factory=Skips)
    warnings: dict[str, WarnedFiles] = msgspec.field(default_factory=dict, name="doubts")  # by their wording
    excluding: list[str] = msgspec.field(default_factory=list)  # the patterns of corpus.exclude that matched a member
    lines: int = 0  # in the shard, if it is a byte range of a file


@dataclass(frozen=True)
class ReadContext:
    """The settings for reading one file, or one range of it, and the means to report what is wrong with it."""

    name: str  # of the file, or of a member of an archive
    settings: CorpusConfig
    fields: tuple[str, ...] = ()  # to read beside the text
    notes: Notes = field(default_factory=Notes)
    memory: int = sys.maxsize  # the bytes that a binary format's reader may take
    unit: str = "line"  # what the numbers in errors count
    lines_before: int | Callable[[], int] = 0  # a function reads the file up to the range, so only errors call it
    file: str = ""  # the corpus file that is or holds `name`
    place: str = ""  # replaces `name` in errors, if lines are counted from somewhere other than the file's start
    errors_at_end: list[InputError] = field(default_factory=list)  # raised if the file ends with this range

    @property
    def is_skipping(self) -> bool:
        return self.settings.on_bad_record == "skip"

    def warn(self, words: str) -> None:
        """Warn that the file is read as asked, but probably not as meant. The file's name goes before the words."""
        self.notes.warnings.setdefault(words, WarnedFiles(self.name)).files += 1

    def bad_record(self, number: int, cause: str, remedy: Remedy = "Mend it") -> None:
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


def undecodable(sample: bytes, settings: CorpusConfig) -> tuple[str, EncodingRemedy]:
    """Return the cause and the remedy for text that has undecodable bytes near its start."""
    name = "UTF-8" if settings.encoding == "auto" else settings.encoding
    return f"the bytes are not valid {name}", EncodingRemedy(sample[:_SAMPLE_BYTES], settings.encoding)


def undecodable_at(content: bytes, at: int, settings: CorpusConfig) -> tuple[str, EncodingRemedy]:
    """Return the cause and the remedy for text whose first undecodable byte is at this offset."""
    line_start = content.rfind(b"\n", 0, at) + 1
    return undecodable(content[max(line_start, at - _BYTES_BEFORE_BAD) :], settings)
