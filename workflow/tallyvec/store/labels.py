"""The words as a Zarr array of strings, which xarray takes for the labels of the dimension of the same name."""

import numpy as np
from numcodecs import VLenUTF8

from tallyvec.kernels.arrays import Array
from tallyvec.store.arrays import ZarrArray
from tallyvec.store.folder import Store
from tallyvec.store.metadata import STRING

LABELS_IN_A_CHUNK = 100_000
_LINE_FEED = 10


class _Labels(ZarrArray):
    def _encode(self, rows: Array) -> Array:
        chunk = np.full(self.chunk_rows, "", object)
        chunk[: len(rows)] = rows
        return np.frombuffer(VLenUTF8().encode(chunk), np.uint8)


def save_labels(store: Store, group: str, dimension: str, text: Array) -> None:
    """`text` is UTF-8, with a line feed after each label."""
    starts = np.append(0, np.flatnonzero(text == _LINE_FEED) + 1)
    size = len(starts) - 1
    array = _Labels(f"{group}/{dimension}", (size,), STRING, min(size, LABELS_IN_A_CHUNK), compressed=False)
    checksums = ""
    for start in range(0, size, array.chunk_rows):
        stop = min(size, start + array.chunk_rows)
        labels = text[starts[start] : starts[stop] - 1].tobytes().decode().split("\n")
        checksums += array.write(store, start, np.array(labels, object))
    array.declare(store, checksums, [dimension])
