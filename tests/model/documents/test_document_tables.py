"""`documents` and `document_terms` agree with a direct count of the files, and so do their exports."""

import datetime
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

import tallyvec
from commands import invoke
from tallyvec import ConfigError
from tallyvec.model.documents import table, terms

FIELDS = ["count", "line", "movie id", "party"]


def records():
    """Return records by file. Each has a word that is too rare for the vocabulary, and some have no other."""
    draw = random.Random(0)
    return {
        name: [
            {
                "text": " ".join([*draw.choices("abcdefgh", k=draw.randrange(9)), f"rare{name[0]}{at}"]),
                "party": draw.choice(["=left", "right", None]),
                "movie id": at,
                "line": "red",
                "count": at / 2,
            }
            for at in range(size)
        ]
        for name, size in {"a.jsonl": 40, "b.jsonl": 90, "c.jsonl": 3}.items()
    }


RECORDS = [(name, line, record) for name, own in records().items() for line, record in enumerate(own, 1)]


def run(folder, **sections):
    for name, own in records().items():
        (folder / name).write_text("".join(json.dumps(record) + "\n" for record in own))
    corpus = {"paths": str(folder / "*.jsonl"), "shard_size": 2000, **sections.pop("corpus", {})}
    config = {"corpus": corpus, "output": folder / "out", "vocab": {"min_count": 2}, "svd": {"dims": 2}}
    return tallyvec.run(config | sections, progress=False)


def counts(model, chosen=RECORDS):
    return [[record["text"].split().count(word) for word in model.words] for _, _, record in chosen]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("documents")


@pytest.fixture(scope="module")
def model(folder):
    with pytest.warns(tallyvec.TallyvecWarning, match="in no slice"):
        return run(folder, corpus={"fields": FIELDS}, slices={"by": "party"})


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(terms, "BLOCK_TOKENS", 50)
    monkeypatch.setattr(table, "PAGE_ROWS", 7)


def test_rows_have_places_tokens_and_fields(model):
    found = [(Path(row.file).name, row.line, row.record, row.tokens, *row[5:]) for row in model.documents()]
    assert found == [
        (name, line, None, len(record["text"].split()), *map(record.get, FIELDS)) for name, line, record in RECORDS
    ]


def test_a_field_of_any_name_can_be_reached(model):
    row = model.documents()[3]
    assert (row.document, row.line, row.field_line, row["movie id"], row.count) == (3, 4, "red", 3, 1.5)
    assert pickle.loads(pickle.dumps(row))._asdict() == row._asdict()
    with pytest.raises(AttributeError, match=r"no 'year'.*party"):
        _ = row.year
    frame = pd.DataFrame(model.documents())
    assert list(frame) == ["document", "file", "line", "record", "tokens", "count", "field_line", "movie id", "party"]
    assert frame["movie id"].tolist() == [record["movie id"] for _, _, record in RECORDS]


@pytest.mark.parametrize("slice", [None, "right"])
def test_indexing_agrees_with_iteration(model, slice):
    documents = model.documents(slice=slice)
    rows = list(documents)
    assert [documents[at] for at in range(-len(rows), len(rows))] == rows * 2
    assert (documents[30:2:-3], documents[5:5], documents[-4:]) == (rows[30:2:-3], [], rows[-4:])
    assert documents == rows == pickle.loads(pickle.dumps(documents))
    with pytest.raises(IndexError):
        documents[len(rows)]


def test_terms_are_counted_for_the_corpus_a_slice_and_a_group(model):
    assert model.document_terms().to_scipy().toarray().tolist() == counts(model)
    assert pickle.loads(pickle.dumps(model.document_terms())).toarray().tolist() == counts(model)
    assert len(list(model.document_terms().blocks())) > 5
    right = [each for each in RECORDS if each[2]["party"] == "right"]
    early = [each for each in RECORDS if each[2]["count"] < 5]
    for side, chosen in (("right", right), (model.where(count=(0, 5)), early)):
        assert [row.document for row in model.documents(slice=side)] == list(map(RECORDS.index, chosen))
        assert model.document_terms(slice=side).to_scipy().toarray().tolist() == counts(model, chosen)


def test_a_run_without_fields_answers_from_its_tokens(model, tmp_path):
    plain = run(tmp_path)
    assert [row[2:] for row in plain.documents()] == [row[2:5] for row in model.documents()]
    assert plain.document_terms().to_scipy().toarray().tolist() == counts(plain)


@pytest.mark.parametrize("fields", [None, {"by": "path"}])
def test_a_document_in_several_shards_is_one_row(fields, tmp_path):
    (tmp_path / "a.txt").write_text("a b c\n" * 1000)
    (tmp_path / "b.txt").write_text("c c")
    corpus = {"paths": str(tmp_path / "*.txt"), "document": "file", "shard_size": 2000}
    config = {"corpus": corpus, "slices": fields, "output": tmp_path / "out", "svd": {"dims": 2}}
    model = tallyvec.run(config, progress=False)
    assert [row.tokens for row in model.documents()] == [3000, 2]
    assert model.document_terms().to_scipy().toarray().tolist() == [[1000] * 3, [2, 0, 0]]
    assert model.document_terms().nnz == 4


def test_a_copy_with_documents_has_the_terms(model, tmp_path):
    with pytest.warns(tallyvec.TallyvecWarning, match="can rebuild"):
        copy = tallyvec.open(model.save(tmp_path / "copy", documents=True))
    assert copy.document_terms().to_scipy().toarray().tolist() == counts(model)
    assert [row[4:] for row in copy.documents()] == [row[4:] for row in model.documents()]


@pytest.mark.parametrize(("name", "read"), [("t.npz", scipy.sparse.load_npz), ("t.mtx.gz", scipy.io.mmread)])
def test_terms_export(model, tmp_path, name, read):
    matrix, words = model.document_terms().export(tmp_path / name)
    assert read(matrix).toarray().tolist() == counts(model)
    assert Path(words).read_text().split() == model.words


def test_documents_export(model, tmp_path):
    documents = model.documents()
    [name] = documents.export(tmp_path / "d.parquet")
    assert pyarrow.parquet.read_table(name).to_pylist() == [row._asdict() for row in documents]
    frame = pd.read_csv(documents.export(tmp_path / "d.csv")[0])
    assert (tuple(frame), len(frame)) == (documents.columns, len(RECORDS))
    assert set(frame["party"].dropna()) == {"'=left", "right"}
    with pytest.raises(ConfigError, match="csv, parquet"):
        documents.export(tmp_path / "d.xlsx")


def test_export_takes_them_by_name(model, tmp_path):
    right = model.slice("right")
    assert len(pd.read_csv(right.export(tmp_path / "d.csv", what="documents")[0])) == right.documents
    matrix, _ = model.export(tmp_path / "t.npz", what="document_terms")
    assert scipy.sparse.load_npz(matrix).toarray().tolist() == counts(model)


def test_parquet_holds_dates_lists_and_mixed_values(tmp_path):
    day = datetime.date(2020, 1, 2)
    columns = {"day": [day, None], "tags": [["a"], ["b", "c"]], "size": [1, 2.5], "mixed": [1, "x"]}
    frame = pd.DataFrame({"text": ["a b", "b a c"], **columns})
    settings = {"corpus": {"fields": list(columns)}, "vocab": {"min_count": 1}, "svd": {"dims": 2}}
    [name] = tallyvec.fit(frame, progress=False, **settings).documents().export(tmp_path / "d.parquet")
    assert pyarrow.parquet.read_table(name, columns=list(columns)).to_pydict() == columns | {"mixed": ["1", "x"]}


def test_the_commands(model, folder, tmp_path):
    def output(*arguments):
        return invoke(arguments[0], folder / "out", *arguments[1:]).stdout

    assert len(output("documents").splitlines()) == 1 + 20
    assert json.loads(output("documents", "-n", 2, "--json")) == [row._asdict() for row in model.documents()[:2]]
    output("documents", "--slice", "party=right", "--csv", tmp_path / "d.csv")
    output("document-terms", tmp_path / "t.npz", "--slice", "party=right")
    lengths = scipy.sparse.load_npz(tmp_path / "t.npz").sum(axis=1)
    assert np.array_equal(pd.read_csv(tmp_path / "d.csv")["tokens"], lengths + 1)
