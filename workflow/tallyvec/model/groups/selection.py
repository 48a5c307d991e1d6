"""The documents that meet a group's conditions are found in one pass over the stored fields."""

import difflib
import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallyvec.corpus.fields.conditions import Condition
from tallyvec.corpus.fields.field_types import MISSING, FieldColumn
from tallyvec.corpus.fields.labels import as_label
from tallyvec.errors import ConfigError, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.groups.spelling import parsed, spelled
from tallyvec.model.groups.stored import StoredGroup
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun

_VALUES_KEPT = 5_000  # of a field, from which to suggest some
_VALUES_SHOWN = 6
_LIKE_A_RANGE = re.compile(r"[<>]|.*\.\.|\d+\s*[-:~]\s*\d+$")


def where(run: StoredRun, conditions: str | Mapping[str, Any] | None, fields: Mapping[str, Any]) -> StoredGroup:
    """Return the group of the documents that meet all the conditions, as `Model.where` takes them."""
    given = parsed(conditions) if isinstance(conditions, str) else conditions or {}
    if not (given or fields):
        raise ConfigError('A group needs at least one condition on a field, as in where(party="Whig").')
    if twice := given.keys() & fields.keys():
        raise ConfigError(f"The group names {min(twice)!r} twice. Give one value, one list or one range for a field.")
    given = {**given, **fields}
    documents = StoredDocuments(run)
    documents.check_fields(given)
    tests = [_FieldTest(_condition(run, field, wanted)) for field, wanted in given.items()]
    name = ",".join(spelled(test.condition) for test in tests)
    members = documents.select(name, list(given), lambda block: np.all([test(block.fields) for test in tests], axis=0))
    if not members.documents:
        raise ConfigError(f"The group {name!r} is empty: {_why_empty(tests)}.")
    for test in tests:
        if test.unseen and documents.fields[test.condition.field] != "number":  # a list of years may have gaps
            warn(f"In the group {name!r}, {test.mismatch()}.")
    return StoredGroup(run, members)


def _condition(run: StoredRun, field: str, wanted: Any) -> Condition:
    try:
        return Condition.of(field, wanted, run.date_format(field))
    except ValueError as error:
        raise ConfigError(f"The group's condition on {field!r} is not valid: {error}.") from None


class _FieldTest:
    """A test applies one condition to blocks of documents, and remembers enough to explain a mistake in it."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        self.matched = 0  # documents
        self.unseen = set(condition.values)  # the listed values that no document has had
        self._examples: dict[str, None] = {}

    def __call__(self, fields: Mapping[str, FieldColumn]) -> Array:
        codes, values = fields[self.condition.field]
        if (codes == MISSING).any():
            values = [*values, None]  # last, where MISSING points
        is_match = np.fromiter(map(self.condition.matches, values), bool, len(values))
        if self.unseen:
            self.unseen -= self.condition.values_in(itertools.compress(values, is_match))
        if len(self._examples) < _VALUES_KEPT:
            items = (item for each in values[:_VALUES_KEPT] for item in (each if isinstance(each, tuple) else [each]))
            self._examples |= dict.fromkeys(filter(None, map(as_label, items)))
        kept = is_match[codes]
        self.matched += int(kept.sum())
        return kept

    def mismatch(self) -> str:
        """Say what no document has, and suggest what some do."""
        condition, examples = self.condition, list(self._examples)
        unseen = tuple(value for value in condition.values if value in self.unseen)[:_VALUES_SHOWN]
        lacking = spelled(Condition(condition.field, unseen) if unseen else condition)
        near = _resembling(unseen[0], examples) if unseen and unseen[0] else []
        shown = ", ".join(map(repr, near or examples[:_VALUES_SHOWN]))
        return f"no document has {lacking}" + (f". The field has values such as {shown}" if shown else "")


def _resembling(wanted: str, values: list[str]) -> list[str]:
    """Return the values that hold the wanted one, as a full name holds a surname, or else those spelled like it."""
    holding = [value for value in values if wanted.casefold() in value.casefold()]
    return holding[:_VALUES_SHOWN] or difflib.get_close_matches(wanted, values, _VALUES_SHOWN)


def _why_empty(tests: list[_FieldTest]) -> str:
    if unmet := [test for test in tests if not test.matched]:
        field, values = unmet[0].condition.field, unmet[0].condition.values
        ranges = f". A range is written as {field}=LOW..HIGH, or in Python as {field}=(LOW, HIGH)"
        return unmet[0].mismatch() + ranges * any(map(_LIKE_A_RANGE.match, values))
    sizes = ", ".join(f"{spelled(test.condition)} ({test.matched:,})" for test in tests)
    return f"each condition has documents, but none meets all of {sizes}"
