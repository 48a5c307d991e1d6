"""A document's vector is the mean of its words' vectors, each weighted by a / (a + p(word)).

That is the smooth inverse frequency of Arora, Liang and Ma (2017), without their removal of a common component.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.model.text.documents import Documents, GivenDocument, documents_in
from tallyvec.model.text.tokenizing import END, tokens_of_lists, tokens_of_texts

SMOOTHING = 1e-3  # this is a: a word with this share of the tokens has half of a rare word's weight
BATCH_DOCUMENTS = 10_000
BATCH_CHARACTERS = 4_000_000
WORDS_AT_ONCE = 10_000
_CHARACTERS_PER_TOKEN = 6
_UNKNOWN = -1
_END = -2


def embed(run: StoredRun, texts: Documents) -> Array:
    """Return a vector for each text."""
    vectors, (ids, weights) = run.vectors, _ids_and_weights(run)
    rows = bytearray()  # grows in place, where joining arrays would hold the result twice
    for batch in _batches(documents_in(texts)):
        rows += _weighted_means(_occurrences(run, batch, ids), vectors, weights).tobytes()
    return np.frombuffer(rows, np.float32).reshape(-1, vectors.shape[1])


@once_per_run
def _ids_and_weights(run: StoredRun) -> tuple[dict[str, int], Array]:
    vocabulary = run.vocabulary
    ids = {word: index for index, word in enumerate(vocabulary.words())}
    ids[END] = _END
    return ids, SMOOTHING / (SMOOTHING + vocabulary.counts / vocabulary.counts.sum())


def _occurrences(run: StoredRun, batch: list[GivenDocument], ids: dict[str, int]) -> csr_array:
    """Count each word in each document. Only one block of tokens is in memory at a time."""
    if any(isinstance(document, str) for document in batch):  # missing ones alone need no tokenizer
        blocks = tokens_of_texts(run, [cast(str, text or "") for text in batch])
    else:
        blocks = tokens_of_lists(run, [tokens or () for tokens in batch], ids)
    occurrences = csr_array((len(batch), len(run.vocabulary)))
    ended = 0
    for tokens in blocks:
        words = np.fromiter(map(ids.get, tokens, itertools.repeat(_UNKNOWN)), np.int64, len(tokens))
        ends, known = np.flatnonzero(words == _END), np.flatnonzero(words >= 0)
        documents = ended + np.searchsorted(ends, known)
        occurrences += csr_array((np.ones(len(known)), (documents, words[known])), shape=occurrences.shape)
        ended += len(ends)
    return occurrences


def _weighted_means(occurrences: csr_array, vectors: DenseView, weights: Array) -> Array:
    documents = occurrences.shape[0]
    used, columns = np.unique(occurrences.indices, return_inverse=True)
    by_word = csr_array((occurrences.data, columns, occurrences.indptr), shape=(documents, len(used))).tocsc()
    sums = np.zeros((documents, vectors.shape[1]))
    # The groups are fixed ranges of the vocabulary, so a document's sum has the same order in any batch.
    _, starts = np.unique(used // WORDS_AT_ONCE, return_index=True)
    for start, stop in itertools.pairwise([*starts, len(used)]):
        group = used[start:stop]
        sums += by_word[:, start:stop] @ (weights[group, None] * vectors[group])
    return (sums / np.maximum(occurrences.sum(axis=1), 1)[:, None]).astype(np.float32)


def _batches(documents: Iterable[GivenDocument]) -> Iterator[list[GivenDocument]]:
    batch: list[GivenDocument] = []
    characters = 0
    for document in documents:
        batch.append(document)
        characters += len(document or "") * (_CHARACTERS_PER_TOKEN if isinstance(document, list) else 1)
        if len(batch) == BATCH_DOCUMENTS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
