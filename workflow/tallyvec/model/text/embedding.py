"""A document's vector: the mean of its words' vectors, each weighted by a / (a + p(word)).

That is the smooth inverse frequency of Arora, Liang and Ma (2017), without their removal of a common component.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from tallyvec.kernels.arrays import Array
from tallyvec.model.run_view import RunView
from tallyvec.model.text.documents import Document
from tallyvec.model.text.tokenizing import END, tokens_of_lists, tokens_of_texts

SMOOTHING = 1e-3  # a: a word with this share of the tokens has half of a rare word's weight
BATCH_DOCUMENTS = 10_000
BATCH_CHARACTERS = 4_000_000
WORDS_AT_ONCE = 10_000
_CHARACTERS_A_TOKEN = 6
_UNKNOWN = -1
_END = -2


class Embedder:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._vectors = view.vectors
        vocabulary = view.vocabulary
        self._ids = {word: index for index, word in enumerate(vocabulary.words(0, len(vocabulary)))}
        self._ids[END] = _END
        self._weights = SMOOTHING / (SMOOTHING + vocabulary.counts / vocabulary.counts.sum())

    def embed(self, documents: Iterable[Document]) -> Array:
        rows = bytearray()  # grows in place, where joining arrays would hold the result twice
        for batch in _batches(documents):
            rows += self._means(self._occurrences(batch)).tobytes()
        return np.frombuffer(rows, np.float32).reshape(-1, self._vectors.shape[1])

    def _tokens(self, batch: list[Document]) -> Iterator[list[str]]:
        if any(isinstance(document, str) for document in batch):  # missing ones alone need no tokenizer
            return tokens_of_texts(self._view, [cast(str, text or "") for text in batch])
        return tokens_of_lists(self._view, [tokens or () for tokens in batch], self._ids)

    def _occurrences(self, batch: list[Document]) -> csr_array:
        """How often each document has each word. Only one block of tokens is held at a time."""
        shape = len(batch), len(self._vectors)
        occurrences = csr_array(shape)
        ended = 0
        for tokens in self._tokens(batch):
            words = np.fromiter(map(self._ids.get, tokens, itertools.repeat(_UNKNOWN)), np.int64, len(tokens))
            ends = np.flatnonzero(words == _END)
            known = np.flatnonzero(words >= 0)
            owners = ended + np.searchsorted(ends, known)
            occurrences += csr_array((np.ones(len(known)), (owners, words[known])), shape=shape)
            ended += len(ends)
        return occurrences

    def _means(self, occurrences: csr_array) -> Array:
        documents = occurrences.shape[0]
        used, columns = np.unique(occurrences.indices, return_inverse=True)
        by_word = csr_array((occurrences.data, columns, occurrences.indptr), shape=(documents, len(used))).tocsc()
        sums = np.zeros((documents, self._vectors.shape[1]))
        # The groups are fixed ranges of the vocabulary, so a document's sum has the same order in any batch.
        _, starts = np.unique(used // WORDS_AT_ONCE, return_index=True)
        for start, stop in itertools.pairwise([*starts, len(used)]):
            group = used[start:stop]
            sums += by_word[:, start:stop] @ (self._weights[group, None] * self._vectors[group])
        return (sums / np.maximum(occurrences.sum(axis=1), 1)[:, None]).astype(np.float32)


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    characters = 0
    for document in documents:
        batch.append(document)
        characters += len(document or "") * (_CHARACTERS_A_TOKEN if isinstance(document, list) else 1)
        if len(batch) == BATCH_DOCUMENTS or characters >= BATCH_CHARACTERS:
            yield batch
            batch = []
            characters = 0
    if batch:
        yield batch
