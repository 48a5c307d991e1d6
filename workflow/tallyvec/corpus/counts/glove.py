"""GloVe's co-occurrence records: a row, a column and a value, with ids from 1 and no header."""

from collections.abc import Iterator

import numpy as np

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.counts.cells import BATCH_CELLS, WRITE_AGAIN, Cells, checked_cells, is_index
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

_RECORD = np.dtype([("row", "<i4"), ("column", "<i4"), ("value", "<f8")])
_FIRST_ID = 1


def starts_with_records(head: bytes, words: int) -> bool:
    """Whether all of a file's head has the ids of words where records have them."""
    records = np.frombuffer(head, _RECORD, count=len(head) // _RECORD.itemsize)
    return len(records) > 0 and all(is_index(records[axis], words, _FIRST_ID).all() for axis in ("row", "column"))


def read_cells(stream: Stream, words: int) -> Iterator[Cells]:
    done = 0
    while block := stream.read(BATCH_CELLS * _RECORD.itemsize):
        whole, spare_bytes = divmod(len(block), _RECORD.itemsize)
        if spare_bytes:
            raise InputError(
                f"{stream.name}, record {done + whole + 1:,}: the file ends after {spare_bytes} of the record's "
                f"{_RECORD.itemsize} bytes, so it is truncated, or is not GloVe's records (int32, int32, float64). "
                f"{WRITE_AGAIN}"
            )
        yield _cells(stream.name, np.frombuffer(block, _RECORD), done, words)
        done += whole


def read_word_counts(stream: Stream, words: int) -> Array | None:
    """GloVe keeps them in its word list."""
    return None


def _cells(name: str, records: Array, done: int, words: int) -> Cells:
    return checked_cells(
        records["row"],
        records["column"],
        records["value"],
        words=words,
        first_index=_FIRST_ID,
        place=lambda at: f"{name}, read as GloVe's records, record {done + at + 1:,}",
    )
