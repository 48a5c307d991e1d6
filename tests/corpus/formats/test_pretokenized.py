"""Tokens that come as tokens stay whole, and a treebank's sentences know their document."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oracle
import tallyvec
from helpers import counted

TOKENS = ["Hà Nội", "sends", "E-mail", "...", "to", "U.S.", ",", "don\u2019t", "100\xa0000", "'s"]
WORDS = ["hà_nội", "sends", "e-mail", "to", "u.s.", "don't", "100_000", "'s"]


def sentence(tokens, *comments):
    rows = (f"{number}\t{token}" + "\t_" * 8 for number, token in enumerate(tokens, 1))
    return "\n".join([*(f"# {comment}" for comment in comments), *rows, "\n"])


def write(project, suffix, documents):
    if suffix == "conllu":
        project.write("corpus/a.conllu", "".join(map(sentence, documents)))
    elif suffix == "jsonl":
        project.write("corpus/a.jsonl", "".join(json.dumps({"text": tokens}) + "\n" for tokens in documents))
    else:
        pq.write_table(pa.table({"text": documents}), project.write("corpus/a.parquet", ""))


@pytest.mark.parametrize("suffix", ["conllu", "jsonl", "parquet"])
def test_a_files_tokens_stay_whole_beside_plain_text(project, suffix):
    write(project, suffix, [TOKENS] * 12)
    project.write("corpus/b.txt", "an e-mail")
    model = project.count({"corpus.shard_size": "1KB"})
    assert counted(model) == oracle.counted([WORDS] * 12 + [["an", "e", "mail"]])
    assert model.pair("Hà Nội", "E-mail")["word"] == "hà_nội"
    assert "U.S." in model


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"tokenize.punctuation": "keep"}, [*WORDS, "...", ","]),
        ({"vocab.stopwords": ["Hà Nội", "e-mail"]}, set(WORDS) - {"hà_nội", "e-mail"}),
        ({"tokenize.tokenizer": "whitespace", "tokenize.lowercase": False}, ["_".join(t.split()) for t in TOKENS]),
        ({"tokenize.tokenizer": "builtins:str.split"}, [word.replace("n't", "n\u2019t") for word in WORDS]),
    ],
)
def test_the_settings_still_apply(project, settings, expected):
    write(project, "conllu", [TOKENS])
    assert set(project.count(settings).words) == set(expected)


def test_a_listed_phrase_may_hold_such_a_token(project):
    write(project, "conllu", [["an", "E-mail", "address"]])
    project.write("corpus/b.txt", "e-mail address")
    assert set(project.count({"phrases": ["e-mail address"]}).words) == {"an", "e-mail_address", "e_mail_address"}


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_list_of_sentences_is_text(project, suffix):
    documents = [["the mill turns", "it grinds"], ["Hi!", "Hello.", "Any flour?"]]
    write(project, suffix, documents)
    assert counted(project.count()) == oracle.counted([oracle.tokens(" ".join(each)) for each in documents])


def test_fit_and_embed_keep_tokens_whole():
    tokens = ["New York", "e-mail", "U.S."]
    model = tallyvec.fit([tokens, tokens[:2]], vocab={"min_count": 1}, svd={"dims": 2}, progress=False)
    assert model.words == ["New_York", "e-mail", "U.S."]
    assert "New York" in model
    assert model.embed([[token] for token in tokens]).any(axis=1).all()


def document(name, genre):
    start = [f"newdoc id = {name}", *([f"genre = {genre}"] if genre else []), f"newpar id = {name}1"]
    first = sentence(["a", "b"], *start) + sentence(["b", "c"]) * 29
    return first + sentence(["c", "a"], f"newpar id = {name}2") + sentence(["a", "b"]) * 9


def sizes(model):
    return {name: model.slice(name).documents for name in model.slices}


@pytest.mark.parametrize(
    ("name", "by", "expected"),
    [
        ("a.conllu", "newdoc id", {"x": 40, "y": 40, "z": 40}),
        ("a.conllu", "newpar id", {f"{name}{number}": size for name in "xyz" for number, size in ((1, 30), (2, 10))}),
        ("a.conllu.gz", "newdoc id", {"x": 40, "y": 40, "z": 40}),
    ],
)
def test_an_id_labels_the_later_sentences_in_any_shard(project, name, by, expected):
    content = (document("x", "news") + document("y", None) + document("z", "poem")).encode()
    project.write(f"corpus/{name}", gzip.compress(content) if name.endswith(".gz") else content)
    assert sizes(project.run({"slices.by": by, "corpus.shard_size": "2KB"}, until="slicecounts")) == expected


def test_a_documents_metadata_ends_with_it(project):
    project.write("corpus/a.conllu", document("x", "news") + document("y", None) + document("z", "poem"))
    with pytest.warns(tallyvec.TallyvecWarning, match="no slice"):
        model = project.run({"slices.by": "genre", "corpus.shard_size": "1KB"}, until="slicecounts")
    assert sizes(model) == {"news": 40, "poem": 40}


def test_a_skipped_sentence_still_starts_its_document(project):
    broken = document("y", None).replace("1\ta\t_", "1\ta", 1)
    project.write("corpus/a.conllu", document("x", None) + broken)
    with pytest.warns(tallyvec.TallyvecWarning, match="Skipped 1 bad"):
        model = project.run({"slices.by": "newdoc id", "corpus.on_bad_record": "skip"}, until="slicecounts")
    assert sizes(model) == {"x": 40, "y": 39}
