"""The page's tables compare slices or groups. Pairs grow with the square of their number, so each has a limit."""

import heapq
import itertools
import re
from collections.abc import Sequence

import numpy as np

from tallyvec.corpus.fields.dates import positions_of
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array, unit_rows
from tallyvec.model.change.changes import FEWEST_DOCUMENTS, MIN_DOCUMENTS
from tallyvec.model.change.intervals import FEWEST_UNITS
from tallyvec.model.change.keywords import keywords
from tallyvec.model.change.reader import UsageReader
from tallyvec.model.change.sides import check_separate
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.progress import ShowProgress
from tallyvec.model.report.changes import HIGHEST_Q, ROWS, Pair, changes_by_pair
from tallyvec.model.report.lexicon import PageWords
from tallyvec.model.report.ranges import range_of
from tallyvec.model.search.cosine import is_noise
from tallyvec.model.search.ranking import best_rows
from tallyvec.model.stored.run import NO_DOCUMENTS, StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.store.documents import Json

MOST_COMPARED = 24  # slices
NEIGHBORS = 6
MOST_RATES = 500_000  # words times slices
_MOST_COUNTS = 10_000_000  # words times the compared slices, which are held in memory
_SMALL_SHARE = 0.01  # of the largest slice's tokens; the pairs of a smaller slice come last


def named_sides(run: StoredRun, names: Sequence[SideArgument]) -> list[StoredSide]:
    """Return the slices and groups that the user named, or raise an error if they cannot be compared."""
    found = (side_of(run, name) for name in names)
    # A `Slice` object has its full name, which may be a path, and the page must have this run's redacted one.
    renamed = (StoredSlice(run, side.number) if isinstance(side, StoredSlice) else side for side in found)
    sides = list({side.description: side for side in renamed}.values())
    if len(sides) == 1 or len(sides) > MOST_COMPARED:
        raise ConfigError(f"Name 2 to {MOST_COMPARED} slices for the report to compare, or none (got {len(sides)}).")
    for pair in itertools.combinations(sides, 2):
        check_separate(*pair)
    for side in sides:
        side.vectors  # noqa: B018 - this refuses a run that stopped before its slices' vectors
        if not side.tokens:
            raise ConfigError(f"The slice {side.name!r} holds no text. Name another.")
    return sides


def slices_data(
    run: StoredRun, named: list[StoredSide], map_rows: Array, page_words: PageWords, show: ShowProgress
) -> Json:
    """Return the JSON on the named sides, or on a choice of the slices if none is named.

    The page has words' rates in all the slices, unless a group is named. Then it has them in the named sides.
    """
    numbers = sorted(side.number for side in named if isinstance(side, StoredSlice))
    if has_groups := len(numbers) < len(named):
        listed, numbers = named, list(range(len(named)))
    else:
        listed = [StoredSlice(run, number) for number in range(len(run.slices.names))]
    sides = {number: listed[number] for number in numbers or _chosen_slices(run)}
    least = _SMALL_SHARE * max(side.tokens for side in listed)
    large = [number for number, side in sides.items() if side.documents >= FEWEST_DOCUMENTS and side.tokens >= least]
    pairs = list(dict.fromkeys([*_pairs_by_priority(large), *_pairs_by_priority(list(sides))]))
    if run.has_documents:
        changes = changes_by_pair(UsageReader(run, sides), pairs, bool(named), page_words, show)
    else:
        changes = {pair: {"refusal": NO_DOCUMENTS} for pair in pairs}
    typical = {(a, b): _keywords(sides[a], sides[b], page_words) for a, b in itertools.permutations(sides, 2)}

    tables = [*typical.values(), *(found.get("rows", []) for found in changes.values())]
    words = [*map(page_words.place, map_rows), *(row[0] for table in tables for row in table)]
    for a, b in pairs[:1]:  # a reader starts from these tables, so their words' neighbours must have neighbours too
        first = page_words.rows[[row[0] for row in (*typical[a, b], *typical[b, a], *changes[a, b].get("rows", []))]]
        words += (page_words.place(row) for side in (a, b) for near in _neighbors(sides[side], first) for row in near)
    detailed = np.unique(words)
    counts = _count_table(listed, detailed, page_words, show)
    if run.has_documents:
        rows = page_words.rows[counts["words"]]
        counts["documents"] = {number: _few_documents(side, rows) for number, side in sides.items()}
    settings = run.config()["slices"]
    names = [_spaced(side.name) if side.kind == "group" else side.name for side in listed]
    return {
        "names": names,
        "ranges": [range_of(side, settings) for side in listed],
        "tokens": [side.tokens for side in listed],
        "documents": [side.documents for side in listed],
        "has_groups": has_groups,
        "has_documents": run.has_documents,
        "fewest_units": FEWEST_UNITS,
        "highest_q": HIGHEST_Q,
        "are_ordered": not has_groups and positions_of(run.slices.names) is not None,
        "compared": list(sides),
        "first_pair": pairs[0] if pairs else [],
        "changes": {f"{a},{b}": found for (a, b), found in changes.items()},
        "keywords": {f"{a},{b}": rows for (a, b), rows in typical.items()},
        "neighbors": _neighbor_table(sides, detailed, page_words, show),
        "counts": counts,
    }


def _spaced(group: str) -> str:
    """Put spaces between a group's conditions, so that it wraps. Quoted values stay, since commands use the name."""
    return re.sub(r'("[^"]*")|, ?', lambda found: found[1] or ", ", group)


def _chosen_slices(run: StoredRun) -> list[int]:
    """Return the slices that hold text, or the largest of too many. Years or bins are chosen across their range."""
    facts = run.slices
    filled = np.flatnonzero(facts.tokens)
    most = min(MOST_COMPARED, len(filled), max(2, _MOST_COUNTS // len(run.vocabulary)))

    def worth(number: int) -> tuple[bool, int]:
        return facts.documents[number] >= FEWEST_DOCUMENTS, facts.tokens[number]

    if most and positions_of(facts.names) is not None:
        return [max(group.tolist(), key=worth) for group in np.array_split(filled, most)]
    return sorted(heapq.nlargest(most, filled.tolist(), key=worth))


def _pairs_by_priority(numbers: list[int]) -> list[Pair]:
    """Return all pairs: the first slice with the last, then adjacent slices, then ever more distant ones."""
    widest = len(numbers) - 1
    gaps = [widest, *range(1, widest)] if widest > 0 else []
    return [pair for gap in gaps for pair in zip(numbers, numbers[gap:], strict=False)]


def _keywords(a: StoredSide, b: StoredSide, page_words: PageWords) -> list[tuple[int, float]]:
    return [(page_words.place(a.vocabulary.index(each.word)), round(each.score, 1)) for each in keywords(a, b, ROWS)]


def _count_table(listed: list[StoredSide], detailed: Array, page_words: PageWords, show: ShowProgress) -> Json:
    slices = len(listed)
    words = np.union1d(np.arange(min(page_words.listed, MOST_RATES // slices)), detailed)
    rows = page_words.rows[words]
    counts = []
    for number, side in enumerate(listed):
        show("counting words in slices", number / slices)
        counts.append(side.read_word_counts()[rows].tolist())
    return {"words": words.tolist(), "by_slice": counts}


def _few_documents(side: StoredSide, rows: Array) -> str:
    """Return a hexadecimal digit for each word: its documents, counted up to the number that a test needs."""
    return "".join(map("{:x}".format, np.minimum(side.document_counts[rows], MIN_DOCUMENTS).tolist()))


def _neighbor_table(sides: dict[int, StoredSide], words: Array, page_words: PageWords, show: ShowProgress) -> Json:
    rows = page_words.rows[words]
    neighbors = {}
    for done, (number, side) in enumerate(sides.items()):
        show("finding neighbours in slices", done / len(sides))
        neighbors[number] = [list(map(page_words.place, near)) for near in _neighbors(side, rows)]
    return {"words": words.tolist(), "by_slice": neighbors}


def _neighbors(side: StoredSide, rows: Array) -> list[Array]:
    """Return each word's nearest words in a slice. A word that is too rare there has none."""
    frequent = np.flatnonzero(side.is_frequent)
    units = unit_rows(side.vectors[rows])
    asked = np.flatnonzero(units.any(axis=1) & side.is_frequent[rows])
    neighbors = [rows[:0]] * len(rows)
    if len(asked):
        own = np.searchsorted(frequent, rows[asked])[:, None]
        found = best_rows(side.vectors.subset(frequent).blocks(), units[asked], lambda cosines: cosines, own, NEIGHBORS)
        for at, best, cosines in zip(asked, *found, strict=True):
            neighbors[at] = frequent[best[(cosines > -np.inf) & ~is_noise(cosines)]]
    return neighbors
