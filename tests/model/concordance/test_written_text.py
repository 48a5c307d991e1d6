"""A concordance gives each hit as it was written, whatever the format, the shards and the tokenizer."""

import gzip
import io
import json
import random
import re
import zipfile
from unittest import mock

import pandas as pd
import pytest

import tallyvec
from commands import invoke
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.model.concordance import excerpts, source_text
from tallyvec.model.concordance.token_spans import token_spans
from token_parts import parts_of

SPELLINGS = ["Tax", "TAX,", "(tax)", "Taxes;", "Café", "CAFE\u0301!", "it\u2019s", "Œuvre", "Straße.", "자동차", "3.14"]
TEXTS = [f"N{n} {' '.join(random.Random(n).choices(SPELLINGS, k=n % 17))}".strip() for n in range(120)]


def lines(hits):
    return [(hit.written_left, hit.written_word, hit.written_right) for hit in hits]


def brute(texts, width=2):
    for words in map(str.split, texts):
        for at, word in enumerate(words):
            if found := re.fullmatch(r"(\W*)(tax)(\W*)", word, re.IGNORECASE):
                before, after = words[max(0, at - width) : at], words[at + 1 : at + 1 + width]
                yield " ".join([*before, found[1]]), found[2], " ".join([found[3], *after])


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, half in (("b.txt", text[:60]), ("a.txt", text[60:])):
            archive.writestr(name, "\n".join(half))
    return content.getvalue()


FILES = {
    "a.txt": lambda: "\r\n\r\n".join(TEXTS).encode(),
    "utf16.txt": lambda: "\n".join(TEXTS).encode("utf-16"),
    "a.jsonl": lambda: "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode(),
    "a.txt.gz": lambda: gzip.compress("\n".join(TEXTS).encode()),
    "a.csv": lambda: pd.DataFrame({"text": [text.replace(" ", "\n", 2) for text in TEXTS]}).to_csv().encode(),
    "a.json": lambda: json.dumps([{"text": text} for text in TEXTS]).encode(),
    "a.parquet": lambda: pd.DataFrame({"text": TEXTS}).to_parquet(row_group_size=20),
    "a.zip": lambda: zipped(TEXTS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_in_many_shards_and_parts(project, monkeypatch, name):
    monkeypatch.setattr(source_text, "_SMALL_FILE", 0)
    project.write(f"corpus/{name}", FILES[name]())
    with parts_of(40):
        model = project.run({"corpus.shard_size": 2000, "corpus.document": "line"}, until="vocab")
    hits = model.concordance("tax", topn=None, width=2)
    assert lines(hits) == list(brute(TEXTS))
    assert set(map(tuple, model.concordance("tax", sample=5, width=2))) <= set(map(tuple, hits))


def test_the_iterator_gives_the_same_hits_and_reads_no_file_unless_asked(project):
    project.write("corpus/a.jsonl", FILES["a.jsonl"]())
    model = project.run(until="vocab")
    hits = model.concordance("tax", topn=None, width=2)
    with mock.patch.object(ShardReader, "read", side_effect=AssertionError):
        plain = list(model.iter_concordance("tax", width=2))
    assert plain == hits
    assert set(plain) == set(hits)
    assert [one != other for one, other in zip(plain[:2], [hits[0], hits[-1]], strict=True)] == [False, True]
    assert lines(model.iter_concordance("tax", width=2, written=True)) == list(brute(TEXTS))


def test_a_late_hit_reads_only_its_own_shard(project, monkeypatch):
    monkeypatch.setattr(source_text, "_SMALL_FILE", 0)
    project.write("corpus/a.jsonl", FILES["a.jsonl"]())
    model = project.run({"corpus.shard_size": 2000, "phrases.list": ["tax tax"]}, until="vocab")
    with mock.patch.object(ShardReader, "read", autospec=True, side_effect=ShardReader.read) as read:
        assert lines(model.concordance("n102")) == [("", "N102", "")]
    assert 0 < len(read.call_args_list) <= 2
    assert all(call.args[1].span[0] for call in read.call_args_list)


@pytest.mark.parametrize("joint", [" ", "\n"])
def test_a_context_runs_across_lines_and_shards(project, monkeypatch, joint):
    monkeypatch.setattr(source_text, "_SMALL_FILE", 0)
    project.write("corpus/a.txt", text := joint.join(TEXTS))
    with parts_of(40):
        model = project.run({"corpus.shard_size": 2000, "corpus.document": "file"}, until="vocab")
    assert lines(model.concordance("tax", topn=None, width=9)) == list(brute([text], width=9))
    for hit in model.concordance("tax", "café", topn=None, width=0):
        assert model.tokenize(hit.written_left) == hit.left.split()


def test_a_joined_phrase_may_cross_a_line(project):
    project.write("corpus/a.txt", 'We saw "New\nYork": or not? St. Louis, or\nnone.\n')
    model = project.run({"corpus.document": "file", "phrases.list": ["new york", "st louis"]}, until="vocab")
    assert lines(model.concordance("new york", width=1)) == [('saw "', "New York", '": or')]
    assert lines(model.concordance("not", width=1)) == [("or ", "not", "? St. Louis,")]
    assert lines(model.concordance("or", width=0)) == [("", "or", "")] * 2


def test_an_entrys_own_settings_markup_and_line_end_tokens(project):
    project.write("corpus/a.txt", "The <b>Café</b> &amp; Bar.\n".encode("cp1252"))
    entry = {"path": "corpus/a.txt", "encoding": "cp1252"}
    model = project.count({"corpus.paths": [entry], "corpus.strip": ["html"], "tokenize.line_end_token": "<eos>"})
    assert lines(model.concordance("café")) == [("The ", "Café", " & Bar.")]


def test_the_tokens_stand_in_for_text_that_cannot_be_had(project, monkeypatch):
    project.write("corpus/a.txt", "Raise the Tax!\n")
    project.write("corpus/b.txt", "No TAX, now.\nOne very long line about a tax\n")
    model = project.count()
    assert invoke("concordance", project.output, "tax", "now").stdout.startswith("No  TAX  , [now].")
    assert invoke("concordance", project.output, "tax", "now", "--tokens").stdout.startswith("no  tax  [now]")
    assert lines(model.concordance("tax", written=False)) == [(None, None, None)] * 3
    project.write("corpus/a.txt", "Raise the TAX!!\n")
    monkeypatch.setattr(excerpts, "_MOST_TOKENS", 5)
    with pytest.warns(tallyvec.TallyvecWarning, match="a.txt has changed"):
        assert [hit.written_word for hit in model.concordance("tax")] == [None, "TAX", None]


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens", "wanted"),
    [
        ("words", f"{'ab' * MAX_TOKEN_BYTES} a b", "a b", "a|b"),
        ("words", "\ufb01ne hy\xadphen İz ΟΔΟΣ", "fine hyphen iz οδος", "\ufb01ne|hy\xadphen|İz|ΟΔΟΣ"),
        ("chinese", "我喜欢北京。", "我 喜欢 北京", "我|喜欢|北京"),
        ("korean", "그 영화를 어제 봤는데, 정말 좋았다", "영화 어제 보다 정말 좋다", "영화를|어제|봤는데|정말|좋았다"),
        ("my:lemmas", "Then he went running to the cities.", "he go run city", "he|went|running|cities"),
    ],
)
def test_tokens_are_found_in_their_text(tokenizer, text, tokens, wanted):
    spans = token_spans(text, tokens.split(), tokenizer).tolist()
    assert "|".join(text[start:stop] for start, stop in spans) == wanted
    assert spans[-1][1] >= len(text) - 1
