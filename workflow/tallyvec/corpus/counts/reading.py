"""These functions read a file of counts, whose content tells whether it is npz, Matrix Market or GloVe's records."""

import codecs
import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.corpus.containers.decompression import COMPRESSIONS, decompressed
from tallyvec.corpus.containers.failed_downloads import refuse_error_page, refuse_lfs_pointer
from tallyvec.corpus.containers.members import MAX_LAYERS, Stream, reporting_damage
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.counts.cells import BATCH_CELLS, SAVE_AS_SPARSE, WRITE_AGAIN, Cells, checked_cells
from tallyvec.corpus.counts.matrix_market import MatrixMarketReader
from tallyvec.corpus.counts.npz import NpzReader
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array

_GLOVE_RECORD = np.dtype([("row", "<i4"), ("column", "<i4"), ("value", "<f8")])


def read_cells(file: SourceFile, options: Mapping[str, Any], words: int) -> Iterator[Cells]:
    """Yield the cells above 0 in batches. Damage may show only after the last, as checksums come at the end."""
    with _open_counts(file, options, words) as reader:
        yield from (cells for cells in reader.batches() if len(cells.values))


def stored_word_counts(file: SourceFile, options: Mapping[str, Any], words: int) -> Array | None:
    """Return each word's frequency as int64, if the file has them. No cell is read."""
    with _open_counts(file, options, words) as reader:
        return reader.word_counts()


@dataclass
class _GloveReader:
    """GloVe's file has no header. Each record is a row, a column and a value, with ids from 1."""

    stream: Stream
    words: int

    def starts_with_valid_ids(self) -> bool:
        records = np.frombuffer(self.stream.head, _GLOVE_RECORD, len(self.stream.head) // _GLOVE_RECORD.itemsize)
        ids = np.concatenate([records["row"], records["column"]])
        return len(ids) > 0 and ids.min() >= 1 and ids.max() <= self.words

    def word_counts(self) -> None:
        """Return None, since GloVe keeps the frequencies in its word list."""

    def batches(self) -> Iterator[Cells]:
        def place(at: int) -> str:
            return f"{self.stream.name}, read as GloVe's records, record {done + at + 1:,}"

        done = 0
        while block := self.stream.read(BATCH_CELLS * _GLOVE_RECORD.itemsize):
            whole, spare_bytes = divmod(len(block), _GLOVE_RECORD.itemsize)
            if spare_bytes:
                raise InputError(
                    f"{place(whole)}: the file ends after {spare_bytes} of the record's 16 bytes, so it is "
                    f"truncated, or is not made of such records (int32, int32, float64). {WRITE_AGAIN}"
                )
            records = np.frombuffer(block, _GLOVE_RECORD)
            yield checked_cells(records["row"], records["column"], records["value"], self.words, 1, place)
            done += whole


@contextlib.contextmanager
def _open_counts(
    file: SourceFile, options: Mapping[str, Any], words: int
) -> Iterator[MatrixMarketReader | NpzReader | _GloveReader]:
    # `members` would unpack an npz as an archive, and take some word ids for damaged signatures.
    with open_file(file, options) as raw:
        stream = Stream(file.name, raw)
        for _ in range(MAX_LAYERS):
            container = container_of(stream.head)
            if stream.head.removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(b"%%matrixmarket"):
                yield MatrixMarketReader(stream, words)
            elif (glove := _GloveReader(stream, words)).starts_with_valid_ids():
                yield glove  # tried before the signatures, since the id 559,903 has the bytes of gzip's
            elif container in COMPRESSIONS:
                stream = Stream(file.name, decompressed(stream, container), unpacked=True)
                continue
            elif container == "zip":
                with reporting_damage(file.name), stream.random_access() as whole, zipfile.ZipFile(whole) as archive:
                    yield NpzReader(file.name, archive, words)
            else:
                _refuse_other_formats(file.name, stream.head)
                yield glove  # which names the first bad record
            return
        raise InputError(f"{file.name} is compressed {MAX_LAYERS} times or more. Unpack it first.")


def _refuse_other_formats(name: str, head: bytes) -> None:
    if not head:
        raise InputError(f"{name} is empty. {WRITE_AGAIN}")
    if container := container_of(head):
        raise InputError(f"{name} is a {container} archive. Unpack it, and name the file of counts.")
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        raise InputError(f"{name} is a dense npy array, not a sparse matrix. {SAVE_AS_SPARSE}")
    refuse_lfs_pointer(name, head)
    refuse_error_page(name, head)
    if b"\0" not in head:  # in GloVe's records, the high byte of an id is zero
        raise InputError(
            f"{name} is not npz, Matrix Market or GloVe's records: it looks like text without the "
            f"%%MatrixMarket banner. Add the banner and a size line, or load the matrix in Python. {SAVE_AS_SPARSE}"
        )
