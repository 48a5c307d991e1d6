"""The stages after contexts, and models, read the stored windows here."""

from collections.abc import Iterator

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.usages import NO_WORD
from tallyvec.store.arrays.tables import Records, TableReader
from tallyvec.store.folder import InvalidFileError

BATCH_VALUES = 1 << 20  # in the usages of one batch


def window_batches(occurrences: TableReader, wanted: Array, documents: int, words: int, dims: int) -> Iterator[Records]:
    """Yield the keys and windows of the `wanted` word ids, which must ascend, in batches sized for `dims` columns."""
    size = max(1, BATCH_VALUES // dims)
    for keys, ids in occurrences.within(wanted * documents, (wanted + 1) * documents):
        if ids.min() < NO_WORD or ids.max() >= words:  # the kernels check no bounds
            raise InvalidFileError(occurrences.path, "its windows hold ids beyond the vocabulary")
        for start in range(0, len(keys), size):
            yield keys[start : start + size], ids[start : start + size]


def key_counts(occurrences: TableReader, lows: Array, highs: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the distinct keys in some ranges, and the number of records of each. The windows are not read."""
    last = np.empty(0, np.int64), np.empty(0, np.int64)  # the next block may have more records of this key
    for keys in occurrences.keys_within(lows, highs):
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        distinct, counts = keys[starts], np.diff(starts, append=len(keys))
        if distinct[0] in last[0]:
            counts[0] += last[1][0]
        else:
            distinct, counts = np.append(last[0], distinct), np.append(last[1], counts)
        last = distinct[-1:], counts[-1:]
        if len(distinct) > 1:
            yield distinct[:-1], counts[:-1]
    if len(last[0]):
        yield last
