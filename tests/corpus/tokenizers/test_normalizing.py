"""The kernels normalise and check text exactly as Python does, and leave only rare words to it."""

import itertools
import sys
import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import oracle
from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.tokenizers.text_checks import TextSigns
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.kernels.characters import CLASSES, INVISIBLE, SPECIAL_UPPER, WHOLE_TOKEN, _classify
from tallyvec.kernels.normalizing import survey
from tallyvec.kernels.utf8 import is_utf8
from text_pieces import tokenized

CHARACTERS = [chr(point) for point in range(min(sys.maxunicode, 0x20000)) if not 0xD800 <= point < 0xE000]
CAPITALS = [char for char in CHARACTERS if char.lower() != char]
MARKS = [char for char in CHARACTERS if unicodedata.combining(char)]
COMPOSITES = [char for char in CHARACTERS if unicodedata.decomposition(char)[:1] not in ("", "<")]
GAP = " x" * 120 + " "  # keeps a word out of the span that takes its neighbour to Python

pieces = st.one_of(
    st.sampled_from([*"ΣΣΑσİIıiJaé.'\u2019: \xa0\n\xad\u0301\u0307\u030c\u0323\u0345\u1100\u1161\u11a8가", GAP]),
    st.sampled_from(CAPITALS),
    st.sampled_from(MARKS),
    st.sampled_from(COMPOSITES).flatmap(lambda char: st.sampled_from([char, unicodedata.normalize("NFD", char)])),
    st.characters(codec="utf-8", exclude_characters=WHOLE_TOKEN + "\r\x1e\x1f"),
)


def tokens(text, **rule):
    documents = tokenized([[f"{text}\n".encode()]], Tokenizer(TokenizeConfig(**rule), "file", None))
    return [token for document in documents for token in document]


def by_python(text, lowercase):
    text = unicodedata.normalize("NFC", oracle.INVISIBLE.sub("", text))
    if lowercase == "turkish":
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower() if lowercase else text


@settings(max_examples=5 * settings().max_examples)
@given(st.lists(pieces, max_size=12).map("".join), st.sampled_from([True, False, "turkish"]))
@example("Σ ΣΑ ΑΣ ΑΣ.Α Α.Σ Α'Σ\u0301 \xa0Σ", True)
@example(f"IŞIK{GAP}İZMİR{GAP}I\u0307", "turkish")
@example(f"J\u030c{GAP}Ⱥ{GAP}ẞ{GAP}a\u0315\u0316{GAP}é\u0323", True)
def test_the_tokens_are_spelled_as_by_unicodedata_and_str_lower(text, lowercase):
    assert tokens(text, tokenizer="whitespace", lowercase=lowercase) == by_python(text, lowercase).split()


def test_every_capital_and_every_composite_by_itself():
    decomposed = [unicodedata.normalize("NFD", char) for char in [*COMPOSITES, "가", "각"]]
    half_composed = [unicodedata.normalize("NFC", word[:-1]) + word[-1] for word in decomposed]
    text = GAP.join(CAPITALS + COMPOSITES + decomposed + half_composed)
    assert tokens(text, tokenizer="whitespace") == by_python(text, True).split()


@pytest.mark.parametrize(
    "text",
    ["Él ÜBER Łódź", "Στην Αθήνα", "Москва", "İzmir IŞIK", "Việt Ấn", "한국어", "ज़्यादा हिन्दी", "বাংলা", "ผู้ใหญ่", "كَتَبَ"],
)
def test_ordinary_text_needs_no_python(text):
    assert not len(survey(text.encode(), INVISIBLE | SPECIAL_UPPER).spans)


def test_only_the_word_that_needs_python_is_left_to_it():
    text = f"É{GAP}cafe\u0301s{GAP}É".encode()
    assert [text[start:stop].decode() for start, stop in survey(text).spans] == ["cafe\u0301s"]


def test_each_dotted_capital_is_one_sign_of_turkish():
    signs = TextSigns()
    list(Tokenizer(TokenizeConfig(), "file", None).tokens([f"İki{GAP}İ\xadki\n".encode()], signs))
    assert signs.dotted == 2


def test_pages_that_are_filled_from_one_character_are_uniform():
    points = range(0x4D00, 0xD800)
    survey("".join(map(chr, points)).encode())
    assert CLASSES[points].tolist() == list(map(_classify, points))


def decodes(data):
    return data.decode(errors="ignore").encode() == data


def test_the_check_of_utf8_agrees_with_python_at_the_limits_of_every_range():
    limits = bytes.fromhex("7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")
    for data in map(bytes, itertools.product(limits, limits, b"a\x80\xbf\xc2", b"a\x80\xe1", b"a\x80")):
        assert is_utf8(data) == decodes(data), data


@given(st.text(max_size=200), st.binary(max_size=2), st.integers(0, 400))
def test_the_check_of_utf8_finds_an_error_anywhere(text, inserted, at):
    data = text.encode()[:at] + inserted + text.encode()[at:]
    assert is_utf8(data) == decodes(data)
    assert is_utf8(data[:at]) == decodes(data[:at])
