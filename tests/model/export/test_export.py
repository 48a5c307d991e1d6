"""Each format is loaded by the tool that it is for."""

import bz2
import errno
import gzip
import lzma
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.io
import scipy.sparse
from google.protobuf import text_format
from tensorboard.plugins.projector import ProjectorConfig
from tensorboard.plugins.projector.projector_plugin import _read_tensor_tsv_file

from helpers import Project, small_blocks, topic_corpus
from tallyvec import ConfigError, TallyvecError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

AWKWARD = ["=cmd|1", "+1", "-x", "@a", 'say,"so"', "차"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("export"))
    project.write("corpus/a.txt", topic_corpus(3, 8, 200) + " ".join(["the", *AWKWARD]))
    with small_blocks(1):
        return project.run({"tokenize.tokenizer": "whitespace", "svd.dims": 20, "count.window": [1, 9]})


def load_word2vec(path, binary):
    keyed = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(path, binary=binary)
    return keyed.index_to_key, keyed.vectors


def load_projector(folder):
    [embedding] = text_format.Parse((folder / "projector_config.pbtxt").read_text(), ProjectorConfig()).embeddings
    return (folder / embedding.metadata_path).read_text().split(), _read_tensor_tsv_file(
        str(folder / embedding.tensor_path)
    )


def load_glove(path):
    cells = np.fromfile(path, "i4,i4,f8")
    return scipy.sparse.coo_array((cells["f2"], (cells["f0"] - 1, cells["f1"] - 1)))


VECTORS = {
    "word2vec": lambda path: load_word2vec(path, False),
    "word2vec-binary": lambda path: load_word2vec(path, True),
    "npy": lambda path: (path.with_suffix(".words.txt").read_text().split(), np.load(path)),
    "parquet": lambda path: (list(pd.read_parquet(path).word), np.stack(pd.read_parquet(path).vector)),
    "projector": load_projector,
}
MATRICES = {"npz": scipy.sparse.load_npz, "mtx": scipy.io.mmread, "glove": load_glove}


@pytest.mark.parametrize("kind", VECTORS)
def test_vectors(model, tmp_path, kind):
    model.export(tmp_path / f"out.{kind}", kind)
    words, vectors = VECTORS[kind](tmp_path / f"out.{kind}")
    assert words == model.words
    assert (vectors == np.asarray(model.vectors)).all()


@pytest.mark.parametrize("what", ["counts", "ppmi"])
@pytest.mark.parametrize("kind", MATRICES)
def test_matrices(model, tmp_path, kind, what):
    model.export(tmp_path / f"out.{kind}", kind, what=what)
    assert (MATRICES[kind](tmp_path / f"out.{kind}").toarray() == getattr(model, what).to_scipy().toarray()).all()
    assert [line.split()[0] for line in (tmp_path / "out.words.txt").read_text().splitlines()] == model.words


def test_counts_in_npz_carry_the_word_counts(model, tmp_path):
    model.export(tmp_path / "counts.npz")
    with np.load(tmp_path / "counts.npz") as members:
        assert members["word_counts"].dtype == np.int64
        assert members["word_counts"].tolist() == model.word_counts.tolist()
    assert scipy.sparse.load_npz(tmp_path / "counts.npz").nnz == model.counts.nnz
    assert (tmp_path / "counts.words.txt").read_text().splitlines() == model.words


def test_counts_in_matrix_market_carry_the_word_counts(project, tmp_path):
    project.write("corpus/a.txt", "".join(f"w{n} " * (n + 1) for n in range(90)))
    model = project.run({"vocab.min_count": 1}, until="reduce")
    model.export(tmp_path / "counts.mtx")
    banner, *comments, size = (tmp_path / "counts.mtx").read_text().splitlines()[: -model.counts.nnz]
    assert banner == "%%MatrixMarket matrix coordinate real general"
    assert size == f"90 90 {model.counts.nnz}"
    counts = [str(count) for count in range(90, 0, -1)]
    assert comments == ["%word_counts " + " ".join(counts[start : start + 40]) for start in (0, 40, 80)]
    assert (scipy.io.mmread(tmp_path / "counts.mtx").toarray() == model.counts.to_scipy().toarray()).all()


@pytest.mark.parametrize("kind", ["npz", "mtx"])
def test_ppmi_carries_no_word_counts(model, tmp_path, kind):
    model.export(tmp_path / f"ppmi.{kind}", what="ppmi")
    assert b"word_counts" not in (tmp_path / f"ppmi.{kind}").read_bytes()


def test_csv_opens_in_excel_with_no_formula(model, tmp_path):
    path, guarded = tmp_path / "out.csv", {"'=cmd|1", "'+1", "'-x", "'@a", 'say,"so"', "차"}
    model.export(path, "csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert guarded <= set(pd.read_csv(path).word)
    assert pd.read_csv(path)["count"].tolist() == model.word_counts.tolist()
    model.export(path, "csv", word="the", measure="pmi")
    assert guarded <= set(pd.read_csv(path).word)
    assert pd.read_csv(path).pmi.tolist() == pytest.approx([c.score for c in model.collocates("the", "pmi", topn=None)])


def test_somebody_elses_file_is_not_overwritten(model, tmp_path):
    (tmp_path / "out.words.txt").write_text("mine")
    with pytest.raises(ConfigError, match="--overwrite"):
        model.export(tmp_path / "out.npy", "npy")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.words.txt", "mine")]
    assert len(model.export(tmp_path / "out.npy", "npy", overwrite=True)) == 2
    with pytest.raises(ConfigError, match="not one of vectors"):
        model.export(tmp_path / "out.npy", "npy", what="counts")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((f"v.{kind}", kind) for kind in ("npy", "npz", "mtx", "parquet", "csv")),
        ("V.NPY", "npy"),
        *((name, "word2vec") for name in ("v.txt", "v.bin", "v.glove", "v.npy.txt", "npy")),
    ],
)
def test_without_a_format_the_suffix_decides(model, tmp_path, name, kind):
    model.export(tmp_path / name, None)
    model.export(tmp_path / "stated", kind)
    assert (tmp_path / name).read_bytes() == (tmp_path / "stated").read_bytes()


def test_a_stated_format_wins_over_the_suffix(model, tmp_path):
    model.export(tmp_path / "v.npy", "word2vec")
    assert (tmp_path / "v.npy").read_bytes().startswith(b"%d 20\n" % len(model))


@pytest.mark.parametrize(
    ("kind", "suffix", "codec"),
    [
        *((kind, "gz", gzip) for kind in ("txt", "npy", "npz", "mtx", "parquet", "csv")),
        *((kind, *each) for kind in ("npz", "parquet", "csv") for each in [("bz2", bz2), ("xz", lzma), ("zst", zstd)]),
        ("txt", "GZ", gzip),
    ],
)
def test_a_compression_suffix_compresses_repeatably(model, tmp_path, monkeypatch, kind, suffix, codec):
    plain = model.export(tmp_path / f"v.{kind}", None)
    packed = model.export(tmp_path / f"v.{kind}.{suffix}", None)
    assert packed[1:] == plain[1:]  # the word list
    content = Path(packed[0]).read_bytes()
    if kind == "npz":  # a zip that is written without seeking has its sizes elsewhere
        (tmp_path / "unpacked.npz").write_bytes(codec.decompress(content))
        assert (scipy.sparse.load_npz(tmp_path / "unpacked.npz") != model.counts.to_scipy()).nnz == 0
    else:
        assert codec.decompress(content) == Path(plain[0]).read_bytes()

    monkeypatch.setattr(time, "time", lambda: 2e9)
    later = model.export(tmp_path / f"later.{kind}.{suffix}", None)
    assert Path(later[0]).read_bytes() == content


@pytest.fixture
def held(monkeypatch):
    """These are the names that another program has open. As on Windows, no open file can be moved or replaced."""
    names = set()
    replace = Path.replace

    def replace_as_on_windows(source, target):
        ours = {Path(file.path).name for file in psutil.Process().open_files()}
        if {source.name, target.name} & (ours | names):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    return names


@pytest.mark.parametrize("name", ["v.npy", "v.csv.gz", "v.parquet", "v.npz.zst"])
def test_our_files_are_closed_before_they_are_moved(model, tmp_path, held, name):
    assert all(map(os.path.getsize, model.export(tmp_path / name, None)))


def test_a_file_that_another_program_holds_is_named_and_keeps_its_word_list(model, tmp_path, held):
    for name in ("v.npy", "v.words.txt"):
        (tmp_path / name).write_text("old")
    held.add("v.npy")
    with pytest.raises(TallyvecError, match=r"v\.npy: Access is denied\. Another program may have it open"):
        model.export(tmp_path / "v.npy", "npy", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_word_list_that_is_left_behind_is_said_not_to_match(model, tmp_path, held):
    held.add("v.words.txt")
    with pytest.raises(TallyvecError, match=r"v\.words\.txt: .*no longer matches .*v\.npy"):
        model.export(tmp_path / "v.npy", "npy")
