"""What becomes of a bad record or line: an error that names its place, or a counted skip."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tallyvec.corpus.decoding import EncodingRemedy
from tallyvec.corpus.formats.fields import RAISE_THE_LIMIT
from tallyvec.errors import InputError

EXAMPLES = 3

Remedy = str | EncodingRemedy


def _no_lines() -> int:
    return 0


@dataclass
class Skips:
    count: int = 0
    oversized: int = 0  # those of them that a higher corpus.max_record_size might keep
    examples: list[str] = field(default_factory=list)


@dataclass
class Doubt:
    first_file: str
    files: int = 0


@dataclass(frozen=True)
class Faults:
    """For one stretch of one file."""

    name: str
    skips: Skips | None  # None where a bad record is an error
    lines_before: Callable[[], int] = _no_lines  # asked only for a message: it reads the file up to the stretch
    unit: str = "line"
    doubts: dict[str, Doubt] = field(default_factory=dict)  # by their words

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
        if exact or self.lines_before is _no_lines:
            return InputError(f"{self.name}, {self.unit} {line + self.lines_before()}: {cause}. {remedy}.")
        return InputError(f"{self.name}, {self.unit} {line} of a shard: {cause}. {remedy}.")
