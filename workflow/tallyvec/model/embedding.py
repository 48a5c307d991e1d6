"""A document's vector: the mean of its words' vectors, each weighted by a / (a + p(word)).

That is the smooth inverse frequency of Arora, Liang and Ma (2017), without their removal of a common component.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
from scipy.sparse import csc_array

from tallyvec.kernels.arrays import Array
from tallyvec.model.documents import Document
from tallyvec.model.run_view import RunView
from tallyvec.model.tokenizing import join_phrases, tokenize_texts

SMOOTHING = 1e-3  # a: a word with this share of the tokens has half of a rare word's weight
BATCH_DOCUMENTS = 10_000
BATCH_CHARACTERS = 4_000_000  # as strings, their tokens take about 12 bytes for each
WORDS_AT_ONCE = 10_000
_CHARACTERS_A_TOKEN = 6
_UNKNOWN = -1


class Embedder:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._vectors = view.vectors
        vocabulary = view.vocabulary
        self._ids = {word: index for index, word in enumerate(vocabulary.words(0, len(vocabulary)))}
        self._weights = SMOOTHING / (SMOOTHING + vocabulary.counts / vocabulary.counts.sum())

    def embed(self, documents: Iterable[Document]) -> Array:
        rows = bytearray()  # grows in place, where joining arrays would hold the result twice
        for batch in _batches(documents):
            rows += self._means(self._tokens(batch)).tobytes()
        return np.frombuffer(rows, np.float32).reshape(-1, self._vectors.shape[1])

    def _tokens(self, batch: list[Document]) -> list[list[str]]:
        if any(isinstance(document, str) for document in batch):  # missing ones alone need no tokenizer
            return tokenize_texts(self._view, [cast(str, text or "") for text in batch])
        spelled = functools.cache(self._spelled)
        return join_phrases(self._view, [list(map(spelled, tokens or ())) for tokens in batch])

    def _spelled(self, token: str) -> str:
        return token if token in self._ids else self._view.vocabulary.normalize(token)

    def _means(self, documents: list[list[str]]) -> Array:
        tokens = itertools.chain.from_iterable(documents)
        words = np.fromiter(map(self._ids.get, tokens, itertools.repeat(_UNKNOWN)), np.int64)
        owners = np.repeat(np.arange(len(documents)), list(map(len, documents)))
        is_known = words != _UNKNOWN
        words = words[is_known]
        owners = owners[is_known]

        used, columns = np.unique(words, return_inverse=True)
        occurrences = csc_array((np.ones(len(words)), (owners, columns)), shape=(len(documents), len(used)))
        sums = np.zeros((len(documents), self._vectors.shape[1]))
        # The groups are fixed ranges of the vocabulary, so a document's sum has the same order in any batch.
        _, starts = np.unique(used // WORDS_AT_ONCE, return_index=True)
        for start, stop in itertools.pairwise([*starts, len(used)]):
            group = used[start:stop]
            sums += occurrences[:, start:stop] @ (self._weights[group, None] * self._vectors[group])
        lengths = np.bincount(owners, minlength=len(documents))
        return (sums / np.maximum(lengths, 1)[:, None]).astype(np.float32)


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
