"""These functions sum up what the tasks found in the records' fields."""

from collections.abc import Iterator, Sequence

from tallyvec.config.keys import Config
from tallyvec.corpus.fields.conditions import Condition
from tallyvec.corpus.fields.field_types import FieldType
from tallyvec.corpus.formats.context import FieldNotes, Notes
from tallyvec.corpus.formats.fields import listed
from tallyvec.corpus.reading.selecting import EXAMPLE_VALUES


def field_types(config: Config, notes: Sequence[Notes]) -> dict[str, FieldType]:
    """Return the type of each kept field, over all the records that were kept."""
    return {
        field: FieldType.holding({kind for found in _notes_on(field, notes) for kind in found.kinds})
        for field in config.kept_fields
    }


def field_mistakes(config: Config, notes: Sequence[Notes]) -> Iterator[str]:
    """Yield a message for each field that no record has, and one if corpus.where matches no record."""
    keys = dict.fromkeys(config.corpus.where, "corpus.where") | config.field_keys
    for field, key in keys.items():
        if key != "slices.by" and not _notes_on(field, notes):  # the slices stage reports its own field
            yield f"{key} names the field {field!r}, but no record has a value for it. Correct the name, or remove it."
    unmatched = sum(each.unmatched for each in notes)
    if unmatched and not any(each.matching for each in notes):
        conditions = [Condition.of(field, wanted) for field, wanted in config.corpus.where.items()]
        asked = " and ".join(repr(str(each)) for each in conditions)
        shown = "; ".join(f"{each.field} has {_examples(each.field, notes)}" for each in conditions)
        yield f"corpus.where matches none of {unmatched:,} records. Check {asked} against their values: {shown}."


def unmatched_values(config: Config, notes: Sequence[Notes]) -> Iterator[str]:
    """Yield a warning for each list in corpus.where with values that no record has, since they may be misspelled."""
    for field, wanted in config.corpus.where.items():
        matched = {value for found in _notes_on(field, notes) for value in found.matched}
        if isinstance(wanted, list) and (absent := [value for value in wanted if value and value not in matched]):
            yield f"corpus.where lists {listed(absent)} for the field {field}, which no record has. Check the spelling."


def _notes_on(field: str, notes: Sequence[Notes]) -> list[FieldNotes]:
    return [each.fields[field] for each in notes if field in each.fields]


def _examples(field: str, notes: Sequence[Notes]) -> str:
    values = dict.fromkeys(value for found in _notes_on(field, notes) for value in found.examples)
    return listed(list(values)[:EXAMPLE_VALUES])
