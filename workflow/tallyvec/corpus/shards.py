"""Cutting a corpus into shards. This is arithmetic on sizes: only `layout_of` looks into a file."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX
from tallyvec.corpus.files.access import SourceFile
from tallyvec.store.blocks import balanced_edges, spans
from tallyvec.store.documents import Json, digest

EXPANSION = 3.5  # bytes of text in a compressed byte, roughly
_FILE_COST = 512  # opening a file, in bytes read
_LARGEST_GROUP = 4  # in shards; a Parquet file with a larger row group is read as a stream


@dataclass(frozen=True)
class Layout:
    kind: str  # text and jsonl are cut by bytes, row_groups by Parquet's groups, and a stream is read once
    group_sizes: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Shard:
    kind: str  # as in Layout, or a pack of whole files
    files: tuple[SourceFile, ...]
    span: tuple[int, int] = (0, 0)  # bytes or row groups; for a stream, the size of the pieces to cut it into
    record_limit: int = 0  # the corpus.max_record_size that it is read under

    def __repr__(self) -> str:
        return f"a shard of {self.files[0].name}"

    @property
    def name(self) -> str:
        return digest(self.describe())

    @property
    def pieces(self) -> int:
        """About how many shards a stream will be cut into."""
        if self.kind != "stream":
            return 1
        return math.ceil(text_bytes(self.files[0]) / self.span[1])

    def describe(self) -> Json:
        files = [file.identity for file in self.files]
        return {"kind": self.kind, "files": files, "span": self.span, "record_limit": self.record_limit}


def text_bytes(file: SourceFile) -> int:
    """About how much text a file holds."""
    is_packed = COMPRESSED_SUFFIX.search(file.name) or file.name.lower().endswith(".parquet")
    return int(file.size * EXPANSION) if is_packed else file.size


def surviving(described: Iterable[Json], files: Sequence[SourceFile]) -> list[Shard]:
    """The shards of an earlier plan whose files are all still there, unchanged."""
    current = {tuple(file.identity): file for file in files}
    return [
        Shard(
            shard["kind"],
            tuple(current[tuple(file)] for file in shard["files"]),
            tuple(shard["span"]),
            shard["record_limit"],
        )
        for shard in described
        if all(tuple(file) in current for file in shard["files"])
    ]


def cut_into_shards(files: Sequence[SourceFile], size: int, layout_of: Callable[[SourceFile], Layout]) -> list[Shard]:
    """Shards of about `size` bytes of text. Those of one file follow each other in order."""
    small = [file for file in files if text_bytes(file) <= size]
    costs = np.array([text_bytes(file) + _FILE_COST for file in small], np.int64)
    packs = [Shard("pack", tuple(small[start:stop])) for start, stop in spans(balanced_edges(costs, size))]
    large = (file for file in files if text_bytes(file) > size)
    return [*(shard for file in large for shard in _cut_file(file, layout_of(file), size)), *packs]


def _cut_file(file: SourceFile, layout: Layout, size: int) -> Iterator[Shard]:
    if layout.kind in ("text", "jsonl"):
        shards = math.ceil(file.size / size)
        step = math.ceil(file.size / shards)
        yield from (Shard(layout.kind, (file,), (start, start + step)) for start in range(0, file.size, step))
    elif layout.group_sizes and max(layout.group_sizes) <= _LARGEST_GROUP * size:
        edges = balanced_edges(np.array(layout.group_sizes), size)
        yield from (Shard(layout.kind, (file,), span) for span in spans(edges))
    else:
        yield Shard("stream", (file,), (0, size))
