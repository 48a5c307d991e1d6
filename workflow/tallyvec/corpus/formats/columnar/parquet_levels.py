"""Where rows start in a page of a column inside lists: at each value whose repetition level is 0."""

import io
from typing import IO

import numpy as np

from tallyvec.corpus.formats.columnar.parquet_pages import BadPageError, Page, read_unsigned, repetition_bytes

_GROUP = 8  # levels that are bit-packed together
_PACKED = 2  # stands for a level that is yet to be unpacked, beside False and True


def row_starts(file: IO[bytes], page: Page, compression: str, highest_level: int) -> np.ndarray:
    """As indices of the page's values."""
    data = repetition_bytes(file, page, compression)
    try:
        return np.flatnonzero(_are_zero(io.BytesIO(data), highest_level.bit_length(), page.values))
    except (IndexError, ValueError):
        raise BadPageError(f"the page at byte {page.start:,} has broken levels") from None


def _are_zero(runs: IO[bytes], width: int, count: int) -> np.ndarray:
    """Parquet's hybrid encoding: a run is one level repeated, or groups of levels of `width` bits each."""
    kinds = []
    lengths = []
    packed = bytearray()
    left = count
    while left > 0:
        length, is_packed = divmod(read_unsigned(runs), 2)
        if is_packed:
            packed += runs.read(min(length, left) * width)
            length *= _GROUP
        kinds.append(_PACKED if is_packed else runs.read(1)[0] == 0)
        lengths.append(min(length, left))
        left -= length
    are_zero = np.repeat(np.array(kinds, np.uint8), lengths)
    pending = are_zero == _PACKED
    bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
    are_zero[pending] = ~bits[: width * np.count_nonzero(pending)].reshape(-1, width).any(axis=1)
    return are_zero
