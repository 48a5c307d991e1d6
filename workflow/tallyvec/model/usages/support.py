"""An effect that rests on a single unit cannot be told from that unit's own habits."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.resampling import LEFT_OUT
from tallyvec.model.usages.terms import RegressionTerm


class Support:
    """This finds the units on each side of every term, from the range of each term's values in each unit."""

    def __init__(self, terms: list[RegressionTerm], units: int) -> None:
        self._terms = terms
        self._columns = {
            term.field: [at for at, each in enumerate(terms) if each.field == term.field] for term in terms
        }
        self._least = {term.field: np.full(units, np.inf) for term in terms if term.value is None}
        self._most = {field: -least for field, least in self._least.items()}
        # For a categorical field, whether each unit has the baseline and each other value.
        self._has = {
            field: np.zeros((units, 1 + len(columns)), bool)
            for field, columns in self._columns.items()
            if field not in self._least
        }

    def add(self, design: Array, units: Array) -> None:
        """Add some rows of X, with their units."""
        values, units = design[units != LEFT_OUT, 1:], units[units != LEFT_OUT]
        for field, columns in self._columns.items():
            if field in self._has:  # a centred indicator is positive where it was 1
                self._has[field][units, (values[:, columns] > 0) @ np.arange(1, 1 + len(columns))] = True
            else:
                np.minimum.at(self._least[field], units, values[:, columns[0]])
                np.maximum.at(self._most[field], units, values[:, columns[0]])

    def units(self, term: RegressionTerm) -> int:
        """Count the units on the term's smaller side.

        A category's sides are its value and the baseline. For a number, count the fewest units that must be
        left out to make it constant.
        """
        if term.field in self._has:
            counts = self._has[term.field].sum(axis=0)
            return int(min(counts[0], counts[1 + self._columns[term.field].index(self._terms.index(term))]))
        is_used = np.isfinite(self._least[term.field])
        least, most = self._least[term.field][is_used], self._most[term.field][is_used]
        _, alike = np.unique(least[least == most], return_counts=True)
        return len(least) - int(alike.max(initial=0))
