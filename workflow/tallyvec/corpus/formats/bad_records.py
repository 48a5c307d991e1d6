"""What becomes of a bad record or line: an error that names its place, or a counted skip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tallyvec.corpus.formats.context import _RAISE_THE_LIMIT as RAISE_THE_LIMIT
from tallyvec.corpus.formats.context import EXAMPLES, Remedy, Skips
from tallyvec.corpus.formats.context import WarnedFiles as Doubt
from tallyvec.errors import InputError


@dataclass(frozen=True)
class Faults:
    """For one stretch of one file."""

    name: str
    skips: Skips | None  # None where a bad record is an error
    lines_before: int | Callable[[], int] = 0  # a function is called only for an error: it reads up to the stretch
    unit: str = "line"
    doubts: dict[str, Doubt] = field(default_factory=dict)  # by their words
    label_field: str | None = None  # the one that slices go by
    numbers: list[int] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    if_last: list[InputError] = field(default_factory=list)  # raised if the file ends with this stretch: no end mark

    def records(self, numbers: Sequence[int], labels: Sequence[str | None] | None = None) -> None:
        """Say which records the reader's next document ends close, before it yields them.

        `numbers` are as for `bad_record`. `labels` are their values of `label_field`, if that is set.
        """
        self.numbers.extend(map(int, numbers))
        self.labels.extend(labels or ())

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
