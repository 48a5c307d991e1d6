"""These functions compute a group's arrays from the stored windows, and write them below `data`.

They use the kernels and formulas of the slices' stages, so a group with a slice's documents has that slice's numbers.
"""

import numpy as np

from tallyvec.config.keys import PpmiConfig
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.usages import StoredUsages
from tallyvec.schema.facts import ReduceFacts
from tallyvec.store.arrays.dense import Appender, save
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store


def write_word_counts(run: StoredRun, members: DocumentSet, store: Store, data: str) -> Json:
    """Store how often each word occurs, and in how many documents. This reads only the windows' keys."""
    tokens, documents = np.zeros((2, run.vocabulary_size), np.int64)
    for words, _, counts in StoredUsages(run).occurrences(None, [members]):
        np.add.at(tokens, words, counts)
        np.add.at(documents, words, 1)
    save(store, f"{data}/word_counts", tokens)
    save(store, f"{data}/document_counts", documents)
    return {}


def write_counts(run: StoredRun, members: DocumentSet, weighting: str, store: Store, data: str) -> ReduceFacts:
    """Store the co-occurrence counts, and their sums by row and by column."""
    from tallyvec.kernels.counting import count_windows, window_weights
    from tallyvec.stages import reduce

    size = run.vocabulary_size
    *weights, denominator = window_weights(run.window.left, run.window.right, weighting)
    matrix = Matrix(f"{data}/counts", (0, size), size, "int64", denominator, run.is_symmetric)
    windows = ((words, ids) for words, _, ids in StoredUsages(run).windows(None, [members]))
    batches = count_windows(windows, size, np.concatenate(weights))
    columns = None if matrix.symmetric else np.zeros(size, np.int64)
    cells, rows = reduce.write_counts(store, matrix.band_path(0, size), batches, size, columns)
    matrix.declare(store)
    save(store, f"{data}/row_sums", rows)
    save(store, f"{data}/column_sums", rows if columns is None else columns)
    return ReduceFacts(cells, int(rows.sum()))


def write_marginals(run: StoredRun, word_counts: Array, store: Store, data: str) -> None:
    """Store the marginals from which the PPMI of the counts in `data` is computed."""
    from tallyvec.stages.slice_ppmi import SliceFormula, save_slice_marginals

    save(store, f"{data}/word_counts", word_counts)
    settings = PpmiConfig.model_validate(run.settings("ppmi"))
    save_slice_marginals(store, SliceFormula(Matrix.open(store, f"{data}/counts"), data, data, settings))


def write_means(run: StoredRun, members: DocumentSet, store: Store, data: str) -> Json:
    """Store the words that have a vector, their mean usages one after another, and the centre of those."""
    usages = StoredUsages(run)
    words, means = Appender(store, f"{data}/words", "int64"), Appender(store, f"{data}/means", "float32")

    def written(block: tuple[Array, Array]) -> tuple[Array, Array]:
        words.append(block[0])
        means.append(block[1].reshape(-1))
        return block

    save(store, f"{data}/centre", usages.centre_of(map(written, usages.means(members))))
    words.close()
    means.close()
    return {}
