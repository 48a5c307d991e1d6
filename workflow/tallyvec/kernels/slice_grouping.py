"""This kernel groups a part's token ids by the slice of their document."""

import numpy as np

from tallyvec.kernels.arrays import Array, offsets
from tallyvec.kernels.counting import BOUNDARY, DELETED
from tallyvec.kernels.jit import kernel


def group_by_slice(ids: Array, table: Array, slice_of_id: Array, slices: int, continues: bool) -> tuple[Array, Array]:
    """Return `table[ids]` grouped by slice, and each slice's offset. Ids in no slice, or DELETED, are left out.

    The id BOUNDARY is put before each document, and not after it. So a slice's ids from consecutive parts can be
    concatenated, and a document that `continues` from the previous part joins its beginning.
    """
    if len(slice_of_id) != len(ids):
        raise ValueError(f"{len(ids)} ids have {len(slice_of_id)} slices")
    lengths = np.zeros(slices, np.int64)
    _group(ids, table, slice_of_id, continues, lengths, np.empty(0, np.int32))
    starts = offsets(lengths)
    stream = np.empty(starts[-1], np.int32)
    _group(ids, table, slice_of_id, continues, starts[:-1].copy(), stream)
    return stream, starts


@kernel
def _group(ids: Array, table: Array, slice_of_id: Array, continues: bool, cursors: Array, out: Array) -> None:
    """Write each id at its slice's cursor. With an empty `out`, only advance the cursors, to measure the slices."""
    writes = len(out) > 0
    is_open = continues
    for at in range(len(ids)):
        word = table[ids[at]]
        number = slice_of_id[at]
        if word != BOUNDARY and number >= 0:
            if not is_open or (at > 0 and slice_of_id[at - 1] != number):
                if writes:
                    out[cursors[number]] = BOUNDARY
                cursors[number] += 1
            if word != DELETED:
                if writes:
                    out[cursors[number]] = word
                cursors[number] += 1
        is_open = word != BOUNDARY
