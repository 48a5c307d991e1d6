"""A word's usages are regressed on the documents' fields, after Rodriguez, Spirling and Stewart (2023).

A first pass reads the fields of the documents that have the word, and a second their usages.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import ConfigError, InputError, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole, listed
from tallyvec.model.change.units import Units, UnitSums, unit_field, units_on_demand
from tallyvec.model.groups.sides import SideArgument
from tallyvec.model.search.neighbors import most_similar_batch
from tallyvec.model.search.spaces import word_space
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.usages.estimates import Effect, LeastSquares, sign_flip_p
from tallyvec.model.usages.reader import WordReader
from tallyvec.model.usages.support import Support
from tallyvec.model.usages.terms import Design, RegressionTerm, is_numeric
from tallyvec.results import TermEffect
from tallyvec.sizes import MB

FEWEST_UNITS = 5  # fewer say too little about how units vary
MOST_UNITS = 10_000  # further values of the unit's field share these
SUMS_BYTES = 50 * MB  # for the units' sums; terms that do not fit take another pass
LABEL_WORDS = 30_000  # the commonest, of which the nearest to an effect are listed; rarer ones have noisy vectors
_TERMS_SHOWN = 8
_PIECES_CACHED = 64

T = TypeVar("T")


def regress(
    run: StoredRun,
    word: str,
    fields: str | Sequence[str],
    unit: str | None,
    slice: "SideArgument | None",
    topn: int,
    flips: int,
    seed: int,
) -> list[TermEffect]:
    """Return a row for each term, as `Model.regress` describes."""
    check_whole(0, topn=topn, seed=seed)
    check_whole(1, flips=flips)
    with tuned():
        regression = _Regression(WordReader(run, word, slice), listed(fields), unit_field(run, unit))
        design = regression.design
        coefficients, figures, unsupported = [], [], []
        for term, effect in zip(design.terms, regression.effects(), strict=True):
            if regression.support.units(term) < 2 or effect.is_saturated:
                unsupported.append(term)
            coefficients.append(effect.coefficient)
            # Flipping signs would take a lone unit's own habits for an effect.
            figures.append((effect.size, 1.0 if term in unsupported else sign_flip_p(effect.shares, flips, seed)))
        regression.check_support(unsupported)
        ends = _nearest_words(run, regression.reader.word, coefficients, topn)
    return [
        TermEffect(term.name, size, p, design.baselines.get(term.field), design.documents, regression.units, *near)
        for term, (size, p), near in zip(design.terms, figures, ends, strict=True)
    ]


class _Regression:
    """A regression makes its first pass when it is created, and the others as its effects are asked for."""

    def __init__(self, reader: WordReader, fields: list[str], unit: str | None) -> None:
        if not fields or not all(isinstance(field, str) for field in fields):
            raise ConfigError(f"fields must name one field or more, as in ['party', 'year'] (got {fields!r}).")
        if len(set(fields)) < len(fields):
            raise ConfigError(f"The terms are collinear: {max(fields, key=fields.count)!r} is given twice.")
        self.reader, self._fields, self._unit = reader, fields, unit
        documents = StoredDocuments(reader.run)
        documents.check_fields(fields)
        self._kinds = documents.fields
        self._fields_of = _cached(lambda numbers: documents.take(numbers, fields).fields)
        self._place = f"documents{reader.place} that have {reader.word!r}"
        self._date_formats = {field: reader.run.date_format(field) for field in fields}
        self.design = Design({field: self._is_numeric(field) for field in fields}, self._date_formats, self._place)

        units = units_on_demand(reader.run, reader.members or documents.all(), unit, MOST_UNITS)
        units_of = _cached(units.of)
        is_used = np.zeros(units.total, bool)
        for numbers, _ in reader.occurrences():
            is_complete = self.design.add(self._fields_of(numbers))
            if is_complete.any():
                is_used[units_of(numbers[is_complete])] = True
        if not self.design.documents:
            raise InputError(
                f"None of the {self._place} has a value for {' and for '.join(map(repr, fields))}, so there is "
                "nothing to regress. `usages` lists the documents with their fields."
            )
        self.units = int(is_used.sum())
        self._check_units()
        self._inverse = self.design.finish()
        self._units = Units(int(np.flatnonzero(is_used)[-1]) + 1, units_of)
        self.support = Support(self.design.terms, self._units.total)

    def effects(self) -> Iterator[Effect]:
        """Yield each term's effect."""
        dims, total, width = self.reader.dims, self._units.total, len(self._inverse)
        step = max(1, SUMS_BYTES // (8 * total * (dims + width)))
        for start in range(1, width, step):
            columns = range(start, min(width, start + step))
            sums = LeastSquares(self._inverse, columns, total, dims)
            reprints = UnitSums(self._units, self.design.documents, dims)
            for piece in self.reader.usages():
                is_complete, rows = self.design.rows(self._fields_of(piece.documents))
                if len(rows):
                    vectors = piece.vectors[is_complete]
                    units = reprints.add(piece.documents[is_complete], vectors)
                    sums.add(rows, vectors, units)
                    self.support.add(rows, units)
            del reprints
            self.units = int(np.count_nonzero(sums.sizes))
            self._check_units()
            yield from map(sums.effect, columns)

    def check_support(self, unsupported: list[RegressionTerm]) -> None:
        """Raise an error if all of a field's terms rest on a single unit, and otherwise warn about those that do."""
        for field in self._fields:
            if all(term in unsupported for term in self.design.terms if term.field == field):
                baseline = self.design.baselines.get(field)
                need = f"its first value, {baseline!r}, and another" if baseline else "its values"
                raise InputError(
                    f"There are too few units to test {field!r} in the {self._place}: {need} must each be in two "
                    f"units or more, and the terms must not fit every unit exactly. {self._about_units()} Name a finer "
                    "unit, leave out the field, or regress within a group that lacks its rare values."
                )
        if unsupported:
            shown = ", ".join(term.name for term in unsupported[:_TERMS_SHOWN]) + ", …" * (
                len(unsupported) > _TERMS_SHOWN
            )
            warn(
                "These terms rest on a single unit, so their effects cannot be told from that unit's own habits, "
                f"and their p is 1: {shown}. To leave them out, regress within a group that lacks those values."
            )

    def _is_numeric(self, field: str) -> bool:
        columns = (self._fields_of(numbers)[field] for numbers, _ in self.reader.occurrences())
        return is_numeric(field, self._kinds[field], columns, self._date_formats[field])

    def _check_units(self) -> None:
        if self.units < FEWEST_UNITS:
            raise InputError(
                f"There are too few units: the {self._place} are in {self.units}, and a regression needs "
                f"{FEWEST_UNITS}. {self._about_units()} Choose a commoner word, or name a finer unit."
            )

    def _about_units(self) -> str:
        kind = f"a value of {self._unit!r}" if self._unit else "one of 25 ranges of consecutive documents"
        return f"A unit is {kind}, and an exact copy of a usage is in its original's."


def _cached(read: Callable[[Array], T]) -> Callable[[Array], T]:
    """Keep what is read about the first pieces of documents: scattered ones are slow to read in every pass."""
    known: dict[bytes, T] = {}

    def cached(numbers: Array) -> T:
        key = numbers.tobytes()
        found = known[key] if key in known else read(numbers)
        if len(known) < _PIECES_CACHED:
            known[key] = found
        return found

    return cached


def _nearest_words(run: StoredRun, word: str, coefficients: list[Array], topn: int) -> list[list[list[str]]]:
    """Return, for each coefficient, the words that are nearest to it and those that are nearest to its opposite."""
    ends = [sign * coefficient for coefficient in coefficients for sign in (1, -1)]
    near: list[list[str]] = [[] for _ in ends]
    asked = [at for at, end in enumerate(ends) if topn and end.any()]
    for match in most_similar_batch(word_space(run), [ends[at] for at in asked], topn + 1, LABEL_WORDS):
        if match.word != word and match.score > 0:
            near[asked[int(match.query)]].append(match.word)
    return [[high[:topn], low[:topn]] for high, low in zip(near[::2], near[1::2], strict=True)]
