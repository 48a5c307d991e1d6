"""Documents are numbered by their file's name and their place in the file, whatever the shards.

Tasks count each part's documents by file, and the driver adds those counts up. A *segment* is a part's ids between two
document boundaries, or between one and an end of the part. A document is one segment, unless it spans several parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallyvec.engine.task import Context, TaskRunner
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.schema.facts import DocumentFacts
from tallyvec.schema.parts import Part, checked_ids
from tallyvec.sizes import MB
from tallyvec.stages.tokenize.origins import Origins, read_origins
from tallyvec.store.arrays.dense import load_vector, save
from tallyvec.store.documents import digest
from tallyvec.store.folder import Store

NO_DOCUMENT = -1
_FIXED_MEMORY = 45 * MB
_DOCUMENT_BYTES = 70
_PARTS_PER_TASK = 8


class Segments(NamedTuple):
    """These arrays describe the segments of a part that have tokens."""

    origins: Origins
    total: int  # with the empty ones
    indices: Array  # among all the segments
    tokens: Array
    passages: Array  # of their first tokens
    continues: bool  # the first belongs to a document that began in an earlier part

    @staticmethod
    def read(store: Store, part: Part, follows_open_part: bool) -> "Segments":
        stored = part.open(store, "ids")[0].expecting("int32", (part.length,))
        is_boundary = np.pad(
            checked_ids(stored, stored.read(store), part.word_starts[-1] + 1) == 0, 1, constant_values=True
        )
        # Because of the padding, a boundary's index is the position of the token after it.
        starts = np.flatnonzero(is_boundary).astype(np.int32)
        del is_boundary
        tokens = np.diff(starts) - 1
        filled = np.flatnonzero(tokens).astype(np.int32)
        origins = read_origins(store, part)
        passages = np.searchsorted(origins.stops, starts[filled], "right").astype(np.int32)
        return Segments(origins, len(tokens), filled, tokens[filled], passages, follows_open_part and bool(tokens[0]))

    def files(self) -> tuple[list[str], Array]:
        """Return the names of the part's files, and each segment's index in them."""
        sources = self.origins.sources
        index_of = {name: index for index, name in enumerate(dict.fromkeys(source.file for source in sources))}
        by_source = np.array([index_of[source.file] for source in sources], np.int32)
        return list(index_of), by_source[self.origins.source[self.passages]]


@dataclass(frozen=True)
class NumberedPart:
    part: Part
    follows_open_part: bool
    firsts: Array  # for each of its files, the number of the first document that starts in this part

    def read(self, store: Store) -> tuple[Segments, Array]:
        """Return the segments that have tokens, and the number of each one's document."""
        segments = Segments.read(store, self.part, self.follows_open_part)
        files = segments.files()[1]
        sizes = np.bincount(files, minlength=len(self.firsts))
        shifts = self.firsts - offsets(sizes)[:-1]
        if segments.continues:  # that document comes just before the file's first in this part
            shifts[files[0]] -= 1
        numbers = np.empty(len(files), np.int64)
        numbers[np.argsort(files, kind="stable")] = np.arange(len(files))
        numbers += shifts[files]
        return segments, numbers

    def documents(self, store: Store) -> Array:
        """Return the number of every segment's document, or NO_DOCUMENT for an empty segment."""
        segments, numbers = self.read(store)
        documents = np.full(segments.total, NO_DOCUMENT)
        documents[segments.indices] = numbers
        return documents


def numbering_memory(parts: Sequence[Part]) -> int:
    """Return the bytes that a task needs to number the documents of any one of these parts."""
    return _FIXED_MEMORY + _DOCUMENT_BYTES * max((part.documents for part in parts), default=0)


def numbered_parts(work: TaskRunner, parts: Sequence[Part]) -> list[NumberedPart]:
    """Count the parts' documents in tasks, and find the number at which each file starts in each part."""
    listed = _with_openings(parts)
    tasks = [
        CountDocuments(f"{work.scratch}/numbering/parts-{at}", listed[at : at + _PARTS_PER_TASK])
        for at in range(0, len(parts), _PARTS_PER_TASK)
    ]
    counted = [files for outcome in work.run(tasks) for files in outcome]
    names = [name for files in counted for name in files.names]
    sizes = np.array([size for files in counted for size in files.documents], np.int64)
    order = sorted(range(len(names)), key=names.__getitem__)  # stable, and a file's parts are in order
    firsts = np.empty(len(order), np.int64)
    firsts[order] = offsets(sizes[order])[:-1]
    return _numbered(parts, firsts, np.array([len(files.names) for files in counted]))


def store_numbering(store: Store, data: str, parts: Sequence[NumberedPart]) -> None:
    save(store, f"{data}/numbering/files", np.array([len(part.firsts) for part in parts], np.int64))
    save(store, f"{data}/numbering/firsts", np.concatenate([part.firsts for part in parts]))


def stored_numbering(store: Store, data: str, facts: DocumentFacts, parts: Sequence[Part]) -> list[NumberedPart] | None:
    """Read what `store_numbering` wrote, unless the tokens have since been made again and cut into other parts."""
    if facts.parts != parts_digest(parts):
        return None
    files = load_vector(store, f"{data}/numbering/files", "int64", len(parts))
    return _numbered(parts, load_vector(store, f"{data}/numbering/firsts", "int64", int(files.sum())), files)


def parts_digest(parts: Sequence[Part]) -> str:
    return digest([(part.layout or part.path, part.length, part.documents) for part in parts])


def _with_openings(parts: Sequence[Part]) -> list[tuple[Part, bool]]:
    return list(zip(parts, [False, *(part.ends_open for part in parts)], strict=False))


def _numbered(parts: Sequence[Part], firsts: Array, files: Array) -> list[NumberedPart]:
    by_part = np.split(firsts, np.cumsum(files)[:-1])
    return [NumberedPart(*each, own) for each, own in zip(_with_openings(parts), by_part, strict=True)]


@dataclass(frozen=True)
class PartFiles:
    names: list[str]
    documents: list[int]  # those that start in this part


@dataclass(frozen=True)
class CountDocuments:
    path: str
    parts: Sequence[tuple[Part, bool]]  # each with whether the part before it ends within a document

    def run(self, context: Context) -> list[PartFiles]:
        return [self._count(Segments.read(context.store, *each)) for each in self.parts]

    @staticmethod
    def _count(segments: Segments) -> PartFiles:
        names, files = segments.files()
        return PartFiles(names, np.bincount(files[int(segments.continues) :], minlength=len(names)).tolist())
