"""The page ranks words by their change between pairs of sides, within limits on the time and the size."""

import itertools

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.change.changes import Comparison, compare_sides, default_min_documents
from tallyvec.model.change.reader import UsageReader
from tallyvec.model.change.sides import TooLittleTextError
from tallyvec.model.progress import ShowProgress
from tallyvec.model.report.lexicon import PageWords
from tallyvec.store.documents import Json

ROWS = 10  # that a table of changes or keywords shows
HIGHEST_Q = 0.05  # of a change that the page calls significant
MOST_FURTHER_ROWS = 25_000  # for searches and downloads, in all the pairs together; about 45 bytes each
MOST_USAGES = 4_000_000  # shuffled for all the pairs together
FEWEST_PAIRS = 3  # that are tested for changes, whatever they cost
# Costs are in usages. In small slices, the cost per word is most of the work.
_COST_PER_PAIR = 30_000
_COST_PER_WORD = 50
_FEWEST_CACHED_PAIRS = 4  # one thread fills the cache, so fewer pairs are read sooner by several threads

Pair = tuple[int, int]


def changes_by_pair(
    reader: UsageReader, pairs: list[Pair], are_named: bool, page_words: PageWords, show: ShowProgress
) -> dict[Pair, Json]:
    """Return each tested pair's ranking, or why it has none. The most important pairs come first in `pairs`."""
    show("testing for changes", 0)
    tested = {pair: _tested_words(reader, pair) for pair in pairs}
    pairs = pairs if are_named else _affordable(reader, tested)
    if len(pairs) >= _FEWEST_CACHED_PAIRS:
        wanted: dict[int, Array] = {}
        for pair in pairs:
            wanted |= {number: np.union1d(wanted.get(number, tested[pair]), tested[pair]) for number in pair}
        reader.cache(wanted)
    by_pair: dict[Pair, Json] = {}
    room = MOST_FURTHER_ROWS

    def progress(share: float) -> None:
        show("testing for changes", (len(by_pair) + share) / len(pairs))

    for pair in pairs:
        try:
            found = compare_sides(reader, pair, progress)
        except TooLittleTextError as error:
            by_pair[pair] = {"refusal": str(error)}
            continue
        # The page opens on the first pair, so that may fill half the room. The others share what is left.
        waiting = len(pairs) - len(by_pair)
        rows = _rows(found, ROWS + room // (waiting if by_pair else min(2, waiting)), page_words)
        room -= len(rows[ROWS:])
        by_pair[pair] = {
            "rows": rows[:ROWS],
            "further_rows": rows[ROWS:],
            "tested": len(found.words),
            "significant": int((found.figures[:, 3] <= HIGHEST_Q).sum()),
            "min_documents": _min_documents(reader, pair),
        }
    return by_pair


def _rows(found: Comparison, most: int, page_words: PageWords) -> list[list[float]]:
    """Return the first rows: the word, its excess, q, distance and p to 4 digits, and its documents on each side."""
    rows = zip(*(array[:most].tolist() for array in found), strict=True)
    return [
        [page_words.place(word), *(float(f"{figure:.4g}") for figure in (excess, q, distance, p)), *documents]
        for word, (excess, distance, p, q), documents in rows
    ]


def _affordable(reader: UsageReader, tested: dict[Pair, Array]) -> list[Pair]:
    """Return the pairs to test. Their cost is counted and not timed, so that the page is the same on every machine."""
    costs = {
        (a, b): _COST_PER_PAIR + (_COST_PER_WORD + reader.documents[a][words] + reader.documents[b][words]).sum()
        for (a, b), words in tested.items()
        if len(words)
    }
    within = sum(spent <= MOST_USAGES for spent in itertools.accumulate(costs.values()))
    too_costly = set(list(costs)[max(FEWEST_PAIRS, within) :])
    return [pair for pair in tested if pair not in too_costly]


def _tested_words(reader: UsageReader, pair: Pair) -> Array:
    fewer = np.minimum(*(reader.documents[number] for number in pair))
    return np.flatnonzero(fewer >= _min_documents(reader, pair))


def _min_documents(reader: UsageReader, pair: Pair) -> int:
    return default_min_documents(*(reader.sides[number] for number in pair))
