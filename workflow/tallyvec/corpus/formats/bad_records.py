"""What becomes of a bad record or line: an error that names its place, or a counted skip."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from tallyvec.corpus.decoding import EncodingRemedy
from tallyvec.corpus.formats.fields import RAISE_THE_LIMIT
from tallyvec.corpus.formats.places import Track
from tallyvec.errors import InputError

EXAMPLES = 3

Remedy = str | EncodingRemedy


@dataclass
class Skips:
    count: int = 0
    oversized: int = 0  # those of them that a higher corpus.max_record_size might keep
    examples: list[str] = field(default_factory=list)


@dataclass
class Doubt:
    first_file: str
    files: int = 0

    def __str__(self) -> str:
        return f"{self.first_file} (and {self.files - 1:,} more)" if self.files > 1 else self.first_file


@dataclass
class Notes:
    """What reading a shard has to say."""

    skips: Skips = field(default_factory=Skips)
    doubts: dict[str, Doubt] = field(default_factory=dict)
    excluding: list[str] = field(default_factory=list)  # the patterns of corpus.exclude that matched in an archive


@dataclass(frozen=True)
class Faults:
    """For one stretch of one file."""

    name: str
    skips: Skips | None  # None where a bad record is an error
    lines_before: int | Callable[[], int] = 0  # a function is called only for an error: it reads up to the stretch
    unit: str = "line"
    doubts: dict[str, Doubt] = field(default_factory=dict)  # by their words
    label_field: str | None = None  # the one that slices go by
    track: Track | None = None  # None where nobody asks where the text is from
    if_last: list[InputError] = field(default_factory=list)  # raised if the file ends with this stretch: no end mark

    def records(self, numbers: Sequence[int], labels: Sequence[str | None] | None = None) -> None:
        """Say which records the reader's next document ends close, before it yields them.

        `numbers` are as for `bad_record`. `labels` are their values of `label_field`, if that is set.
        """
        if self.track:
            before = self.known_lines_before
            self.track.records(self.unit, [int(number) + before for number in numbers], labels)

    @property
    def known_lines_before(self) -> int:
        """Those before a span are added once all spans have been read."""
        return 0 if callable(self.lines_before) else self.lines_before

    def doubt(self, words: str) -> None:
        """Warn of something that is read as asked, but hardly as meant. The file's name goes before the words."""
        self.doubts.setdefault(words, Doubt(self.name)).files += 1

    def bad_record(self, line: int, cause: str, remedy: Remedy = "Mend it") -> None:
        if self.skips is None:
            raise self.error(line, cause, f"{remedy}, or set corpus.on_bad_record: skip")
        self.skips.count += 1
        if remedy == RAISE_THE_LIMIT:
            self.skips.oversized += 1
        if len(self.skips.examples) < EXAMPLES:
            self.skips.examples.append(str(self.error(line, cause, remedy, exact=False)))

    def error(self, line: int, cause: str, remedy: Remedy, exact: bool = True) -> InputError:
        before = self.lines_before
        if callable(before) and not exact:
            return InputError(f"{self.name}, {self.unit} {line} of a shard: {cause}. {remedy}.")
        line += before() if callable(before) else before
        return InputError(f"{self.name}, {self.unit} {line}: {cause}. {remedy}.")


def doubt_warnings(notes: Iterable[Notes]) -> list[str]:
    """One for each kind of doubt."""
    merged: dict[str, Doubt] = {}
    counted = set()
    for words, doubt in (item for each in notes for item in each.doubts.items()):
        is_again = (words, doubt.first_file) in counted  # in another shard of that file
        counted.add((words, doubt.first_file))
        merged.setdefault(words, Doubt(doubt.first_file)).files += doubt.files - is_again
    return [f"{doubt} {words}" for words, doubt in merged.items()]
