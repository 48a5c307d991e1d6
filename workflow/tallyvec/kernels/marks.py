"""Two words that no text holds, by which the splitter shows where lines and records end."""

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.kernels.jit import kernel

LINE_MARK = 0xFE  # neither byte is in UTF-8
END_MARK = 0xFD
FIRST_WORDS = bytes([10, LINE_MARK, 10, END_MARK, 10])  # of a lexicon, a word a line, so that their ids are these
_EDGE_ID, _LINE_ID, _END_ID = range(3)


def without_marks(ids: Array, out: Array, size: int) -> tuple[int, Array, int, int]:
    """Copy the other ids to `out` from `size` on. Gives its new size, the runs, and the ends and lines of the whole.

    A run is the tokens between two marks. Its row has its stop in `out`, the ends before it, and the lines since those.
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
        if word > _END_ID or word == _EDGE_ID:
            out[np.uint64(size)] = word
            size += 1
            has_token |= word != _EDGE_ID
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
