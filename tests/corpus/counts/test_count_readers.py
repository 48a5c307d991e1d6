"""The readers of counts from elsewhere, against SciPy's own writers."""

import bz2
import gzip
import io
import lzma
import struct

import fsspec
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tallyvec.corpus.containers.decompression import zstd
from tallyvec.corpus.counts.cells import BATCH_CELLS
from tallyvec.corpus.counts.reading import read_cells, stored_word_counts
from tallyvec.corpus.counts.words import read_words
from tallyvec.corpus.files.list_local import local_file
from tallyvec.corpus.files.remote_file import with_hash
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError

SMALL = sparse.coo_array(np.array([[0, 2.5, 0], [1, 0, 0], [0, 7, 3.25]]))
COMPRESSIONS = [bytes, gzip.compress, bz2.compress, lambda data: lzma.compress(data, preset=0), zstd.compress]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("readers") / "given"

    def save(content):
        path.write_bytes(content)
        return local_file("given", str(path))

    return save


def written(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def records(*cells):
    return b"".join(struct.pack("<iid", *cell) for cell in cells)


def market(body, kind="coordinate real general"):
    return f"%%MatrixMarket matrix {kind}\n{body}".encode()


def csr_members(**changes):
    members = {"format": "csr", "shape": (3, 3), "indptr": [0, 1, 1, 2], "indices": [1, 2], "data": [4, 5]}
    return written(np.savez, **members | changes)


def stacked(matrix, order):
    coords = np.array(matrix.coords, order=order)
    return written(np.savez, format="coo", shape=matrix.shape, data=matrix.data, coords=coords)


WRITERS = {
    "csr": lambda matrix: written(sparse.save_npz, matrix.tocsr(), compressed=False),
    "csc": lambda matrix: written(sparse.save_npz, sparse.csc_matrix(matrix)),
    "coo": lambda matrix: written(sparse.save_npz, matrix, compressed=False),
    "coords": lambda matrix: stacked(matrix, "C"),
    "fortran": lambda matrix: stacked(matrix, "F"),
    "mtx": lambda matrix: written(scipy.io.mmwrite, matrix, symmetry="general"),
    "glove": lambda matrix: np.rec.fromarrays([matrix.row + 1, matrix.col + 1, matrix.data], "<i4,<i4,<f8").tobytes(),
}


def dense(file, words):
    total = np.zeros((words, words))
    for cells in read_cells(file, {}, words):
        assert [part.dtype for part in cells] == [np.int32, np.int32, np.float64]
        assert 0 < len(cells.values) <= BATCH_CELLS
        assert cells.values.min() > 0
        np.add.at(total, (cells.rows, cells.columns), cells.values)
    return total


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=6)
@given(
    cells=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 9)), min_size=1, max_size=20),
    dtype=st.sampled_from(["u1", "i2", "i8", "u8", "f4", "f8"]),
    compress=st.sampled_from(COMPRESSIONS),
)
def test_what_is_written_is_read(saved, cells, dtype, writer, compress):
    rows, columns, values = np.array(cells).T
    matrix = sparse.coo_array((values.astype(dtype), (rows, columns)), shape=(6, 6))
    file = saved(compress(WRITERS[writer](matrix)))
    assert np.array_equal(dense(file, 6), matrix.toarray())
    assert stored_word_counts(file, {}, 6) is None


@pytest.fixture(scope="module")
def large():
    return sparse.coo_array(np.random.default_rng(1).integers(0, 9, (400, 400)))


@pytest.mark.parametrize("writer", WRITERS)
def test_several_batches(saved, large, writer):
    assert large.nnz > BATCH_CELLS
    assert np.array_equal(dense(saved(WRITERS[writer](large)), 400), large.toarray())


@pytest.mark.parametrize("writer", ["csc", "mtx", "glove"])
def test_a_url(writer):
    url = "memory://count-readers/given"
    fsspec.filesystem("memory").pipe(url, WRITERS[writer](SMALL))
    assert np.array_equal(dense(with_hash(SourceFile("given", 0, "", url), {}), 3), SMALL.toarray())
    fsspec.filesystem("memory").rm(url)


@pytest.mark.parametrize(("writer", "step"), [("csc", 17), ("mtx", 1)])
def test_no_truncation_passes(saved, writer, step):
    content = WRITERS[writer](SMALL)
    for size in range(0, len(content), step):
        with pytest.raises(InputError, match="given"):
            dense(saved(content[:size]), 3)


def test_a_changed_count_fails_the_checksum(saved):
    content = WRITERS["csr"](SMALL).replace(struct.pack("<d", 2.5), struct.pack("<d", 3.5))
    with pytest.raises(InputError, match="damaged"):
        dense(saved(content), 3)


@pytest.mark.parametrize("field", ["real", "pattern"])
def test_a_symmetric_file_is_mirrored(saved, field):
    content = written(scipy.io.mmwrite, SMALL + SMALL.T, field=field, symmetry="symmetric")
    edited = (content + "\n% café\n".encode()).replace(b"\n", b"\r\n")
    assert np.array_equal(dense(saved(edited), 3), scipy.io.mmread(io.BytesIO(content)).toarray())


@pytest.mark.parametrize("row", [0x8B1F, 0x088B1F])
def test_an_id_that_resembles_gzip(saved, row):
    (cells,) = read_cells(saved(records((row, 1, 2))), {}, 600_000)
    assert cells.rows.tolist() == [row - 1]


BAD_COUNTS = {
    "is empty": b"",
    "looks like text": b"1 2 3.0\n2 1 3.0\n",
    "dense npy": written(np.save, np.ones((3, 4))),
    "dense arrays": written(np.savez, np.eye(3)),
    "bsr format": written(sparse.save_npz, SMALL.tobsr()),
    "dia format": written(sparse.save_npz, SMALL.todia()),
    "complex128": csr_members(data=[1j, 2]),
    "holds object": csr_members(data=np.array([1, 2], object)),
    "not square": csr_members(shape=(3, 4)),
    "4 rows, but there are 3 words": csr_members(shape=(4, 4)),
    "does not rise": csr_members(indptr=[0, 2, 1, 2]),
    "cell 2: column 4294967297": csr_members(indices=[1, 2**32 + 1]),
    "cell 2: .* row 2, column 2 is nan": csr_members(data=[1, np.nan]),
    "record 2: row 0": records((1, 1, 1), (0, 1, 1)),
    "record 1: .* is inf": records((1, 1, np.inf)),
    "record 2: the file ends": records((1, 1, 1), (2, 1, 1))[:-1],
    "array real .* is not the banner": written(scipy.io.mmwrite, np.eye(3)),
    "complex general. is not the banner": market("3 3 0\n", "coordinate complex general"),
    "skew-symmetric. is not the banner": market("3 3 0\n", "coordinate real skew-symmetric"),
    "line 4: .* both sides": market("3 3 2\n1 2 1\n2 1 1\n", "coordinate real symmetric"),
    "line 6: .* is -1": market("3 3 2\n1 1 1\n% note\n\n1 2 -1\n"),
    "line 3: row 1.5": market("3 3 1\n1.5 1 1\n"),
    "line 4: '1 2 3,5'": market("3 3 2\n1 1 1\n1 2 3,5\n"),
    "line 3: '1 2' is not the 3": market("3 3 1\n1 2\n"),
    "line 4: there are more": market("3 3 1\n1 1 1\n1 2 1\n"),
    "after 1 of the 2": market("3 3 2\n1 1 1\n"),
    "line 50,003: column 4": market("3 3 50001\n" + "1 1 1\n" * 50_000 + "1 4 1\n"),
}


@pytest.mark.parametrize("message", BAD_COUNTS)
def test_bad_counts(saved, message):
    with pytest.raises(InputError, match=f"^given.*{message}"):
        dense(saved(BAD_COUNTS[message]), 3)


@pytest.mark.parametrize(
    "write",
    [
        lambda counts: csr_members(word_counts=counts),
        lambda counts: market("".join(f"%word_counts {count}\n" for count in counts) + "3 3 1\nnot read\n"),
    ],
)
def test_stored_word_counts(saved, write):
    assert stored_word_counts(saved(write([2**40, 9, 1])), {}, 3).tolist() == [2**40, 9, 1]
    with pytest.raises(InputError, match="2 word counts"):
        stored_word_counts(saved(write([12, 9])), {}, 3)
    with pytest.raises(InputError, match="word 2 has the count -1"):
        stored_word_counts(saved(write([12, -1, 1])), {}, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\r\n", "\n\n"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cafe\u0301\r\n=a,b\n'tis", None),
        ("Café 9\r\n=a,b\t5\n'tis 1", [9, 5, 1]),
        ('"id","word","count"\r\n0,"Café",9\r\n1,"\'=a,b",5\r\n2,"\'tis",1', [9, 5, 1]),
    ],
)
def test_word_lists(saved, text, expected, end, encoding):
    words, counts = read_words(saved(gzip.compress((text + end).encode(encoding))), {}, "auto")
    assert words.tobytes().decode() == "Café\n=a,b\n'tis\n"
    assert (None if counts is None else counts.tolist()) == expected


BAD_WORDS = {
    "has no words": b"\n",
    "line 3: 'é' repeats line 1": "é\nb\ne\u0301\n".encode(),
    "line 40,001: '7' repeats line 8": b"".join(b"%d\n" % number for number in [*range(40_000), 7]),
    "line 2: it is blank": b"a\n\nb\n",
    "line 2: .* whitespace": b"a\nnew york\n",
    "line 2: .* not a word and its count": b"a 3\nb\n",
    "line 1: .* not a whole number": b"a -1\n",
    "line 2: .* should have the id 0": b"id,word,count\n1,a,3\n0,b,4\n",
    "line 2: the bytes": b"a\ncaf\xe9\n",
}


@pytest.mark.parametrize("message", BAD_WORDS)
def test_bad_words(saved, message):
    with pytest.raises(InputError, match=f"^given.*{message}"):
        read_words(saved(BAD_WORDS[message]), {}, "auto")
