"""The built-in tokenizers follow the brute-force rule in tests/support/oracle.py, wherever the text is cut."""

import io
import re
import sys
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import oracle
from helpers import counted
from tallyvec import TallyvecWarning
from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus import decoding
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.tokenizers.rules import RULES_BY_VERSION
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.kernels.characters import WHOLE_TOKEN, cut_points
from text_pieces import blocks_of, shards_of, tokenized

AWKWARD = "aZ19_ .,:'\u2019-=\n\r\t\0\x1c\x1e\x1f\x85\xa0\u2028\u200d\ufeff"
AWKWARD += "ΣσİßéÉ\u0301\u0338\u1100\u1161\u11a8한中٣²\u093f😀\u212b"
AWKWARD += "\xad\xad\u0640\u200e\u2060"  # often, since what matters is what stands on both sides of them
# Each group's characters mean something only beside each other.
GROUPS = [
    'צהל"\u05f4 \u200f',
    "lLa·\u0387 \xad",
    "می\u200c\u200d' \u0640",
    "👩❤🏽🇰🇷#1 a\u200d\ufe0f\u20e3\U000e0067\u2060",
]
anything = st.characters(codec="utf-8", exclude_characters=WHOLE_TOKEN)
texts = st.text(st.sampled_from(AWKWARD) | st.sampled_from(AWKWARD) | anything, max_size=60)
texts |= st.sampled_from(GROUPS).flatmap(lambda group: st.text(st.sampled_from(group), max_size=30))
rules = st.fixed_dictionaries(
    {
        "tokenizer": st.sampled_from(["words", "words", "whitespace"]),
        "lowercase": st.booleans(),
        "punctuation": st.sampled_from(["drop", "keep"]),
    }
)


def fast_documents(shards, document="line", **settings):
    """Tokenize the shards of a plain file, whose reader replaces our separators and ends the last document."""
    streams = [
        [re.sub(b"[\x1e\x1f]", b" ", block) for block in decoding.utf8_blocks(Stream("a", io.BytesIO(shard)), "utf-8")]
        for shard in shards
    ]
    streams[-1].append(b"\x1e")
    return tokenized(streams, Tokenizer(TokenizeConfig(**settings), document, None))


@settings(max_examples=5 * settings().max_examples)
@given(
    texts, rules, st.sampled_from(["line", "paragraph", "file"]), st.sampled_from([None, "<eos>"]), st.integers(1, 40)
)
@example("Don\u2019t pay 3.14, e-mail 1,000. 'ΟΔΟΣ' ΟΔΟΣ.Α", {}, "line", None, 7)
@example("a\n***\nb\n \xa0\nc !\n", {}, "paragraph", "<eos>", 2)
@example("Zei\xadtung 3\xad.\xad1 a\xad'\xadb e\xad\u0301 ΟΣ\xadΑ =\xad\u0338\n\xad\nb", {}, "paragraph", None, 3)
def test_the_fast_tokenizer_follows_the_rule_in_any_blocks_and_shards(text, rule, document, line_end, size):
    data, expected = text.encode(), oracle.documents(text, document, line_end, **rule)
    shards = shards_of(data, size, Tokenizer(TokenizeConfig(**rule), document, None)) or [b""]
    assert b"".join(shards) == data
    with mock.patch.object(decoding, "BLOCK_BYTES", size):
        assert fast_documents([data], document, line_end_token=line_end, **rule) == expected
    assert fast_documents(shards, document, line_end_token=line_end, **rule) == expected


@settings(max_examples=4 * settings().max_examples)
@given(texts, rules)
@example("a\xadb 3.\xad1 3\xad.1 a'\xadb a\xad'b =\xad\u0338", {"tokenizer": "words", "punctuation": "keep"})
def test_no_cut_point_changes_the_tokens(text, rule):
    data = text.encode()
    for cut in cut_points(data, rule["tokenizer"] == "whitespace"):
        halves = [oracle.tokens(half.decode(), **rule) for half in (data[:cut], data[cut:])]
        assert halves[0] + halves[1] == oracle.tokens(text, **rule)


@given(texts, st.integers(1, 5))
@example("Zei\xadtung \xad\xad\xa9", 1)
def test_blocks_may_end_inside_an_invisible_mark(text, size):
    data = f"{text}\n".encode()
    documents = tokenized([blocks_of(data, size)], Tokenizer(TokenizeConfig(), "file", None))
    assert [token for document in documents for token in document] == oracle.tokens(text)


@pytest.mark.parametrize("tokenizer", ["words", "whitespace", "builtins:str.split"])
def test_an_invisible_mark_is_no_part_of_a_token_a_stop_word_a_phrase_or_a_query(project, tokenizer):
    project.write("corpus/a.txt", "eine Zei\xadtu\u200eng hier\nei\ufeffne Zeitung Bad\u202c Ems")
    lists = {"vocab.stopwords": ["ei\xadn\u2060e"], "phrases": ["Ba\u200fd Ems"]}
    model = project.count({"tokenize.tokenizer": tokenizer} | lists)
    assert counted(model) == oracle.counted([["zeitung", "hier"], ["zeitung", "bad_ems"]])
    assert model.pair("Zeit\xadu\u2066ng", "hier")["word"] == "zeitung"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("İzmir izmir", "izmir izmir"),
        ("كت\u0640\u0640اب", "كتاب"),
        ('COL·LEGI 사과·배 צה"ל צה\u05f4ל "ל"', 'col·legi 사과 · 배 צה"ל צה"ל " ל "'),
        ("می\u200cروم\u200c \u200dx", "می\u200cروم x"),
        ("a👩🏽\u200d❤\ufe0f\u200d👨👍🏽👍b", "a 👩🏽\u200d❤\ufe0f\u200d👨 👍🏽 👍 b"),
        ("🇰🇷🇯🇵🇰 #\ufe0f\u20e3 1\ufe0f\u20e3", "🇰🇷 🇯🇵 🇰 #\ufe0f\u20e3 1\ufe0f\u20e3"),
        ("🏴\U000e0067\U000e0062\U000e007f!", "🏴\U000e0067\U000e0062\U000e007f !"),
    ],
)
def test_known_tokens(text, expected):
    assert fast_documents([text.encode()], punctuation="keep") == [expected.split()]


def test_a_model_of_the_second_rules_splits_text_as_its_corpus_was_split():
    tokenizer = Tokenizer(TokenizeConfig(punctuation="keep"), "file", None, rules=RULES_BY_VERSION[2])
    [tokens] = tokenizer.split_records(["İl·lu Zei\xadtu\u200eng x\u200c 👍🏽\x1e".encode()])
    assert tokens == ["i\u0307l", "·", "lu", "zeitu", "ng", "x\u200c", "👍", "🏽"]


def test_a_query_is_spelled_as_the_corpus(project):
    project.write("corpus/a.txt", 'izmir צה"ל می\u200cروم')
    model = project.count()
    assert [word in model for word in ("İZMİR", "צה\u05f4ל", "می\u200cروم\u200c")] == [True] * 3


def test_every_character_of_the_first_two_planes():
    points = (point for point in range(min(sys.maxunicode, 0x20000)) if not 0xD800 <= point < 0xE000)
    text = " ".join(f"a{chr(point)}1" for point in points)
    assert fast_documents([text.encode()], punctuation="keep") == oracle.documents(text, punctuation="keep")


@pytest.mark.parametrize("separator", [",", ".", "，", "😀", " " * 70_000, "-" * 70_000], ids=range(6))
def test_a_line_without_spaces_or_with_long_gaps_has_no_limit(separator):
    text = separator.join(["ab", "cd"] * (300_000 // (len(separator) + 2)))
    assert fast_documents([text.encode()]) == [["ab", "cd"] * (text.count("ab"))]


def test_an_overlong_token_is_a_counted_skip(project):
    project.write("corpus/a.txt", f"a {'한' * 2_000_000} b {'y' * 10_000} {'z' * 10_001} c")
    with pytest.warns(TallyvecWarning, match="Skipped 2 tokens of over 10,000 bytes"):
        model = project.count({"corpus.shard_size": "1MB"})
    assert counted(model) == oracle.counted([["a", "b", "y" * 10_000, "c"]])
