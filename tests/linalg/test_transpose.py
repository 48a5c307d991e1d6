"""The transpose against SciPy's, and what it costs."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
import scipy.sparse

from helpers import dying_at, results, topic_corpus
from tallyvec.engine.ledger import Ledger
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Band
from tallyvec.linalg import buckets
from tallyvec.linalg import transpose as transposing
from tallyvec.linalg.transpose import transposed
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.arrays.blocks import even_edges, spans
from tallyvec.store.arrays.matrices import Matrix, write_band
from tallyvec.store.backends.local import LocalBackend
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.tracking import TrackedStore

FOLDER = NodeFolder("svd/0123456789abcdef")


@dataclass
class InlineWork:
    store: TrackedStore
    ledger: Ledger

    def run(self, tasks):
        return [task.run(Context(self.store, mock.Mock())) for task in tasks]


def transpose(folder, source, bands):
    """The transpose, its number of bands, the files written, and the bytes read over those of the matrix."""
    store = TrackedStore(Store(str(folder)))
    matrix = Matrix(f"{FOLDER.data}/m", even_edges(source.shape[0], 150), source.shape[1], source.dtype.name)
    for start, stop in spans(matrix.edges):
        rows = source[start:stop]
        band = Band(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)
        write_band(store, matrix.band_path(start, stop), [band], matrix.dtype)
    work = InlineWork(store, Ledger(store, FOLDER, mock.Mock()))
    band_bytes = (8 * source.nnz + 32 * source.shape[1]) // bands + 1
    with (
        mock.patch.object(LocalBackend, "_open", autospec=True, side_effect=LocalBackend._open) as opened,
        mock.patch.object(work.ledger, "retire"),
    ):
        flipped = transposed(work, matrix, f"{FOLDER.scratch}/t", band_bytes, lanes=1)
    read = sum(store.written[call.args[1]] for call in opened.call_args_list if not call.args[1].endswith(".json"))
    band = flipped.read(store, 0, flipped.rows)
    found = scipy.sparse.csr_array((band.data, band.indices, band.indptr), source.T.shape)
    blobs = sum(key.endswith(".blob") for key in store.written)
    return found, len(spans(flipped.edges)), blobs, read / (8 * source.nnz)


@pytest.mark.parametrize("bands", [1, 2, 5, 50])
def test_the_matrix_is_read_a_bounded_number_of_times(tmp_path, bands):
    source = scipy.sparse.random_array((400, 300), density=0.4, format="csr", dtype=np.float32, rng=0)
    with mock.patch.object(arrays, "CHUNK_BYTES", 2048), mock.patch.object(buckets, "FILE_BYTES", 1 << 30):
        found, made, blobs, passes = transpose(tmp_path, source, bands)
    assert (found != source.T).nnz == 0
    assert made >= bands
    assert passes < 6
    assert blobs <= 4 * made**1.5


def test_empty_rows_empty_columns_and_one_full_column(tmp_path):
    dense = np.zeros((200, 900), np.int64)
    dense[20:, 7] = np.arange(1, 181)
    dense[50, 800:] = 3
    source = scipy.sparse.csr_array(dense)
    found, made, *_ = transpose(tmp_path, source, 30)
    assert made > 16
    assert (found != source.T).nnz == 0


@pytest.mark.slow
def test_a_run_stopped_while_it_fills_buckets_resumes_and_leaves_no_bucket(project):
    project.write("corpus/a.txt", topic_corpus(3, 8, 100))
    project.settings |= {"count.window": [2, 1], "svd.dims": 4}
    expected = results(project.run({"output": "direct"}))
    with mock.patch.object(transposing, "MOST_SCANS", 0), mock.patch.object(buckets, "MAX_FAN_OUT", 0):
        with dying_at(lambda _, key: "/transpose/rows-" in key) as before:
            project.run()
        assert project.stored("**/bucket-*")
        with dying_at(lambda _, key: key.startswith("svd/") and key.endswith("result.json")) as after:
            project.run()
        assert not [key for key in {*before} & {*after} if "/transpose/" in key]
        assert not project.stored("**/bucket-*")
        assert results(project.run()) == expected
