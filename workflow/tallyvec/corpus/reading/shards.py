"""These functions cut a corpus into shards. That is arithmetic on sizes, given the layout of each large file."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tallyvec.corpus.containers.members import COMPRESSED_SUFFIXES
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.store.arrays.blocks import balanced_edges, spans
from tallyvec.store.documents import Json, digest

EXPANSION = 3.5  # bytes of text in a compressed byte, roughly
_EXPANDING_SUFFIXES = (*COMPRESSED_SUFFIXES, ".parquet")
_FILE_COST = 512  # opening a file, in bytes read
_LARGEST_GROUP = 4  # in shards; a Parquet file with a larger row group is read as a stream
_LARGEST_ENTRIES = 2  # and so are a zip's entries
_LARGEST_COST = 1 << 40  # whatever a damaged index claims


@dataclass(frozen=True)
class FileLayout:
    """A layout says how a large file can be cut.

    A "span" is cut at byte offsets, "row_groups" between those of Parquet, and "entries" between those of a zip. A
    "stream" must be read from start to end.
    """

    kind: str
    sizes: list[int] = field(default_factory=list)  # of the row groups or entries
    format: str = ""  # of a span
    is_compressed: bool = False


@dataclass(frozen=True)
class Shard:
    """A shard is one task's share of the corpus: some small files, or a part of a large one."""

    kind: str  # as in FileLayout, or "pack" for small files
    files: tuple[SourceFile, ...]
    file_bytes: int  # the bytes of those files that it covers
    span: tuple[int, int] = (0, 0)  # bytes, row groups or a zip's entries
    format: str = ""
    piece_bytes: int = 0  # the size of the pieces that a stream is cut into
    record_limit: int = 0  # the corpus.max_record_size that it is read under

    def __repr__(self) -> str:
        return f"a shard of {self.files[0].name}"

    @property
    def name(self) -> str:
        return digest(self.describe())

    @property
    def entries(self) -> range | None:
        return range(*self.span) or None

    @property
    def text_bytes(self) -> int:
        """Estimate the bytes of text that the shard holds."""
        return self.file_bytes * sum(map(text_bytes, self.files)) // max(1, sum(file.size for file in self.files))

    @property
    def pieces(self) -> int:
        """Estimate the number of pieces that the shard will be tokenized in."""
        return max(1, math.ceil(self.text_bytes / self.piece_bytes)) if self.kind == "stream" else 1

    def describe(self) -> Json:
        return vars(self) | {"files": [file.identity for file in self.files]}


class ShardSizes(NamedTuple):
    """Shards are cut to about these sizes, in bytes of text."""

    plain: int
    compressed: int  # also of a stream's pieces; such bytes take longer to read


def text_bytes(file: SourceFile) -> int:
    """Estimate the bytes of text that a file holds."""
    return int(file.size * EXPANSION) if file.name.lower().endswith(_EXPANDING_SUFFIXES) else file.size


def reading_cost(file: SourceFile) -> int:
    """Estimate the work of reading a file, in bytes of text."""
    return text_bytes(file) + _FILE_COST


def unchanged_shards(described: Sequence[Json], files: Sequence[SourceFile]) -> list[Shard]:
    """Return the shards of an earlier plan whose files are all still there, unchanged."""
    current = {tuple(file.identity): file for file in files} if described else {}
    shards = []
    for shard in described:
        found = tuple(map(current.get, map(tuple, shard["files"])))
        if all(found):
            fields: Json = shard | {"files": found, "span": tuple(shard["span"])}
            shards.append(Shard(**fields))
    return shards


def cut_into_shards(
    files: Sequence[SourceFile], sizes: ShardSizes, layout_of: Callable[[SourceFile], FileLayout]
) -> list[Shard]:
    """Cut large files and pack small ones. The shards of one file follow each other in order."""
    small = [file for file in files if text_bytes(file) <= sizes.plain]
    costs = np.array(list(map(reading_cost, small)), np.int64)
    groups = (tuple(small[start:stop]) for start, stop in spans(balanced_edges(costs, sizes.plain)))
    packs = [Shard("pack", group, sum(file.size for file in group)) for group in groups]
    large = (file for file in files if text_bytes(file) > sizes.plain)
    return [*(shard for file in large for shard in _cut_file(file, layout_of(file), sizes)), *packs]


def _cut_file(file: SourceFile, layout: FileLayout, sizes: ShardSizes) -> Iterator[Shard]:
    if layout.kind == "span":
        shards = file.size * EXPANSION / sizes.compressed if layout.is_compressed else file.size / sizes.plain
        step = math.ceil(file.size / math.ceil(shards))
        for start in range(0, file.size, step):
            yield Shard("span", (file,), min(step, file.size - start), (start, start + step), layout.format)
    elif layout.kind == "entries" and layout.sizes:
        for span, share in _groups(file, layout.sizes, sizes.plain):
            if sum(layout.sizes[slice(*span)]) > _LARGEST_ENTRIES * sizes.plain:
                yield Shard("stream", (file,), share, span, piece_bytes=sizes.compressed)
            else:
                yield Shard("entries", (file,), share, span)
    elif layout.sizes and max(layout.sizes) <= _LARGEST_GROUP * sizes.plain:
        for span, share in _groups(file, layout.sizes, sizes.plain):
            yield Shard("row_groups", (file,), share, span)
    else:
        yield Shard("stream", (file,), file.size, piece_bytes=sizes.compressed)


def _groups(file: SourceFile, sizes: list[int], size: int) -> Iterator[tuple[tuple[int, int], int]]:
    """Yield ranges of a file's items that hold about `size` bytes, each with its share of the file's bytes."""
    costs = np.array(sizes, np.float64).clip(1, _LARGEST_COST).astype(np.int64)
    total = int(costs.sum())
    for start, stop in spans(balanced_edges(costs, size)):
        yield (start, stop), file.size * int(costs[start:stop].sum()) // total
