"""With `vocab.words`, each partial matrix is named by the tokens that it counts, so that a later run can reuse it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tallyvec.schema.parts import Part
from tallyvec.store.arrays.blocks import Edges, balanced_edges, spans
from tallyvec.store.documents import digest


def edges_by_shard(parts: Sequence[Part], most_tokens: int) -> Edges:
    """Cut the parts between shards, and within a shard that is too large. No cut depends on another shard."""
    edges = [0]
    for _, shard in itertools.groupby(parts, lambda part: part.path.rpartition("-")[0]):
        first = edges[-1]
        lengths = np.array([part.length for part in shard], np.int64)
        edges += (first + edge for edge in balanced_edges(lengths, most_tokens)[1:])
    return tuple(edges)


def partial_names(parts: Sequence[Part], edges: Edges) -> Iterator[str]:
    """Name each range of parts by its tokens, and by those before and after it that its windows may reach."""
    before = list(_reachable(parts, backwards=True))
    after = list(_reachable(reversed(parts), backwards=False))[::-1]
    copies = Counter[str]()  # two files may have the same text
    for start, stop in spans(edges):
        own = parts[start:stop]
        name = digest(
            before[start] if own[0].starts_open else "",
            [part.digest or part.path for part in own],
            after[stop - 1] if own[-1].ends_open else "",
        )
        yield f"tokens-{name}-{copies[name]}"
        copies[name] += 1


def _reachable(parts: Iterable[Part], backwards: bool) -> Iterator[str]:
    """Yield for each part a hash of the parts that were passed since the last document boundary, or "" if none was."""
    passed = ""
    for part in parts:
        yield passed
        is_open = part.ends_open if backwards else part.starts_open
        has_boundary = part.tokens < part.length
        passed = digest("" if has_boundary else passed, part.digest or part.path) if is_open else ""
