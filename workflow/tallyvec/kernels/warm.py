"""The common kernels are compiled ahead of their use, so that other processes find them in the cache."""

import numpy as np

from tallyvec.kernels import counting, marks, sparse, splitting, text_hashes
from tallyvec.kernels.arrays import SLAB
from tallyvec.kernels.slabs import Product, Strips, add_product, add_transposed_product, inner_product
from tallyvec.kernels.words import Lexicon


def warm_kernels() -> None:
    split = splitting.Splitter(
        at_spaces_only=False, lower_ascii=True, keep_punctuation=False, document="line", line_end=None
    )
    lexicon = Lexicon()
    ids, _ = lexicon.add(split(b"a b"))
    marks.without_marks(ids, ids.copy(), 0)
    words = lexicon.words
    hashes = text_hashes.hash_lines(words.text)
    text_hashes.hash_runs(ids, hashes, np.ones(1, np.int64), np.zeros(1, np.int64), hashes[None], in_document=True)
    words.take(words.ranking(words.hashes().astype(np.int64)))
    warm_matrix_kernels()


def warm_matrix_kernels() -> None:
    """Compile the kernels of the stages from the counts to the SVD."""
    ids = np.arange(2, dtype=np.int32)
    stream = np.full(4, counting.BOUNDARY, np.int32)
    counting.translate(ids, ids, stream[1:])
    left, right, _ = counting.window_weights(1, 1, "flat")
    band = next(counting.count_rows(stream, range(1, 3), 2, left, right))
    next(counting.add_bands(band.indptr[None], band.indices, band.data, 2))
    for dtype in (np.int64, np.float64):
        sparse.row_sums(band, np.ones(2, dtype))
    ppmi = sparse.positive_log_ratios(band, np.ones(2), np.ones(2), 2.0)
    for name in ("float32", "float64"):
        slab = np.zeros((2, SLAB), name)
        Product(Strips.whole(ppmi, 2), name).add(slab)
        add_transposed_product(slab.copy(), ppmi, slab)
        add_product(slab, slab, inner_product(slab, slab))
