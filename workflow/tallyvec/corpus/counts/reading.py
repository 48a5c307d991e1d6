"""Opening a file of counts, and choosing its reader from its content."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from tallyvec.corpus.containers.decompression import COMPRESSIONS, decompressed
from tallyvec.corpus.containers.failed_downloads import refuse_error_page, refuse_lfs_pointer
from tallyvec.corpus.containers.members import MAX_LAYERS, Stream
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.counts import glove, matrix_market, npz
from tallyvec.corpus.counts.cells import SAVE_AS_SPARSE, WRITE_AGAIN, Cells
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array


class _Reader(Protocol):
    """What each format's module offers."""

    def read_cells(self, stream: Stream, words: int) -> Iterator[Cells]: ...

    def read_word_counts(self, stream: Stream, words: int) -> Array | None: ...


def read_cells(file: SourceFile, options: Mapping[str, Any], words: int) -> Iterator[Cells]:
    """Batches of the cells above 0, in file order. Trust none until the last: checksums and totals come at the end."""
    with _opened(file, options, words) as (reader, stream):
        for cells in reader.read_cells(stream, words):
            if len(cells.values):
                yield cells


def stored_word_counts(file: SourceFile, options: Mapping[str, Any], words: int) -> Array | None:
    """Each word's frequency as int64, if the file carries them. No cell is read."""
    with _opened(file, options, words) as (reader, stream):
        return reader.read_word_counts(stream, words)


@contextlib.contextmanager
def _opened(file: SourceFile, options: Mapping[str, Any], words: int) -> Iterator[tuple[_Reader, Stream]]:
    """`members` will not do here: it opens an npz as an archive, and takes some word ids for damaged signatures."""
    with open_file(file, options) as raw, contextlib.ExitStack() as layers:
        stream = Stream(file.name, raw)
        for _ in range(MAX_LAYERS):
            if reader := _reader_of(stream, words):
                yield reader, stream
                return
            inner = layers.enter_context(decompressed(stream, str(container_of(stream.head))))
            stream = Stream(file.name, inner, unpacked=True)
        raise InputError(f"{file.name} is compressed {MAX_LAYERS} times or more. Unpack it first.")


def _reader_of(stream: Stream, words: int) -> _Reader | None:
    """None for a compressed file."""
    head = stream.head
    if matrix_market.has_banner(head):
        return matrix_market
    if glove.starts_with_records(head, words):  # before signatures, since the id 559,903 spells gzip's
        return glove
    container = container_of(head)
    if container in COMPRESSIONS:
        return None
    if container == "zip":
        return npz
    if container:
        raise InputError(f"{stream.name} is a {container} archive. Unpack it, and name the file of counts.")
    _refuse_what_is_not_records(stream.name, head)
    return glove  # it names the first record at fault


def _refuse_what_is_not_records(name: str, head: bytes) -> None:
    if not head:
        raise InputError(f"{name} is empty. {WRITE_AGAIN}")
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        raise InputError(f"{name} is a dense npy array, not a sparse matrix. {SAVE_AS_SPARSE}")
    refuse_lfs_pointer(name, head)
    refuse_error_page(name, head)
    if b"\0" not in head:  # the high byte of a word's id is zero
        raise InputError(
            f"{name} is not npz, Matrix Market or GloVe's records: it looks like text without the "
            f"%%MatrixMarket banner. Add the banner and a size line, or load the matrix in Python. {SAVE_AS_SPARSE}"
        )
