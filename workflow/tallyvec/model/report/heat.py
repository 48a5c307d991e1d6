"""A corner of the counts, beside the same corner of PPMI."""

from collections.abc import Sequence

from tallyvec.kernels.arrays import Array
from tallyvec.model.run_view import RunView
from tallyvec.store.documents import Json

# The words, where the user names none.
_WHOLE_VOCABULARY_UP_TO = 12
_COMMONEST_WORDS = 3
_MIDDLING_RANK = 400
_MIDDLING_SHARE = 0.25  # of the way down a vocabulary that is too small for that rank
_MIDDLING_COLLOCATES = 6


def heat_rows(view: RunView, frequent: Array, words: Sequence[str]) -> list[int]:
    return list(dict.fromkeys(map(view.vocabulary.index, words))) or _sample_rows(view, frequent)


def heat_maps(view: RunView, rows: list[int]) -> Json:
    words = [view.vocabulary[row] for row in rows]
    return {
        "words": words,
        "counts": [view.counts.row(word)[rows].tolist() for word in words],
        "ppmi": [view.ppmi.row(word)[rows].tolist() for word in words],
    }


def _sample_rows(view: RunView, frequent: Array) -> list[int]:
    """The commonest words, whose counts are high with everything, and a rarer one with its collocates."""
    vocabulary = view.vocabulary
    if len(vocabulary) <= _WHOLE_VOCABULARY_UP_TO:
        return frequent.tolist()
    middling = frequent[min(_MIDDLING_RANK, int(len(vocabulary) * _MIDDLING_SHARE))]
    found = view.contingency.collocates(vocabulary[middling], topn=_MIDDLING_COLLOCATES)
    collocates = [vocabulary.index(collocate.word) for collocate in found]
    return list(dict.fromkeys([*frequent[:_COMMONEST_WORDS], middling, *collocates]))
