"""The slices' documents are numbered by slice, by file name and by place in the file, whatever the shards.

A *group* is a part's documents of one file and one slice. The tasks count the documents of each group, and the driver
numbers the groups. A *segment* is a part's ids between two document boundaries, or between one and an end of the part.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.schema.parts import Part
from tallyvec.stages.slices.membership import NO_SLICE, Membership
from tallyvec.stages.tokenize.origins import PassageSource, read_origins
from tallyvec.stages.tokenize.parts import read_part
from tallyvec.store.arrays.dense import load, load_all, save
from tallyvec.store.arrays.tables import Records
from tallyvec.store.folder import Store

NO_DOCUMENT = -1
_DOCUMENTS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class NumberedPart:
    path: str  # of the arrays that `IndexDocuments` wrote for it
    firsts: Array  # for each group, the number of the first document that starts in it

    def documents(self, store: Store) -> Array:
        """Return the number of each segment's document, or NO_DOCUMENT."""
        numbers = np.append(self.firsts, NO_DOCUMENT)[load(store, f"{self.path}/group")]
        numbers += load(store, f"{self.path}/rank")
        return numbers


@dataclass(frozen=True)
class DocumentLengths:
    """This source yields each document's length and a hash of its file's name, in a record from each of its parts."""

    parts: Sequence[NumberedPart]

    def records(self, context: Context) -> Iterator[Records]:
        for part in self.parts:
            documents = part.documents(context.store)
            tokens, checksums = (load(context.store, f"{part.path}/{name}") for name in ("tokens", "checksums"))
            for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
                own = start + np.flatnonzero(documents[start : start + _DOCUMENTS_AT_ONCE] != NO_DOCUMENT)
                yield documents[own], np.column_stack([tokens[own], checksums[own]])


def numbered_parts(work: Work, parts: Sequence[Part], membership: Membership) -> list[NumberedPart]:
    """Index the parts' documents in tasks, and give each group the number of its first document."""
    tasks = [
        IndexDocuments(f"{work.scratch}/census/part-{at}", part, at > 0 and parts[at - 1].ends_open, membership)
        for at, part in enumerate(parts)
    ]
    files = work.run(tasks)
    place_of = {name: place for place, name in enumerate(sorted({name for names in files for name in names}))}
    groups = [each.reshape(-1, 3) for each in load_all(work.store, (f"{task.path}/groups" for task in tasks))]
    for names, own in zip(files, groups, strict=True):
        own[:, 0] = np.array([place_of[name] for name in names], np.int64)[own[:, 0]]
    file, number, documents = np.concatenate(groups).T
    order = np.lexsort((file, number))  # stable, and a file's parts are in order
    firsts = np.empty(len(order), np.int64)
    firsts[order] = offsets(documents[order])[:-1]
    by_part = np.split(firsts, np.cumsum([len(own) for own in groups])[:-1])
    return [NumberedPart(task.path, own) for task, own in zip(tasks, by_part, strict=True)]


@dataclass(frozen=True)
class IndexDocuments:
    """This task stores each group's file, slice and size, and each segment's length, checksum, group and rank."""

    path: str
    part: Part
    continues: bool  # a document runs on from the part before
    membership: Membership

    def run(self, context: Context) -> list[str]:
        """Store the arrays, and return the names of the part's files."""
        store = context.store
        is_boundary = np.pad(read_part(store, self.part)[1] == 0, 1, constant_values=True)
        boundaries = np.flatnonzero(is_boundary).astype(np.int32)
        del is_boundary
        tokens = np.diff(boundaries) - 1
        save(store, f"{self.path}/tokens", tokens)
        filled = np.flatnonzero(tokens).astype(np.int32)
        checksums = np.zeros(len(tokens), np.int32)
        # Because of the padding, a boundary's index is the position of the token after it.
        files, checksums[filled], is_sliced, group_keys = self._look_up(store, boundaries[filled])
        if self.continues:  # a document's records are summed, so only its first may have the checksum
            checksums[0] = 0
        save(store, f"{self.path}/checksums", checksums)
        del checksums
        sliced = filled[is_sliced]
        order = np.argsort(group_keys, kind="stable")
        sliced = sliced[order]
        group_keys, starts, sizes = np.unique(group_keys[order], return_index=True, return_counts=True)

        group = np.full(len(tokens), len(group_keys), np.int32)
        group[sliced] = np.repeat(np.arange(len(group_keys), dtype=np.int32), sizes)
        rank = np.zeros(len(tokens), np.int32)
        rank[sliced] = np.arange(len(sliced), dtype=np.int32) - np.repeat(starts.astype(np.int32), sizes)
        if self.continues and group[0] < len(group_keys):  # that document comes just before the group's first
            rank[group == group[0]] -= 1
            sizes[group[0]] -= 1
        save(store, f"{self.path}/group", group)
        save(store, f"{self.path}/rank", rank)
        groups = np.column_stack([*np.divmod(group_keys, len(self.membership.names)), sizes])
        save(store, f"{self.path}/groups", groups.ravel())
        return files

    def _look_up(self, store: Store, positions: Array) -> tuple[list[str], Array, Array, Array]:
        """Look up the tokens at some positions.

        Return the files' names, each token's file's checksum, which tokens are in a slice, and `file * slices + slice`
        for those.
        """
        origins = read_origins(store, self.part)
        passages = np.searchsorted(origins.stops, positions, "right")
        slices = self.membership.of_passages(origins)[passages]
        is_sliced = slices != NO_SLICE
        place_of = {name: place for place, name in enumerate(dict.fromkeys(each.file for each in origins.sources))}
        files = np.array([place_of[source.file] for source in origins.sources], np.int64)
        group_keys = (files * len(self.membership.names))[origins.source[passages[is_sliced]]]
        group_keys += slices[is_sliced]
        checksums = np.array([_checksum(source) for source in origins.sources], np.int32)
        return list(place_of), checksums[origins.source[passages]], is_sliced, group_keys


def _checksum(source: PassageSource) -> int:
    """Hash the name of a file or of an archive's member. It only has to differ from that of the file before."""
    return zlib.crc32(ascii((source.file, source.name)).encode()) >> 1
