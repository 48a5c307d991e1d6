"""A run's spaces of words, a word's vector, and the working behind a pair."""

from functools import partial

from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.collocations.contingency import adjusted_working
from tallyvec.model.run_view import RunView
from tallyvec.model.search.rows import DenseRows, SparseRows
from tallyvec.model.search.unseen_words import ngram_direction
from tallyvec.model.search.word_space import WordSpace
from tallyvec.store.documents import Json

SPACES = ("vectors", "ppmi", "counts")


def word_vector(view: RunView, word: str) -> Array:
    """The stored vector, or with `vectors.subwords`, one from an unknown word's n-grams."""
    vectors = view.vectors
    vocabulary = view.vocabulary
    settings = view.stored.settings("vectors")
    if settings["subwords"] and vocabulary.find(word) is None:
        direction = ngram_direction(view, vocabulary.normalize(word))
        if direction is not None:
            return settings["subwords"] * direction
    return vectors[vocabulary.index(word)]


def vector_space(view: RunView) -> WordSpace:
    memory = view.stored.settings("compute").get("memory")
    rows = DenseRows(view.vectors, memory if isinstance(memory, int) else None)
    return WordSpace(view.vocabulary, rows, partial(word_vector, view), partial(_why_zero, view))


def sparse_space(view: RunView, name: str) -> WordSpace:
    """The rows of "ppmi" or of "counts"."""
    if name == "counts":
        return WordSpace(view.vocabulary, SparseRows(view.counts, view.vocabulary), view.counts.row, _no_contexts)
    return WordSpace(view.vocabulary, SparseRows(view.ppmi, view.vocabulary), view.ppmi.row, partial(_why_zero, view))


def pair_working(view: RunView, word: str, context: str, topn: int) -> Json:
    check_whole(1, topn=topn)
    stored = view.stored
    row, column = view.vocabulary.index(word), view.vocabulary.index(context)
    word, context = view.vocabulary[row], view.vocabulary[column]
    ppmi_row = view.ppmi.row if stored.has_ppmi else view.contingency.plain_ppmi
    transform = stored.transform if stored.has_ppmi else "ppmi"
    working = view.contingency.pair(word, context, (ppmi_row(word), ppmi_row(context)), topn, transform)
    if stored.has_ppmi:
        settings = dict(stored.settings("ppmi"))
        marginals = stored.ppmi_marginals()
        working["adjusted"] = adjusted_working(marginals, settings, working["count"], row, column, transform)
    return working


def _no_contexts(_word: str) -> str:
    return "no contexts"


def _why_zero(view: RunView, word: str) -> str:
    if view.ppmi.row(word).any():
        return "no contexts that the kept dimensions describe (raise svd.dims)"
    return "no contexts" if view.stored.transform == "root" else "no contexts with positive PMI"
