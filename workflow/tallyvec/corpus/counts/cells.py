"""What every reader yields, and the checks that all formats share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

BATCH_CELLS = 1 << 17
READER_MEMORY = 40_000_000  # bytes at any reader's peak, besides arrays of one int64 a word
SAVE_AS_SPARSE = "Save it with scipy.sparse.save_npz(path, scipy.sparse.csr_array(matrix))."
WRITE_AGAIN = "Fetch or write the file again."
SAME_VOCABULARY = "Check that corpus.words is the list that these counts were made with."


class Cells(NamedTuple):
    """Cells of the matrix in any order. One may come more than once."""

    rows: Array  # int32, from 0
    columns: Array  # int32, from 0
    values: Array  # float64, finite and above 0


def check_shape(place: str, shape: tuple[int, ...], words: int) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(
            f"{place}: the matrix has shape {shape}, which is not square. Give it a row and a column for each word."
        )
    if shape[0] != words:
        raise InputError(f"{place}: the matrix has {shape[0]:,} rows, but there are {words:,} words. {SAME_VOCABULARY}")


def is_index(indices: Array, words: int, first_index: int) -> Array:
    is_within = (indices >= first_index) & (indices < words + first_index)
    if indices.dtype.kind == "f":
        return is_within & (indices == np.floor(indices))
    return is_within


def checked_cells(
    rows: Array, columns: Array, values: Array, *, words: int, first_index: int, place: Callable[[int], str]
) -> Cells:
    """A file's numbers as cells, without zeros. `place` says where in the file a position of these arrays is."""
    for axis, indices in (("row", rows), ("column", columns)):
        # Checked in the file's own type, since narrowing could wrap a wrong index into range.
        at = first_false(is_index(indices, words, first_index))
        if at is not None:
            raise InputError(
                f"{place(at)}: {axis} {indices[at]:.15g} is not among the ids of the {words:,} words, "
                f"which start at {first_index} in this format. {SAME_VOCABULARY}"
            )
    with np.errstate(over="ignore", invalid="ignore"):  # what does not fit is refused next
        counts = values.astype(np.float64)
    at = first_false(np.isfinite(counts) & (counts >= 0))
    if at is not None:
        raise InputError(
            f"{place(at)}: the count in row {int(rows[at])}, column {int(columns[at])} is {counts[at]}. "
            "Counts must be finite and not negative: give raw co-occurrence counts, not PMI or logarithms."
        )
    kept = counts > 0
    return Cells(
        rows=rows[kept].astype(np.int32) - first_index,
        columns=columns[kept].astype(np.int32) - first_index,
        values=counts[kept],
    )


def check_word_count_length(place: str, length: int, words: int) -> None:
    if length != words:
        raise InputError(f"{place}: it has {length:,} word counts, but there are {words:,} words. {SAME_VOCABULARY}")


def check_word_counts(place: str, counts: Array) -> None:
    at = first_false(counts >= 1)
    if at is not None:
        raise InputError(
            f"{place}: word {at + 1:,} has the count {counts[at]}. Give each word a count of 1 or more, or give none."
        )


def first_false(flags: Array) -> int | None:
    return None if flags.all() else int(flags.argmin())
