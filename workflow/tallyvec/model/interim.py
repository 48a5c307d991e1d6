# type: ignore
"""Temporary: the features' new signatures, over their present functions."""

import contextlib
import functools

import numpy as np

from tallyvec.errors import UnknownWordError, import_extra
from tallyvec.model.arguments import check_whole, listed
from tallyvec.model.change import changes as old_changes
from tallyvec.model.change import trends
from tallyvec.model.change.keywords import keywords  # noqa: F401
from tallyvec.model.change.trend_plot import plot_trend  # noqa: F401
from tallyvec.model.collocations.contingency import adjusted_working
from tallyvec.model.collocations.ranking import collocates_of
from tallyvec.model.collocations.ranking import strongest_pairs as collocations  # noqa: F401
from tallyvec.model.evaluation import scores
from tallyvec.model.export.formats import export  # noqa: F401
from tallyvec.model.export.plot import plot_words  # noqa: F401
from tallyvec.model.progress import showing_progress
from tallyvec.model.report import writing
from tallyvec.model.text import concordance as old_concordance
from tallyvec.model.text import embedding
from tallyvec.model.text.dispersion import dispersions
from tallyvec.model.text.documents import documents_in
from tallyvec.model.text.tokenizing import tokenize_text


def evaluate(run, dataset, restrict_vocab):
    check_whole(1, restrict_vocab=restrict_vocab)
    return scores.evaluate(*run.usable_vectors(), dataset, restrict_vocab, not run.is_imported)


def collocates(run, word, measure, min_count, topn, marginals):
    return collocates_of(run, run.occurring(word), measure, min_count=min_count, topn=topn, marginals=marginals)


def pair(run, word, context, topn):
    check_whole(1, topn=topn)
    word, context = (run.vocabulary[run.vocabulary.index(each)] for each in (word, context))
    ppmi_row = run.ppmi.row if run.has_ppmi else run.contingency.plain_ppmi
    transform = run.transform if run.has_ppmi else "ppmi"
    working = run.contingency.pair(word, context, (ppmi_row(word), ppmi_row(context)), topn, transform)
    if run.has_ppmi:
        cell = working["count"], *map(run.vocabulary.index, (word, context))
        working["adjusted"] = adjusted_working(run.ppmi_marginals(), dict(run.settings("ppmi")), *cell, transform)
    return working


def to_gensim(run):
    vocabulary, vectors = run.usable_vectors()
    keyed = import_extra("gensim.models", "gensim", "to_gensim").KeyedVectors(vectors.shape[1])
    keyed.add_vectors(vocabulary.words(0, len(vocabulary)), np.asarray(vectors))
    keyed.expandos["count"] = vocabulary.counts.copy()
    return keyed


def changes(run, a, b, topn, min_documents, shuffles, seed, progress):
    check_whole(1, topn=topn)
    asked = run.slice_number(a), run.slice_number(b), min_documents, shuffles, seed
    if asked not in run.cache:
        with showing_progress(progress) as show:
            settings = {"min_documents": min_documents, "shuffles": shuffles, "seed": seed}
            shown = functools.partial(show, "shuffling")
            run.cache[asked] = old_changes.find_changes(run, a, b, progress=shown, **settings)
    return run.cache[asked].rows(run, topn)


def trend(run, word, others, topn, seed, open_slice):
    def neighbors(name, word):
        with contextlib.suppress(UnknownWordError):
            return [near for near, _ in open_slice(name).most_similar(word, topn=topn)] if topn else None

    def cosine(name, word, other):
        with contextlib.suppress(UnknownWordError):
            return open_slice(name).similarity(word, other)

    check_whole(0, topn=topn, seed=seed)
    index = run.vocabulary.index
    if compared := dict.fromkeys(index(other) for given in others for other in listed(given)):
        return trends.likenesses(run, index(word), list(compared), cosine)
    return trends.rates(run, index(word), neighbors, seed)


def search(run, word, other, width, slice):
    return old_concordance.Concordance(run, word, other, width, None if slice is None else run.slice_number(slice))


def Concordance(*arguments):
    return iter(search(*arguments))


def concordance(run, word, other, topn, sample, seed, width, slice):
    return list(search(run, word, other, width, slice).chosen(topn, sample, seed))


def dispersion(run, word, slice):
    found = dispersions(run, listed(word), None if slice is None else run.slice_number(slice))
    return found[0] if isinstance(word, str) else found


def tokenize(run, text):
    if not isinstance(text, str):
        raise TypeError(f"a text is a string, not {type(text).__name__}")
    return tokenize_text(run, text)


class Embedder(embedding.Embedder):
    def embed(self, texts):
        return super().embed(documents_in(texts))


def write_report(run, path, words, slices, overwrite, progress):
    named = [slices] if isinstance(slices, str | int | float) else list(slices)
    with showing_progress(progress) as show:
        return writing.write_report(run, path, listed(words), named, overwrite, show)
