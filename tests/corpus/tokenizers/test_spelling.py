"""NFKC and Turkish lower case: the same tokens in any blocks and shards, and the same spelling for queries."""

import io
import sys
import unicodedata
from functools import partial

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import oracle
from helpers import constants
from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.containers.seek_points import entrances_of
from tallyvec.corpus.cut_points import first_edge
from tallyvec.corpus.reading.byte_ranges import Span
from tallyvec.corpus.tokenizers.normalize import _last_boundary
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.corpus.tokenizers.spacing import Spacing, spacing_warnings
from tallyvec.corpus.tokenizers.tokens import Tokenizer

AWKWARD = "aIİıi1 .,'\n\xad\u0640Σ™ﬁＩ．，´ͺ½㎏ｶﾞㄱㅏ\u1100\u1161\u11a8\u0301\u0307\u0323\u3000\ufdfa\ufe70\ufe71𝐈"
texts = st.text(st.sampled_from(AWKWARD), max_size=40)
rules = st.fixed_dictionaries(
    {
        "tokenizer": st.sampled_from(["words", "words", "whitespace"]),
        "normalize": st.sampled_from(["nfc", "nfkc", "nfkc"]),
        "lowercase": st.sampled_from([True, False, "turkish"]),
        "punctuation": st.sampled_from(["drop", "keep"]),
    }
)


def documents(text, size=1 << 19, shard_size=1 << 30, **rule):
    tokenizer = Tokenizer(TokenizeConfig(**rule), "line", None)
    data = f"{text}\n".encode()
    lines = b""
    for index in range(len(data) // shard_size + 1):
        plain = entrances_of(io.BytesIO(data), "a", len(data), None, 0)
        shard = b"".join(Span(plain, len(data), shard_size, index, partial(first_edge, rule=tokenizer.rule)).contents())
        blocks = [shard[start : start + size] for start in range(0, len(shard), size)]
        lines += b"".join(map(bytes, tokenizer.tokens(blocks, Spacing())))
    return [document.split() for document in lines.decode().split("\n\n") if document.split()]


def expected(text, normalize, lowercase, **rule):
    text = unicodedata.normalize(normalize.upper(), oracle.INVISIBLE.sub("", text))
    if lowercase == "turkish":
        text = text.translate(str.maketrans("İI", "iı"))
    return oracle.documents(text, lowercase=bool(lowercase), **rule)


def test_known_spellings():
    assert documents("ﬁne ＡＩ Java™s ３．１ ｶﾞ", normalize="nfkc") == [["fine", "ai", "javatms", "3.1", "ガ"]]
    assert documents("İstanbul I\u0307ZMI\u0307R", lowercase="turkish") == [["istanbul", "izmir"]]
    assert documents("ISPARTA", lowercase="turkish") == [["ısparta"]]


@settings(max_examples=5 * settings().max_examples)
@given(texts, rules, st.integers(1, 12))
@example("a™b ͺ\nc", {"normalize": "nfkc", "lowercase": True}, 2)
def test_any_blocks_and_shards_give_the_tokens_of_the_whole(text, rule, size):
    with constants({"corpus.cut_points.SMALLEST_BLOCK": 0}):
        assert documents(text, shard_size=size, **rule) == expected(text, **rule)
        if rule["normalize"] == "nfkc":
            assert documents(text, size, **rule) == expected(text, **rule)


def test_no_block_starts_with_a_character_that_composes():
    parts = (unicodedata.decomposition(chr(point)).split() for point in range(min(sys.maxunicode, 0x20000)))
    seconds = {chr(int(pair[1], 16)) for pair in parts if len(pair) == 2 and not pair[0].startswith("<")}
    assert [second for second in seconds if _last_boundary(second) is not None] == []


def test_nfkc_takes_a_long_line_without_spaces():
    assert documents("ａb，" * 50_000, 70_001, normalize="nfkc") == [["ab"] * 50_000]


@pytest.mark.parametrize("segmenter", [None, Segmenter("builtins:str.split")])
@pytest.mark.parametrize(("lowercase", "dotted"), [(True, 2), (False, 0), ("turkish", 0)])
def test_the_dotted_capital_is_counted_where_turkish_would_change_the_words(segmenter, lowercase, dotted):
    spacing = Spacing()
    tokenizer = Tokenizer(TokenizeConfig(lowercase=lowercase), "line", segmenter)
    list(tokenizer.tokens(["İki İl ağaç\n".encode()], spacing))
    assert spacing.dotted == dotted


def test_turkish_is_suggested_only_where_the_letter_is_common():
    [advice] = spacing_warnings([Spacing(dotted=5)], 1000)
    assert "tokenize.lowercase: turkish" in advice
    assert not spacing_warnings([Spacing(dotted=5)], 100_000)
    assert not spacing_warnings([], 0)


@pytest.mark.parametrize("tokenizer", ["words", "builtins:str.split"])
def test_stop_words_and_queries_are_spelled_as_the_corpus(project, tokenizer):
    project.write("corpus/a.txt", "İstanbul ﬁlm ılık İÇİN istanbul Ｉlık için")
    spelling = {"tokenize.tokenizer": tokenizer, "tokenize.normalize": "nfkc", "tokenize.lowercase": "turkish"}
    model = project.count(spelling | {"vocab.stopwords": ["İçｉn"]})
    assert dict(zip(model.words, model.word_counts, strict=True)) == {"istanbul": 2, "ılık": 2, "film": 1}
    assert [model.pair(word, "film")["word"] for word in ("İSTANBUL", "ＩLIK")] == ["istanbul", "ılık"]
