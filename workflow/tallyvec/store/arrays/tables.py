"""A table holds records in the order of their keys, in bands. A record is an integer key and a row of values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.store.arrays.dense import Appender, ArrayCursor, ZarrArray, open_all, save
from tallyvec.store.folder import Store
from tallyvec.store.read_ahead import BYTES_AHEAD, read_ahead

Records = tuple[Array, Array]  # keys, and a row of values for each

BLOCK_VALUES = 1 << 17
_MOST_BLOCK_RECORDS = 1 << 14


@dataclass(frozen=True)
class TableBand:
    low: int  # its keys are `low:high`
    high: int
    records: int

    @property
    def name(self) -> str:
        return f"keys-{self.low}-{self.high}"


@dataclass(frozen=True)
class Table:
    name: str
    dtype: str  # of the values
    width: int
    block: int  # the records that are read at a time; the array `marks` holds each block's first key
    bands: tuple[TableBand, ...] = ()  # none is empty

    @staticmethod
    def empty(name: str, dtype: str, width: int) -> "Table":
        return Table(name, dtype, width, block=max(1, min(_MOST_BLOCK_RECORDS, BLOCK_VALUES // width)))

    @property
    def records(self) -> int:
        return sum(band.records for band in self.bands)

    def part(self, low: int, high: int) -> "Table":
        """Return the table with only the bands that overlap these keys, to keep a task small."""
        return replace(self, bands=tuple(band for band in self.bands if band.low < high and low < band.high))

    def band_path(self, data: str, band: TableBand) -> str:
        return f"{data}/{self.name}/{band.name}"

    def write_band(self, store: Store, path: str, batches: Iterable[Records]) -> int:
        """Write sorted batches as one band, and return the number of records."""
        keys = Appender(store, f"{path}/keys", "int64")
        values = Appender(store, f"{path}/values", self.dtype)
        marks = []
        for some_keys, some_values in batches:
            marks.append(some_keys[-keys.size % self.block :: self.block].copy())
            keys.append(some_keys)
            values.append(some_values.reshape(-1))
        keys.close()
        values.close()
        save(store, f"{path}/marks", np.concatenate(marks))
        return keys.size


class TableReader:
    """A reader fetches only the blocks that may hold the wanted keys. `data` is the group that contains the table."""

    def __init__(self, store: Store, data: str, table: Table) -> None:
        self._store = store
        self._data = data
        self.path = f"{data}/{table.name}"
        self.table = table
        self._opened: dict[TableBand, tuple[ZarrArray, ZarrArray, Array]] = {}

    def between(self, low: int, high: int) -> Iterator[Records]:
        return self.within(np.array([low]), np.array([high]))

    def within(self, lows: Array, highs: Array) -> Iterator[Records]:
        """Yield the records in ascending, disjoint ranges of keys, at most a block at a time."""
        for band, keys, values, wanted in self._wanted_blocks(lows, highs):
            blocks = zip(self._blocks(keys, 1, wanted), self._blocks(values, self.table.width, wanted), strict=True)
            for column, rows in blocks:
                found = _checked(keys, band, column[:, 0])
                if _covers(lows, highs, found[0], found[-1]):
                    yield found, rows
                elif (is_wanted := _overlap(lows, highs, found, found)).any():
                    yield selected((found, rows), is_wanted)

    def keys_within(self, lows: Array, highs: Array) -> Iterator[Array]:
        """Yield the keys of the records that `within` would, without reading their values."""
        for band, keys, _, wanted in self._wanted_blocks(lows, highs):
            for column in self._blocks(keys, 1, wanted):
                found = _checked(keys, band, column[:, 0])
                if _covers(lows, highs, found[0], found[-1]):
                    yield found
                elif (is_wanted := _overlap(lows, highs, found, found)).any():
                    yield found[is_wanted]

    def _wanted_blocks(self, lows: Array, highs: Array) -> Iterator[tuple[TableBand, ZarrArray, ZarrArray, list[int]]]:
        for band in self.table.bands:
            if _overlap(lows, highs, band.low, band.high - 1):
                keys, values, marks = self._open(band)
                is_wanted = _overlap(lows, highs, marks, np.append(marks[1:], band.high - 1))
                yield band, keys, values, np.flatnonzero(is_wanted).tolist()

    def _open(self, band: TableBand) -> tuple[ZarrArray, ZarrArray, Array]:
        if band not in self._opened:
            table = self.table
            path = table.band_path(self._data, band)
            keys, values, marks = open_all(self._store, (f"{path}/{name}" for name in ("keys", "values", "marks")))
            self._opened[band] = (
                keys.expecting("int64", (band.records,)),
                values.expecting(table.dtype, (band.records * table.width,)),
                marks.expecting("int64", (len(range(0, band.records, table.block)),)).read(self._store),
            )
        return self._opened[band]

    def _blocks(self, array: ZarrArray, width: int, numbers: list[int]) -> Iterator[Array]:
        size = self.table.block * width
        ranges = [(number * size, min(array.shape[0], (number + 1) * size)) for number in numbers]
        files = dict.fromkeys(file for span in ranges for file in array.files(*span))
        with read_ahead(self._store, files, BYTES_AHEAD // 2) as source:
            cursor = ArrayCursor(source, array, 0)
            for start, stop in ranges:
                cursor.skip_to(start)
                yield cursor.take(stop - start).reshape(-1, width)


def selected(records: Records, is_wanted: Array) -> Records:
    keys, values = records
    return records if is_wanted.all() else (keys[is_wanted], values.compress(is_wanted, axis=0))


def _checked(stored: ZarrArray, band: TableBand, keys: Array) -> Array:
    if keys[0] < band.low or keys[-1] >= band.high or (keys[1:] < keys[:-1]).any():
        raise stored.invalid("its array holds keys out of range or of order")
    return keys


def _covers(lows: Array, highs: Array, first: int, last: int) -> bool:
    """Return whether the ascending, disjoint ranges `low:high` hold every key from `first` to `last`."""
    near = slice(highs.searchsorted(first, "right"), lows.searchsorted(last, "right"))
    return bool((highs[near].clip(max=last + 1) - lows[near].clip(min=first)).sum() == last + 1 - first)


def _overlap(lows: Array, highs: Array, firsts: Array | int, lasts: Array | int) -> Array:
    """Return whether each closed interval `[first, last]` overlaps one of the ascending ranges `low:high`."""
    return np.asarray(np.searchsorted(highs, firsts, "right") < np.searchsorted(lows, lasts, "right"))
