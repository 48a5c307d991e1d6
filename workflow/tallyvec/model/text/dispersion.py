"""How evenly words are spread over the documents: DP, the deviation of proportions of Gries (2008)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.text import EDGE, StoredText
from tallyvec.model.text.hits import Dispersion

_COUNT_BITS = 32  # a part has fewer ids


class _Spread:
    """A word's documents, tallied by their length and its count there: far fewer kinds than documents."""

    def __init__(self, word: str) -> None:
        self.word = word
        self.running = 0  # in the document that has not ended yet
        self._documents: Counter[tuple[int, int]] = Counter()

    def add(self, documents: Array, lengths: Array) -> None:
        """One part. Each occurrence has its place in `lengths`, whose first and last may reach into other parts."""
        counts = np.bincount(documents, minlength=len(lengths))
        counts[0] += self.running
        self.running = int(counts[-1])
        if len(lengths) == 1:
            return
        self.end(int(lengths[0]), int(counts[0]))
        holding = np.flatnonzero(counts[1:-1]) + 1
        kinds, numbers = np.unique(lengths[holding] << _COUNT_BITS | counts[holding], return_counts=True)
        for kind, number in zip(kinds.tolist(), numbers.tolist(), strict=True):
            self._documents[divmod(kind, 1 << _COUNT_BITS)] += number

    def end(self, length: int, count: int) -> None:
        if count:
            self._documents[length, count] += 1

    def dispersion(self, all_documents: int, all_tokens: int) -> Dispersion:
        """Both sets of shares sum to 1, so half of their differences is the sum of those that are positive."""
        kinds = self._documents.items()
        total = sum(number * count for (_, count), number in kinds)
        if not total:
            return Dispersion(self.word, 0, 0, 0.0, None)
        excess = sum(number * max(0, count * all_tokens - length * total) for (length, count), number in kinds)
        documents = self._documents.total()
        return Dispersion(self.word, total, documents, documents / all_documents, excess / (total * all_tokens))


def dispersions(view: RunView, words: Sequence[str], slice_number: int | None) -> list[Dispersion]:
    """In one pass over the parts."""
    text = StoredText(view.stored)
    spreads = [_Spread(view.vocabulary.token(word)) for word in words]
    running = 0  # the tokens so far of the document that has not ended yet
    for number, part in enumerate(text.parts):
        word_list = text.word_list(number)
        sought = [word_list.id_of(spread.word) for spread in spreads]
        if not (any(sought) or part.ends_open or any(spread.running for spread in spreads)):
            running = 0
            continue
        ids = text.ids(number)
        edges = np.flatnonzero(ids == EDGE)
        lengths = np.diff(edges, prepend=-1, append=len(ids)) - 1
        lengths[0] += running
        running = int(lengths[-1])
        places = _places(text, number, ids, list(filter(None, sought)), slice_number)
        found = ids[places]
        documents = np.searchsorted(edges, places)
        for spread, own in zip(spreads, sought, strict=True):
            spread.add(documents[found == (own or EDGE)], lengths)
    for spread in spreads:
        spread.end(running, spread.running)

    size = text.corpus.documents, text.corpus.tokens
    if slice_number is not None:
        slices = view.stored.slices
        size = slices.documents[slice_number], slices.tokens[slice_number]
    return [spread.dispersion(*size) for spread in spreads]


def _places(text: StoredText, number: int, ids: Array, sought: list[int], slice_number: int | None) -> Array:
    places = np.flatnonzero(np.isin(ids, sought, kind="sort"))  # for a few words, it just compares
    if slice_number is None or not len(places):
        return places
    origins = text.origins(number)
    passages = np.searchsorted(origins.stops, places, side="right")
    return places[text.slices_of(origins)[passages] == slice_number]
