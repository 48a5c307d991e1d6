"""A selector keeps the records that match `corpus.where`, writes their fields as labels, and notes their kinds."""

import itertools
from collections.abc import Sequence
from typing import Any

from tallyvec.corpus.fields.conditions import Condition
from tallyvec.corpus.fields.field_types import kinds_in
from tallyvec.corpus.fields.labels import as_label, readable
from tallyvec.corpus.formats.batches import Batch
from tallyvec.corpus.formats.context import FieldNotes, ReadContext
from tallyvec.corpus.formats.fields import SHOWN_CHARACTERS
from tallyvec.errors import ConfigError

EXAMPLE_VALUES = 5


class RecordSelector:
    """A selector takes batches with a column for each of the context's `needed_fields`."""

    def __init__(self, context: ReadContext, has_types: bool) -> None:
        self._context = context
        self._has_types = has_types
        self._conditions = [Condition.of(field, wanted) for field, wanted in context.settings.where.items()]

    def select(self, batch: Batch) -> Batch:
        """Return the matching records of a batch, with the labels of the fields that are kept."""
        context, notes = self._context, self._context.notes
        columns = dict(zip(context.needed_fields, batch.fields, strict=True))
        for field, column in columns.items():
            if field not in notes.fields and any(map(as_label, column)):
                notes.fields[field] = FieldNotes()
        texts, numbers, *kept = batch.texts, batch.numbers, *(columns[field] for field in context.fields)
        if self._conditions:
            tests = [self._test(condition, columns[condition.field]) for condition in self._conditions]
            is_match = list(map(all, zip(*tests, strict=True)))
            texts, numbers, *kept = (_chosen(column, is_match) for column in (texts, numbers, *kept))
            notes.matching += len(texts)
            notes.unmatched += len(is_match) - len(texts)
        for field, column in zip(context.fields, kept, strict=True):
            if found := notes.fields.get(field):
                found.kinds = sorted(self._kinds(column, found.kinds).union(found.kinds))
        return Batch(texts, numbers, [list(map(as_label, column)) for column in kept])

    def _test(self, condition: Condition, column: Sequence[object]) -> list[bool]:
        labels = list(map(as_label, column))
        distinct = dict(zip(labels, column, strict=True))
        try:
            matching = {label: value for label, value in distinct.items() if condition.matches(value)}
        except ConfigError as error:
            raise ConfigError(f"{self._context.name}: in corpus.where, {error}") from None
        if found := self._context.notes.fields.get(condition.field):
            shown = (
                readable(label)[:SHOWN_CHARACTERS] for label in itertools.islice(filter(None, distinct), EXAMPLE_VALUES)
            )
            found.examples = list(dict.fromkeys([*found.examples, *shown]))[:EXAMPLE_VALUES]
            if condition.values:
                found.matched = sorted(condition.values_in(matching.values()).union(found.matched))
        return list(map(matching.__contains__, labels))

    def _kinds(self, column: Sequence[object], known: Sequence[str]) -> set[str]:
        """Return the kinds of a column's values, without looking at each where their types tell enough."""
        types = set(map(type, column)) - {type(None)}
        if types == {int}:
            return {"integer"}
        if types == {str}:
            return set() if "text" in known else kinds_in(set(column), self._has_types)
        return kinds_in(column, self._has_types)


def _chosen(column: Sequence[Any], is_match: Sequence[bool]) -> Sequence[Any]:
    return list(itertools.compress(column, is_match))
