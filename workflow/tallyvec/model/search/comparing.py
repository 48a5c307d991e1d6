"""Two runs are compared by their words' nearest neighbours, which need neither an alignment nor equal dimensions."""

import numpy as np

from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.search.cosine import with_lengths
from tallyvec.model.search.ranking import Ranking
from tallyvec.model.stored.run import StoredRun
from tallyvec.results import NeighborChange
from tallyvec.stages.vectors.shared_words import StoredVectors, shared_rows

_QUERIES_AT_ONCE = 256
_LISTED_NEIGHBORS = 5


def compare(a: StoredRun, b: StoredRun, topn: int | None, neighbors: int, restrict_vocab: int) -> list[NeighborChange]:
    check_whole(1, topn=topn, neighbors=neighbors, restrict_vocab=restrict_vocab)
    stored_a, stored_b = _stored_vectors(a), _stored_vectors(b)
    rows_a, rows_b = shared_rows(stored_a, stored_b, restrict_vocab)
    units_a, units_b = stored_a.units(rows_a), stored_b.units(rows_b)
    usable = np.flatnonzero(units_a.any(axis=1) & units_b.any(axis=1))
    if len(usable) < 3:
        raise InputError(
            f"The runs in {a.location} and {b.location} have too few shared words with vectors ({len(usable)}) to "
            "compare neighbours. Give runs in the same language and with the same tokenizer, or raise restrict_vocab."
        )
    neighbors = min(neighbors, (len(usable) - 1) // 2)  # with more, any two lists would have to overlap
    near_a, near_b = _nearest(units_a[usable], neighbors), _nearest(units_b[usable], neighbors)
    rows_a, rows_b = rows_a[usable], rows_b[usable]
    both = np.sort(np.hstack([near_a, near_b]))
    kept = np.count_nonzero(both[:, 1:] == both[:, :-1], axis=1)

    def only_in(own: Array, other: Array) -> tuple[str, ...]:
        return tuple(a.vocabulary[row] for row in rows_a[own[~np.isin(own, other)][:_LISTED_NEIGHBORS]])

    return [
        NeighborChange(
            a.vocabulary[rows_a[at]],
            int(kept[at]) / neighbors,
            int(a.vocabulary.counts[rows_a[at]]),
            int(b.vocabulary.counts[rows_b[at]]),
            only_in(near_a[at], near_b[at]),
            only_in(near_b[at], near_a[at]),
        )
        for at in np.argsort(kept, kind="stable")[:topn]
    ]


def _stored_vectors(run: StoredRun) -> StoredVectors:
    vectors = run.path("vectors", "vectors")  # first, as it explains a run that ends too early
    return StoredVectors(run.store, run.vocab_files.folder.data, vectors)


def _nearest(units: Array, count: int) -> Array:
    """Return the numbers of each row's nearest other rows, the nearest first."""
    [block] = with_lengths([(0, units)])
    nearest = []
    for start in range(0, len(units), _QUERIES_AT_ONCE):
        queries = units[start : start + _QUERIES_AT_ONCE]
        ranking = Ranking(np.arange(start, start + len(queries))[:, None], count, units.dtype)
        ranking.add_cosines(block, queries)
        nearest.append(ranking.result()[0])
    return np.vstack(nearest)
