"""A part is rewritten without its duplicates' tokens. Their boundaries and passages stay, and are empty."""

from dataclasses import dataclass, replace

import numpy as np

from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.schema.parts import Part
from tallyvec.stages.duplicates.finding import SEGMENT, HashedPart
from tallyvec.stages.tokenize.origins import read_origins, write_origins
from tallyvec.stages.tokenize.parts import begin_part, read_part, write_part
from tallyvec.store.arrays.tables import Table, TableReader
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class DropDuplicates:
    path: str
    part: Part
    first_segment: int
    hashed: HashedPart
    repeats: Table  # the segments that repeat a document of another part
    repeats_in: str  # the group that contains that table

    def run(self, context: Context) -> Part:
        store = context.store
        words, ids = read_part(store, self.part)
        stays = self._staying(store, ids)
        if not stays.any():  # an empty part would let a document run on through it
            ids[0], stays[0] = 0, True
        bundle = begin_part(store, self.path)
        part = write_part(bundle, words, ids[stays])
        del words, ids
        origins = read_origins(store, self.part)
        stops = np.cumsum(np.append(False, stays), dtype=np.int32)[origins.stops].astype(np.int64)
        part = write_origins(bundle, part, replace(origins, stops=stops))
        bundle.close()
        return part

    def _staying(self, store: Store, ids: Array) -> Array:
        """Tell for each id whether it is a boundary, or a token of a document that is kept."""
        first, count = self.first_segment, self.part.documents
        is_kept = np.zeros(count, np.bool_)
        is_kept[self.hashed.distinct.read(store)[:, SEGMENT] - first] = True
        is_kept[[each.segment - first for each in self.hashed.open_segments]] = True
        for segments, _ in TableReader(store, self.repeats_in, self.repeats).between(first, first + count):
            is_kept[segments - first] = False

        stays = ids == 0
        edges = np.flatnonzero(np.diff(stays, prepend=True, append=True))  # each segment's start and stop
        stays[~stays] = np.repeat(is_kept, edges[1::2] - edges[::2])
        return stays
