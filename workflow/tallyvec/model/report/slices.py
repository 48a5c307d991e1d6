"""What the page says of a run's slices. Pairs grow with the square of their number, so each part has a limit."""

import heapq
import itertools
from collections.abc import Sequence

import numpy as np

from tallyvec.corpus.slicing.dates import positions_of
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.change.changes import FEWEST_DOCUMENTS, TooLittleTextError, default_min_documents, find_changes
from tallyvec.model.change.intervals import FEWEST_UNITS
from tallyvec.model.change.keywords import keywords
from tallyvec.model.progress import Show
from tallyvec.model.report.lexicon import Lexicon
from tallyvec.model.run_view import RunView
from tallyvec.model.search.cosine import best_rows, is_noise
from tallyvec.model.slice_view import SliceView
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.run import NO_DOCUMENTS
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.store.documents import Json

MOST_COMPARED = 24  # slices
ROWS = 10  # of a table of changes or keywords
NEIGHBORS = 6
MOST_RATES = 500_000  # words times slices
MOST_USAGES = 4_000_000  # shuffled for all the pairs together
FEWEST_PAIRS = 3  # are tested for changes whatever they cost
_MOST_COUNTS = 10_000_000  # words times the compared slices, which are held in memory
_USAGES_A_PAIR = 30_000  # are charged for starting on a pair
_USAGES_A_WORD = 50  # are charged for shuffling a word, which in small slices is most of the work
_SMALL_SHARE = 0.01  # of the largest slice's tokens; the pairs of a smaller slice come last
_DECIMALS = 3

Pair = tuple[int, int]


def named_slices(view: RunView, names: Sequence[str | float]) -> list[int]:
    numbers = sorted({view.stored.slice_number(name) for name in names})
    if len(numbers) == 1 or len(numbers) > MOST_COMPARED:
        raise ConfigError(f"A report compares 2 to {MOST_COMPARED} slices (got {len(numbers)}). Name so many, or none.")
    for number in numbers:
        SliceView(view, number).vectors  # noqa: B018 - a run that stopped short of them is refused
        if not view.stored.slices.tokens[number]:
            raise ConfigError(f"The slice {view.stored.slices.names[number]!r} holds no text. Name another.")
    return numbers


def slices_data(view: RunView, named: list[int], map_rows: Array, lexicon: Lexicon, show: Show) -> Json:
    facts = view.stored.slices
    sides = {number: SliceView(view, number) for number in named or _chosen_slices(view)}
    least = _SMALL_SHARE * max(facts.tokens)
    large = [each for each in sides if facts.documents[each] >= FEWEST_DOCUMENTS and facts.tokens[each] >= least]
    pairs = list(dict.fromkeys([*_by_interest(large), *_by_interest(list(sides))]))
    if view.stored.has_documents:
        changes = _changes(view, pairs if named else _affordable(view, pairs), lexicon, show)
    else:
        changes = {pair: {"refusal": NO_DOCUMENTS} for pair in pairs}
    typical = {(a, b): _keywords(sides[a], sides[b], lexicon) for a, b in itertools.permutations(sides, 2)}

    tables = [*typical.values(), *(found.get("rows", []) for found in changes.values())]
    detailed = np.unique([*lexicon.places(map_rows), *(row[0] for table in tables for row in table)])
    return {
        "names": facts.names,
        "tokens": facts.tokens,
        "documents": facts.documents,
        "has_documents": view.stored.has_documents,
        "fewest_units": FEWEST_UNITS,
        "are_ordered": _are_ordered(view),
        "compared": list(sides),
        "first_pair": pairs[0] if pairs else [],
        "changes": {f"{a},{b}": found for (a, b), found in changes.items()},
        "keywords": {f"{a},{b}": rows for (a, b), rows in typical.items()},
        "neighbors": _neighbor_table(sides, detailed, lexicon, show),
        "counts": _count_table(view, detailed, lexicon, show),
    }


def _are_ordered(view: RunView) -> bool:
    """Bins, years and dates are. The order of other names is only the alphabet's."""
    return positions_of(view.stored.slices.names) is not None


def _chosen_slices(view: RunView) -> list[int]:
    """All that hold text, or of too many the largest. Those that have an order must still span the whole."""
    facts = view.stored.slices
    filled = np.flatnonzero(facts.tokens)
    most = min(MOST_COMPARED, len(filled), max(2, _MOST_COUNTS // len(view.vocabulary)))

    def worth(number: int) -> tuple[bool, int]:
        return facts.documents[number] >= FEWEST_DOCUMENTS, facts.tokens[number]

    if most and _are_ordered(view):
        return [max(stretch.tolist(), key=worth) for stretch in np.array_split(filled, most)]
    return sorted(heapq.nlargest(most, filled.tolist(), key=worth))


def _by_interest(numbers: list[int]) -> list[Pair]:
    """The first with the last, then neighbours, then ever more distant ones."""
    widest = len(numbers) - 1
    gaps = [widest, *range(1, widest)] if widest > 0 else []
    return [pair for gap in gaps for pair in zip(numbers, numbers[gap:], strict=False)]


def _affordable(view: RunView, pairs: list[Pair]) -> list[Pair]:
    """By the work, not the clock, so that the page is the same on every machine."""
    usages = StoredUsages(view.stored)
    documents = {number: usages.document_counts(number) for number in set(itertools.chain(*pairs))}
    costs = {}
    for a, b in pairs:
        is_tested = np.minimum(documents[a], documents[b]) >= default_min_documents(view.stored, (a, b))
        if is_tested.any():
            costs[a, b] = _USAGES_A_PAIR + (_USAGES_A_WORD + documents[a][is_tested] + documents[b][is_tested]).sum()
    within = sum(spent <= MOST_USAGES for spent in itertools.accumulate(costs.values()))
    too_dear = set(list(costs)[max(FEWEST_PAIRS, within) :])
    return [pair for pair in pairs if pair not in too_dear]


def _changes(view: RunView, pairs: list[Pair], lexicon: Lexicon, show: Show) -> dict[Pair, Json]:
    names = view.stored.slices.names
    by_pair: dict[Pair, Json] = {}

    def progress(share: float) -> None:
        show("testing for changes", (len(by_pair) + share) / len(pairs))

    for a, b in pairs:
        progress(0)
        try:
            found = find_changes(view, names[a], names[b], progress=progress)
        except TooLittleTextError as error:
            by_pair[a, b] = {"refusal": str(error)}
            continue
        figures = found.figures[:ROWS].round(_DECIMALS).tolist()
        rows = [(lexicon.place(row), excess, q) for row, (excess, _, _, q) in zip(found.words, figures, strict=False)]
        by_pair[a, b] = {"rows": rows, "tested": len(found.words)}
    return by_pair


def _keywords(a: SliceView, b: SliceView, lexicon: Lexicon) -> list[tuple[int, float]]:
    found = keywords(a, b, ROWS)
    return [(lexicon.place(a.vocabulary.index(each.word)), round(each.score, 1)) for each in found]


def _count_table(view: RunView, detailed: Array, lexicon: Lexicon, show: Show) -> Json:
    slices = len(view.stored.slices.names)
    words = np.union1d(np.arange(min(lexicon.listed, MOST_RATES // slices)), detailed)
    rows = lexicon.rows[words]
    counts = []
    for number in range(slices):
        show("counting words in slices", number / slices)
        counts.append(SliceView(view, number).vocabulary.counts[rows].tolist())
    return {"words": words.tolist(), "by_slice": counts}


def _neighbor_table(sides: dict[int, SliceView], words: Array, lexicon: Lexicon, show: Show) -> Json:
    rows = lexicon.rows[words]
    neighbors = {}
    for done, (number, side) in enumerate(sides.items()):
        show("finding neighbours in slices", done / len(sides))
        neighbors[number] = [lexicon.places(near) for near in _neighbors(side, rows)]
    return {"words": words.tolist(), "by_slice": neighbors}


def _neighbors(side: SliceView, rows: Array) -> list[Array]:
    """For each word, its nearest in the slice. One that is too rare there has none."""
    vectors = side.vectors
    frequent = np.flatnonzero(side.is_frequent)
    units = unit_rows(vectors[rows])
    asked = np.flatnonzero(units.any(axis=1) & side.is_frequent[rows])
    neighbors = [rows[:0]] * len(rows)
    if len(asked):
        among = DenseView((len(frequent), vectors.shape[1]), vectors.block_rows, lambda a, b: vectors[frequent[a:b]])
        own = np.searchsorted(frequent, rows[asked])[:, None]
        found = best_rows(among.blocks(), units[asked], lambda cosines: cosines, own, NEIGHBORS)
        for at, best, cosines in zip(asked, *found, strict=True):
            neighbors[at] = frequent[best[(cosines > -np.inf) & ~is_noise(cosines)]]
    return neighbors
