"""The readers of all formats of counts share these types and checks."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np

from tallyvec.corpus.decoding import line_batches
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

BATCH_CELLS = 1 << 17
READER_MEMORY = 40_000_000  # bytes at any reader's peak, besides arrays of one int64 a word
SAVE_AS_SPARSE = "Save it with scipy.sparse.save_npz(path, scipy.sparse.csr_array(matrix))."
WRITE_AGAIN = "Fetch or write the file again."
_CHECK_WORDS = "Check that corpus.words is the list that these counts were made with."
_LONGEST_LINE = 1 << 20  # bytes
_BLOCK_BYTES = 1 << 17  # a short line takes ten times its size as a Python object


class Cells(NamedTuple):
    """A batch holds some of a matrix's cells, in any order. A cell may come more than once."""

    rows: Array  # int32, from 0
    columns: Array  # int32, from 0
    values: Array  # float64, finite and above 0


def checked_cells(
    rows: Array, columns: Array, values: Array, words: int, first_id: int, place: Callable[[int], str]
) -> Cells:
    """Check a file's numbers, and return them without zeros. `place` names a position of the arrays in messages."""
    for axis, ids in (("row", rows), ("column", columns)):
        is_valid = (ids >= first_id) & (ids < words + first_id)  # before narrowing, which could wrap one into range
        if (at := first_false(is_valid & (ids == np.floor(ids)) if ids.dtype.kind == "f" else is_valid)) is not None:
            raise InputError(
                f"{place(at)}: {axis} {ids[at]:.15g} is not among the ids of the {words:,} words, "
                f"which start at {first_id} in this format. {_CHECK_WORDS}"
            )
    with np.errstate(over="ignore", invalid="ignore"):  # what does not fit is refused next
        counts = values.astype(np.float64)
    if (at := first_false(np.isfinite(counts) & (counts >= 0))) is not None:
        raise InputError(
            f"{place(at)}: the count in row {int(rows[at])}, column {int(columns[at])} is {counts[at]}. "
            "Counts must be finite and not negative: give raw co-occurrence counts, not PMI or logarithms."
        )
    kept = counts > 0
    return Cells(rows[kept].astype(np.int32) - first_id, columns[kept].astype(np.int32) - first_id, counts[kept])


def check_shape(place: str, shape: tuple[int, ...], words: int) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{place}: the matrix's shape {shape} is not square. Give each word a row and a column.")
    if shape[0] != words:
        raise InputError(f"{place}: the matrix has {shape[0]:,} rows, but there are {words:,} words. {_CHECK_WORDS}")


def checked_word_counts(place: str, length: int, words: int, read: Callable[[], Array]) -> Array:
    """Read and check the words' frequencies. Their number is checked first, as a wrong one may not fit in memory."""
    if length != words:
        raise InputError(f"{place}: it has {length:,} word counts, but there are {words:,} words. {_CHECK_WORDS}")
    counts = read()
    if (at := first_false(counts >= 0)) is not None:
        raise InputError(f"{place}: word {at + 1:,} has the count {counts[at]}. Give counts of 0 or more, or none.")
    return counts


def first_false(flags: Array) -> int | None:
    return None if flags.all() else int(flags.argmin())


def numbered_batches(name: str, blocks: Iterable[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Yield a text's lines in batches, each with the number of its first line."""
    small_blocks = (block[at : at + _BLOCK_BYTES] for block in blocks for at in range(0, len(block), _BLOCK_BYTES))
    first = 1
    for lines in line_batches(small_blocks, _LONGEST_LINE):
        if None in lines:
            raise InputError(
                f"{name}, line {first + lines.index(None):,}: it is over {_LONGEST_LINE:,} bytes long. "
                "Check that this is the right file, or split the line."
            )
        yield first, cast(list[bytes], lines)
        first += len(lines)


def quoted(line: bytes) -> str:
    return repr(line.decode(errors="replace")[:60])
