"""The two sides of a comparison are slices or groups. They must share no document, and each needs several units."""

import numpy as np

from tallyvec.errors import ConfigError, InputError
from tallyvec.model.change.units import Units
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.slice import StoredSlice

FEWEST_COMPARED_UNITS = 2  # one unit has no variance


class TooLittleTextError(InputError):
    """Two sides have too few documents, units or shared words to be compared."""


def check_separate(a: StoredSide, b: StoredSide) -> None:
    """Check that no document is on both sides."""
    if isinstance(a, StoredSlice) and isinstance(b, StoredSlice):  # a saved model may lack their members
        if a.number == b.number:
            raise ConfigError(f"Both slices are {a.name!r}. Name two different ones.")
    elif shared := a.members.overlap(b.members):
        raise ConfigError(
            f"{shared:,} document{' is' if shared == 1 else 's are'} in both {a.description} and {b.description}, "
            "and a comparison needs each document on one side only. Narrow one of them, so that they share none."
        )


def check_units(side: StoredSide, units: Units, field: str | None) -> None:
    if units.total < FEWEST_COMPARED_UNITS:
        raise TooLittleTextError(
            f"There are too few units in {side.description}: its documents do not differ in {field!r}, and a test "
            f"needs at least {FEWEST_COMPARED_UNITS} units on each side. As the unit, name a field that varies within "
            "each side, such as the author."
        )


def shuffling_order(side: StoredSide) -> int:
    """Return a side's first document. Sides are sorted by it, so that neither their names nor their order affects p."""
    return int(side.members.at(np.array([0]))[0])
