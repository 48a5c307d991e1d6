"""The programs that tallyvec is measured against. Each runs as a process: peers.py NAME INPUT [OUTPUT]."""

import json
import sys
import time
from collections import Counter
from itertools import chain, repeat

import numpy as np
import scipy.sparse


def count(corpus: str) -> dict[str, int]:
    """The default counts in plain NumPy and SciPy: one sparse matrix of pairs for each distance."""
    with open(corpus, encoding="utf-8") as file:
        lines = [line.split() for line in file]
    frequencies = Counter(chain.from_iterable(lines))
    number = {word: n for n, (word, times) in enumerate(frequencies.most_common()) if times >= 5}
    ids = np.fromiter(map(number.get, chain.from_iterable(lines), repeat(-1)), np.int32)
    line_of = np.repeat(np.arange(len(lines), dtype=np.int32), list(map(len, lines)))[ids >= 0]
    ids, shape = ids[ids >= 0], (len(number), len(number))
    forward = scipy.sparse.csr_array(shape)
    for distance in range(1, 6):
        first = np.flatnonzero(line_of[distance:] == line_of[:-distance])
        forward += scipy.sparse.csr_array(
            (np.full(len(first), 1 / distance), (ids[first], ids[first + distance])), shape
        )
    return {"cells": (forward + forward.T).nnz}


def randomized_svd(matrix: str) -> dict[str, object]:
    from sklearn.utils import extmath

    ppmi, started = scipy.sparse.load_npz(matrix).astype(np.float32), time.perf_counter()
    values = extmath.randomized_svd(ppmi, 300, n_iter=5, random_state=0)[1]
    return {"seconds": time.perf_counter() - started, "values": values.tolist()}


def arpack(matrix: str) -> dict[str, object]:
    from scipy.sparse.linalg import svds

    return {"values": sorted(svds(scipy.sparse.load_npz(matrix), 300, return_singular_vectors=False), reverse=True)}


def _train(kind: str, corpus: str, output: str) -> None:
    from gensim import models

    trained = getattr(models, kind)(corpus_file=corpus, sg=1, vector_size=300, epochs=5, sample=1e-4, workers=2).wv
    np.savez(output, words="\n".join(trained.index_to_key), vectors=trained.vectors)


def skipgram(corpus: str, output: str) -> None:
    _train("Word2Vec", corpus, output)


def fasttext(corpus: str, output: str) -> None:
    _train("FastText", corpus, output)


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (count, randomized_svd, arpack, skipgram, fasttext)}
    print(json.dumps(peers[sys.argv[1]](*sys.argv[2:])))
