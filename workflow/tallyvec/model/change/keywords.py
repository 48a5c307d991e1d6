"""Keywords are the words that are typical of one slice or group against another (Rayson and Garside 2000).

The log-likelihood takes every token for independent evidence, so it only ranks them. `p` is from shuffling units.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.change.rate_test import RateTest
from tallyvec.model.change.sides import check_separate, check_units, shuffling_order
from tallyvec.model.change.tallies import tallies
from tallyvec.model.change.units import unit_field, unit_tokens, units_of
from tallyvec.model.groups.sides import SideArgument, rest_of, side_of
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.results import Keyword

_FOR_NO_OCCURRENCE = 0.5  # stands in for a count of 0 in the log ratio, which would otherwise be infinite


def tested_keywords(
    run: StoredRun,
    a: SideArgument,
    b: SideArgument | None,
    topn: int | None,
    unit: str | None,
    shuffles: int,
    seed: int,
) -> list[Keyword]:
    """Return the keywords of `a` against `b` or all other documents, with documents and p where the run has those."""
    check_whole(1, topn=topn)
    check_whole(0, shuffles=shuffles, seed=seed)
    first, second = side_of(run, a), None if b is None else side_of(run, b)
    if second is not None:
        check_separate(first, second)
    rows, found = _ranked(first, second, topn)
    if unit is None and not (run.has_documents and "vectors" in run.stages):
        return found
    field, sides = unit_field(run, unit), (first, rest_of(first) if second is None else second)
    p = _p_values(run, sides, np.sort(rows), field, shuffles, seed) if shuffles else {}
    in_a, in_b = (side.document_counts for side in sides)
    return [
        keyword._replace(documents_a=int(in_a[row]), documents_b=int(in_b[row]), p=p.get(row))
        for row, keyword in zip(rows.tolist(), found, strict=True)
    ]


def keywords(a: StoredSide, b: StoredSide, topn: int | None) -> list[Keyword]:
    """Return the words with a higher rate in `a` than in `b`, ranked by log-likelihood, from their counts alone."""
    return _ranked(a, b, topn)[1]


def _ranked(a: StoredSide, b: StoredSide | None, topn: int | None) -> tuple[Array, list[Keyword]]:
    """Return the keywords' rows in the vocabulary, and the keywords. Without `b`, they are against the rest."""
    for side in (a, b):
        if side is not None and not side.tokens:
            raise ConfigError(
                f"The {side.kind} {side.name!r} holds no text, so no word has a rate there. Name another."
            )
    counts_a, tokens_a = a.vocabulary.counts, a.tokens
    if b is None:  # by subtraction, which a model without its documents can do too
        counts_b, tokens_b = a.whole.vocabulary.counts - counts_a, a.vocab_files.facts.corpus.tokens - tokens_a
    else:
        counts_b, tokens_b = b.vocabulary.counts, b.tokens
    if not tokens_b:
        raise ConfigError(f"The {a.kind} {a.name!r} holds the whole corpus, so there is no rest to compare it with.")
    rows = np.flatnonzero(counts_a / tokens_a > counts_b / tokens_b)
    in_a, in_b = counts_a[rows], counts_b[rows]
    rate = (in_a + in_b) / (tokens_a + tokens_b)
    terms = in_a * np.log(in_a / (rate * tokens_a)) + in_b * np.log(np.maximum(in_b, 1) / (rate * tokens_b))
    scores = (2 * terms).clip(min=0)  # nearly equal rates may round below 0
    ratios = np.log2((in_a / tokens_a) / (np.maximum(in_b, _FOR_NO_OCCURRENCE) / tokens_b))
    best = np.argsort(-scores, kind="stable")[:topn]
    return rows[best], [
        Keyword(a.vocabulary[rows[at]], float(scores[at]), int(in_a[at]), int(in_b[at]), float(ratios[at]))
        for at in best
    ]


def _p_values(
    run: StoredRun, sides: Sequence[StoredSide], words: Array, field: str | None, shuffles: int, seed: int
) -> dict[int, float]:
    """Return the p of each of some sorted words, or of none if a side is a single document."""
    sides = sorted(sides, key=shuffling_order)
    sets = [side.members for side in sides]
    units = [units_of(run, members, field) for members in sets]
    for side, own in zip(sides, units, strict=True):
        check_units(side, own, field)
    if min(side.documents for side in sides) == 1:
        return {}
    first, second = (unit_tokens(run, members, own) for members, own in zip(sets, units, strict=True))
    test = RateTest(first, second, shuffles, seed)
    documents = np.column_stack([side.document_counts[words] for side in sides])
    counted = (
        np.hstack([(tally.occurrences, tally.new_shares()) for tally in both])
        for both in tallies(StoredUsages(run), words, sets, units, documents)
    )
    p: list[float] = []
    with tuned():
        while batch := list(itertools.islice(counted, test.words_at_once)):
            p += test.p_values(*np.stack(batch, axis=1)).tolist()
    return dict(zip(words.tolist(), p, strict=True))
