"""DP, the deviation of proportions (Gries 2008), measures how evenly a word is spread over the documents."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import listed
from tallyvec.model.concordance.scope import Scope
from tallyvec.model.groups.sides import SideArgument
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import BOUNDARY, StoredText
from tallyvec.results import Dispersion

_COUNT_BITS = 32  # a part has fewer ids


class _WordSpread:
    """A word's spread counts its documents by (length, occurrences), which takes less memory than a list."""

    def __init__(self, word: str) -> None:
        self.word = word
        self.running = 0  # in the document that has not ended yet
        self._documents: Counter[tuple[int, int]] = Counter()

    def add(self, documents: Array, lengths: Array) -> None:
        """Add a part's occurrences, each given as an index into `lengths`. Its first and last documents may be cut."""
        counts = np.bincount(documents, minlength=len(lengths))
        counts[0] += self.running
        self.running = int(counts[-1])
        if len(lengths) == 1:
            return
        self.end(int(lengths[0]), int(counts[0]))
        containing = np.flatnonzero(counts[1:-1]) + 1
        kinds, numbers = np.unique(lengths[containing] << _COUNT_BITS | counts[containing], return_counts=True)
        for kind, number in zip(kinds.tolist(), numbers.tolist(), strict=True):
            self._documents[divmod(kind, 1 << _COUNT_BITS)] += number

    def end(self, length: int, count: int) -> None:
        if count:
            self._documents[length, count] += 1

    def dispersion(self, all_documents: int, all_tokens: int) -> Dispersion:
        kinds = self._documents.items()
        total = sum(number * count for (_, count), number in kinds)
        if not total:
            return Dispersion(self.word, 0, 0, 0.0, None)
        # Both sets of shares sum to 1, so half of their absolute differences is the sum of the positive ones.
        excess = sum(number * max(0, count * all_tokens - length * total) for (length, count), number in kinds)
        documents = self._documents.total()
        return Dispersion(self.word, total, documents, documents / all_documents, excess / (total * all_tokens))


def dispersion(run: StoredRun, words: str | Sequence[str], slice: SideArgument | None) -> Any:
    """Return a word's `Dispersion`, or a list of them for a list of words, from one pass over the text."""
    text = StoredText(run)
    scope = Scope(run, text, slice)
    spreads = [_WordSpread(run.vocabulary.token(word)) for word in listed(words)]
    running = 0  # the tokens so far of the document that has not ended yet
    for number, part in enumerate(text.parts):
        word_list = text.word_list(number)
        sought = [word_list.id_of(spread.word) for spread in spreads]
        if not (any(sought) or part.ends_open or any(spread.running for spread in spreads)):
            running = 0
            continue
        ids = text.ids(number)
        boundaries = np.flatnonzero(ids == BOUNDARY)
        lengths = np.diff(boundaries, prepend=-1, append=len(ids)) - 1
        lengths[0] += running
        running = int(lengths[-1])
        positions = np.flatnonzero(np.isin(ids, list(filter(None, sought)), kind="sort"))  # quickest for a few words
        positions = scope.within(positions, number, boundaries.searchsorted, partial(text.origins, number))
        found = ids[positions]
        documents = np.searchsorted(boundaries, positions)
        for spread, own in zip(spreads, sought, strict=True):
            spread.add(documents[found == (own or BOUNDARY)], lengths)
    for spread in spreads:
        spread.end(running, spread.running)

    size = scope.side or text.corpus
    results = [spread.dispersion(size.documents, size.tokens) for spread in spreads]
    return results[0] if isinstance(words, str) else results
