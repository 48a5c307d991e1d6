"""These tests check the methods paragraph, and its SHA-256 against that of the tokens written as text."""

import hashlib
import json
import pickle
import re

import numpy as np
import pytest
import scipy.sparse
import yaml

import tallyvec
from commands import invoke, json_of
from helpers import ROOT, topic_corpus
from tallyvec.model.methods import checksum
from tallyvec.model.methods.works import WORKS
from tallyvec.stages.tokenize import parts


def stated(text):
    return re.search(r"\b[0-9a-f]{64}\b", text)[0]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_hash_is_of_the_tokens_in_the_order_of_the_files(project):
    project.write("corpus/a.txt", "The cat, sat.\n\n...\n고양이 café\n")
    project.write("corpus/z.jsonl", '{"text": "Last\\none"}\n')
    project.settings["corpus.document"] = "line"
    assert stated(project.run(until="tokenize").methods()) == sha256("the cat sat\n고양이 café\nlast one\n")

    middle = topic_corpus(lines=300)
    project.write("corpus/m.txt", middle)  # the earlier shard is kept, and this file lies between its two
    model = project.run({"corpus.shard_size": "2KB"}, until="vocab")
    assert stated(model.methods()) == sha256(f"the cat sat\n고양이 café\n{middle}last one\n")


def test_a_document_that_runs_through_several_parts(project, monkeypatch):
    monkeypatch.setattr(parts, "PART_IDS", 50)
    monkeypatch.setattr(checksum, "_IDS_AT_ONCE", 7)
    texts = [topic_corpus(lines=200, seed=seed) for seed in range(2)]
    for number, text in enumerate(texts):
        project.write(f"corpus/{number}.txt", text)
    settings = {"corpus.document": "file", "corpus.shard_size": "1KB", "phrases": ["the t0w1"]}
    expected = "".join(" ".join(text.split()).replace("the t0w1 ", "the_t0w1 ") + "\n" for text in texts)
    assert stated(project.run(settings, until="vocab").methods()) == sha256(expected)


def test_the_hash_outlasts_the_tokens(project):
    text = topic_corpus(lines=60)
    project.write("corpus/a.txt", text)
    saved = project.run({"svd.dims": 4}).save(project.folder / "saved")
    invoke("clean", project.output)
    invoke("verify", project.output)
    assert not project.stored("tokenize/**/*")
    project.run({"svd.dims": 4})
    assert not project.computed
    fitted = pickle.loads(pickle.dumps(tallyvec.fit(text.splitlines(), svd={"dims": 4}, progress=False)))
    for model in (project.open(), tallyvec.open(saved), fitted):
        assert stated(model.methods()) == sha256(text)


def test_a_huge_corpus_is_hashed_only_when_asked(project, monkeypatch):
    monkeypatch.setattr(checksum, "MOST_TOKENS_UNASKED", 10)
    text = topic_corpus(lines=60)
    project.write("corpus/a.txt", text)
    project.count()
    invoke("clean", project.output)
    with pytest.warns(tallyvec.TallyvecWarning, match="lacks the SHA-256.*--until tokenize"):
        assert "480 tokens in 60 documents" in project.open().methods()
    assert stated(project.run(until="tokenize").methods()) == sha256(text)


def test_the_settings_the_tests_and_their_works(project):
    lines = topic_corpus(lines=90).splitlines()
    records = ({"year": 1990 + at % 3, "name": f"n{at % 7}", "text": line} for at, line in enumerate(lines))
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    project.settings |= {"slices.by": "year", "slices.unit": "name", "corpus.where": {"year": {"to": 1992}}}
    model = project.run({"count.window": [3, 1], "ppmi.transform": "root", "svd.dims": 5, "phrases": "auto"})
    paragraph, works = model.methods().split("\n\n")
    for fact in (
        f"{model.summary['tokens']} tokens in 60 documents",
        "year below 1992",
        f'"words" tokenizer (of tallyvec {tallyvec.__version__}',
        "3 tokens before and 1 after",
        "square-root transform",
        "5 dimensions",
        f"{model.summary['accuracy']:.2g}",
        '2 slices by the field "year"',
        'one value of "name"',
    ):
        assert fact in paragraph
    assert str(project.folder) not in paragraph
    assert set(WORKS.values()) - set(works.splitlines()) == {
        WORKS["Church and Hanks 1990"],
        WORKS["Levy, Goldberg and Dagan 2015"],
        WORKS["Schönemann 1966"],
    }

    chosen = json_of("methods", project.output, "--test", "changes", "--unit", "year")["methods"]
    assert "Benjamini, Y." in chosen and "Rayson" not in chosen and 'one value of "year"' in chosen
    with pytest.raises(tallyvec.ConfigError, match="'anova' is not one of keywords"):
        model.methods("anova")

    with pytest.warns(tallyvec.TallyvecWarning, match="lacks the values in corpus.where"):
        of_copy = tallyvec.open(model.save(project.folder / "saved")).methods()
    assert "chosen by their year." in of_copy and "…" not in of_copy


def test_a_custom_tokenizer_is_named_with_its_hash(project):
    project.write("corpus/a.txt", "a b c\n")
    project.write("splitting_for_methods.py", "def split(line):\n    return line.split()\n")
    model = project.run({"tokenize.tokenizer": "splitting_for_methods:split"}, until="vocab")
    assert f"has the hash {model.summary['versions']['splitting_for_methods:split']}" in model.methods()


def test_imported_counts_have_no_tokens_to_describe(project):
    scipy.sparse.save_npz(project.folder / "counts.npz", scipy.sparse.csr_array(np.eye(3) * 5 + 1))
    project.write("words.txt", "a 9\nb 8\nc 7\n")
    del project.settings["corpus.paths"]
    text = project.run({"corpus.counts": "counts.npz", "corpus.words": "words.txt"}, until="ppmi").methods()
    assert "3 words were kept" in text and "Church, K. W." in text and "SHA-256" not in text


def test_the_citation_file_has_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == tallyvec.__version__
