"""A result's dense arrays have a row for each word. Tasks write them in blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tallyvec.engine.task import BlockKey, Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.panels import Panel, held_keys
from tallyvec.sizes import MB
from tallyvec.store.arrays.blocks import Edges, even_edges, spans
from tallyvec.store.arrays.dense import ZarrArray, load, save_labels

DENSE_BLOCK = 20 * MB  # in one task
VALUE_BYTES = 4


class RowSource(Protocol):
    def rows(self, context: Context, start: int, stop: int) -> Array: ...


@dataclass(frozen=True)
class WordArray:
    """A word array holds float32 values, with a row for each word and a column for each dimension."""

    data: str
    name: str
    words: int
    dims: int

    @property
    def array(self) -> ZarrArray:
        return ZarrArray.plan(f"{self.data}/{self.name}", (self.words, self.dims), "float32")

    @property
    def edges(self) -> Edges:
        """Return the blocks' boundaries. They fall between chunks, so that no two tasks write one file."""
        return even_edges(self.words, DENSE_BLOCK // (VALUE_BYTES * self.dims), self.array.chunk_rows)

    @property
    def tasks(self) -> int:
        return len(spans(self.edges)) + 1

    @property
    def nbytes(self) -> int:
        return VALUE_BYTES * self.words * self.dims

    def write(self, work: Work, source: RowSource, vocabulary: str | None, reads: Sequence[Panel] = ()) -> None:
        """Write the rows of `source`, and the words of `vocabulary` as labels for xarray.

        `reads` lists the panels that the source reads, if any may be in memory.
        """
        blocks: Sequence[WriteRows | WriteWords] = [
            WriteRows(self.array, *span, source, held_keys(reads, *span)) for span in spans(self.edges)
        ]
        labels = [WriteWords(self.data, vocabulary)] if vocabulary else []
        checksums = work.run([*blocks, *labels])
        self.array.declare(work.store, "".join(checksums), ["word", "dim"])


@dataclass(frozen=True)
class WriteRows:
    array: ZarrArray
    start: int
    stop: int
    source: RowSource
    inputs: Sequence[BlockKey] = ()

    @property
    def path(self) -> str:
        return f"{self.array.path}/rows-{self.start}-{self.stop}"

    def run(self, context: Context) -> str:
        """Write the rows, and return the checksums of their chunks."""
        return self.array.write(context.store, self.start, self.source.rows(context, self.start, self.stop))


@dataclass(frozen=True)
class WriteWords:
    data: str
    vocabulary: str

    @property
    def path(self) -> str:
        return f"{self.data}/word"

    def run(self, context: Context) -> str:
        """Write the labels. They are an array of their own, so they add no checksum to the rows'."""
        save_labels(context.store, self.data, "word", load(context.store, f"{self.vocabulary}/words"))
        return ""
