"""The usages stage and a model both read the stored windows here."""

from collections.abc import Iterator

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
