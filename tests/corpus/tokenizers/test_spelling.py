"""NFKC and Turkish lower case: the same tokens in any blocks and shards, and the same spelling for queries."""

import sys
import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import oracle
from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.tokenizers.normalize import _last_boundary
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from text_pieces import blocks_of, shards_of, tokenized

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
    shards = shards_of(f"{text}\n".encode(), shard_size, tokenizer)
    return tokenized([blocks_of(shard, size) for shard in shards], tokenizer)


def expected(text, normalize, lowercase, **rule):
    text = unicodedata.normalize(normalize.upper(), oracle.INVISIBLE.sub("", text))
    if lowercase == "turkish":
        text = text.translate(str.maketrans("İI", "iı"))
    return oracle.documents(text, lowercase=bool(lowercase), **rule)


def test_known_spellings():
    assert documents("ﬁne ＡＩ Java™s ３．１ ｶﾞ", normalize="nfkc") == [["fine", "ai", "javatms", "3.1", "ガ"]]
    assert documents("İstanbul I\u0307ZMI\u0307R", lowercase="turkish") == [["istanbul", "izmir"]]
    assert documents("ISPARTA", lowercase="turkish") == [["ısparta"]]


@settings(max_examples=2 * settings().max_examples)
@given(texts, rules, st.integers(1, 12))
@example("a™b ͺ\nc", {"normalize": "nfkc", "lowercase": True}, 2)
def test_any_blocks_and_shards_give_the_tokens_of_the_whole(text, rule, size):
    assert documents(text, shard_size=size, **rule) == expected(text, **rule)
    if rule["normalize"] == "nfkc":
        assert documents(text, size, **rule) == expected(text, **rule)


def test_no_block_starts_with_a_character_that_composes():
    parts = (unicodedata.decomposition(chr(point)).split() for point in range(min(sys.maxunicode, 0x20000)))
    seconds = {chr(int(pair[1], 16)) for pair in parts if len(pair) == 2 and not pair[0].startswith("<")}
    assert [second for second in seconds if _last_boundary(second) is not None] == []


def test_nfkc_takes_a_long_line_without_spaces():
    assert documents("ａb，" * 50_000, 70_001, normalize="nfkc") == [["ab"] * 50_000]


@pytest.mark.parametrize("tokenizer", ["words", "builtins:str.split"])
def test_stop_words_and_queries_are_spelled_as_the_corpus(project, tokenizer):
    project.write("corpus/a.txt", "İstanbul ﬁlm ılık İÇİN istanbul Ｉlık için")
    spelling = {"tokenize.tokenizer": tokenizer, "tokenize.normalize": "nfkc", "tokenize.lowercase": "turkish"}
    model = project.count(spelling | {"vocab.stopwords": ["İçｉn"]})
    assert dict(zip(model.words, model.word_counts, strict=True)) == {"istanbul": 2, "ılık": 2, "film": 1}
    assert [model.pair(word, "film")["word"] for word in ("İSTANBUL", "ＩLIK")] == ["istanbul", "ılık"]
