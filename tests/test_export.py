"""Each format is loaded by the tool that it is for."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from gensim.models import KeyedVectors
from google.protobuf import text_format
from tensorboard.plugins.projector import ProjectorConfig
from tensorboard.plugins.projector.projector_plugin import _read_tensor_tsv_file

from helpers import Project, constants, topic_corpus
from tallyvec import ConfigError

AWKWARD = ["=cmd|1", "+1", "-x", "@a", 'say,"so"', "차"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("export"))
    project.write("corpus/a.txt", topic_corpus(3, 8, 200) + " ".join(["the", *AWKWARD]))
    with constants({"store.arrays.CHUNK_BYTES": 512, "stages.reduce.LARGEST_BAND": 2000}):
        return project.run({"tokenize.tokenizer": "whitespace", "svd.dims": 20, "count.window": [1, 9]})


def load_word2vec(path, binary):
    keyed = KeyedVectors.load_word2vec_format(path, binary=binary)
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
