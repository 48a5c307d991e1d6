"""Which slice a record's field, or a file's name, puts a document in."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property

from tallyvec.config import SlicesConfig
from tallyvec.config_values import MOST_SLICES
from tallyvec.errors import ConfigError
from tallyvec.points import Point, as_date, as_number, as_points

LONGEST_NAME = 1000  # characters
_EXAMPLES = 3
_SHOWN_LENGTH = 40


@dataclass(frozen=True)
class SliceRule:
    settings: SlicesConfig

    def name_of(self, value: str) -> str | None:
        """None for a value that is in no slice."""
        text = unicodedata.normalize("NFC", value).strip()
        if self._pattern:
            match = self._pattern.search(text)
            text = ((match and match[min(1, self._pattern.groups)]) or "").strip()
        if self.bins:
            return self._bin_of(text)
        if len(text) > LONGEST_NAME:
            raise ConfigError(
                f"slices.by: {self.settings.by} gives a name of over {LONGEST_NAME:,} characters, {examples([text])}. "
                "Name another field, or cut the name out with slices.pattern."
            )
        return text or None

    @cached_property
    def bins(self) -> list[str]:
        """The names that the edges give, in order."""
        return [f"{low}..{high}" for low, high in itertools.pairwise(self.settings.edges or ())]

    def in_order(self, names: Collection[str]) -> list[str]:
        """Every bin; or the names, as numbers if all are, and else with the numbers in them taken by value."""
        if self.bins:
            return self.bins
        if all(as_number(name) is not None for name in names):
            return sorted(names, key=lambda name: (Decimal(name), name))
        return sorted(names, key=lambda name: (_in_pieces(name), name))

    def refuse_too_many(self, names: Collection[str]) -> None:
        if len(names) > MOST_SLICES:
            raise ConfigError(
                f"slices.by: {self.settings.by} gives over the limit of {MOST_SLICES} slices: {examples(names)}. "
                "Name a field with fewer values, or group these with slices.pattern or slices.edges."
            )

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        return re.compile(unicodedata.normalize("NFC", self.settings.pattern)) if self.settings.pattern else None

    @cached_property
    def _edges(self) -> list[Point]:
        return as_points(self.settings.edges or []) or []

    def _bin_of(self, text: str) -> str | None:
        if (point := self._point(text)) is None:
            return None
        after = bisect.bisect_right(self._edges, point)
        return self.bins[after - 1] if 0 < after < len(self._edges) else None

    def _point(self, text: str) -> Point | None:
        if isinstance(self._edges[0], datetime):
            return as_date(text)
        if (number := as_number(text)) is not None:
            return number
        date = as_date(text)
        return Decimal(date.year) if date else None


def examples(values: Iterable[str]) -> str:
    first = sorted(values)[:_EXAMPLES]
    return ", ".join(repr(value[:_SHOWN_LENGTH] + "…" * (len(value) > _SHOWN_LENGTH)) for value in first)


def _in_pieces(name: str) -> list[str | int]:
    """Text and numbers in turn, so that week2 comes before week10."""
    return [int(piece) if at % 2 else piece.casefold() for at, piece in enumerate(re.split(r"(\d+)", name))]
