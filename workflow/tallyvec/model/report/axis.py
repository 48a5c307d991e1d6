"""With an axis, the page has words' scores and intervals in every slice, or in the named groups."""

import itertools
from collections.abc import Iterable, Sequence

from tallyvec.errors import ConfigError
from tallyvec.model.axes import projection
from tallyvec.model.axes.axis import Axis
from tallyvec.model.axes.poles import Poles, WordSet, opposed
from tallyvec.model.report.lexicon import PageWords
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.results import Projection, SliceProjection
from tallyvec.store.documents import Json

MOST_SCORES = 7000  # words times sides; each takes a jackknife

AxisArgument = Axis | Sequence[WordSet]


def poles_of(run: StoredRun, axis: AxisArgument) -> Poles:
    """Return the words at an axis's ends, or raise an error if no slice could have a vector for one."""
    ends = (axis.positive, axis.negative) if isinstance(axis, Axis) else axis
    if isinstance(ends, str) or len(ends) != 2:
        raise ConfigError(f'An axis is two sets of words, such as (["she", "her"], ["he", "his"]) (got {axis!r}).')
    poles = Poles(*opposed(run, *ends))
    for word in itertools.chain(*poles):
        run.vocabulary.index(word)  # a slice has no vectors from subwords
    return poles


def axis_data(
    run: StoredRun,
    poles: Poles,
    groups: Sequence[StoredSide],
    named: Sequence[int],
    others: Iterable[int],
    page_words: PageWords,
) -> Json:
    """Score the `named` rows, and as many `others` as the limit allows, in some groups or else in all the slices."""
    sides = len(groups) or len(run.slices.names)
    rows = list(dict.fromkeys([*named, *others]))[: max(len(named), MOST_SCORES // sides)]
    words = [run.vocabulary[row] for row in rows]
    found: Sequence[Projection | SliceProjection]
    if groups:
        found = [each for group in groups for each in projection.project(group, poles, words, None)]
    else:
        found = projection.trend(run, poles, words, None)
    figures = [[None if x is None else round(x, 3) for x in (each.score, each.low, each.high)] for each in found]
    return {
        **poles._asdict(),
        "named": list(map(page_words.place, named)),
        "scores": {page_words.place(row): figures[at :: len(rows)] for at, row in enumerate(rows)},
    }
