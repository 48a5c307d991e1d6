"""The splitter writes two marker words, which no text contains, where a line or a record ends."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import kernel

LINE_MARK = 0xFE  # neither byte occurs in UTF-8
END_MARK = 0xFD
FIRST_WORDS = bytes([10, LINE_MARK, 10, END_MARK, 10])  # start a Lexicon with these to get the ids below
_BOUNDARY_ID, _LINE_ID, _END_ID = range(3)


def without_marks(ids: Array, out: Array, size: int) -> tuple[int, Array, int, int]:
    """Append the ids that are not markers to `out[:size]`, and note which record and line they came from.

    Return the new size, the runs, the number of record ends, and the number of line ends after the last of those.
    A run is the tokens between two markers. Its row holds its end in `out`, and those two numbers at its start.
    """
    runs = np.empty((len(ids) // 2 + 1, 3), np.int64)
    size, found, ends, lines = _without_marks(ids, out, size, runs)
    return size, runs[:found], ends, lines


@kernel
def _without_marks(ids: Array, out: Array, size: int, runs: Array) -> tuple[int, int, int, int]:
    found = 0
    ends = 0
    lines = 0
    has_token = False
    for word in ids:
        if word > _END_ID or word == _BOUNDARY_ID:
            out[np.uint64(size)] = word
            size += 1
            has_token |= word != _BOUNDARY_ID
            continue
        if has_token:
            runs[found, 0], runs[found, 1], runs[found, 2] = size, ends, lines
            found += 1
            has_token = False
        ends += word == _END_ID
        lines = 0 if word == _END_ID else lines + 1
    if has_token:
        runs[found, 0], runs[found, 1], runs[found, 2] = size, ends, lines
        found += 1
    return size, found, ends, lines
