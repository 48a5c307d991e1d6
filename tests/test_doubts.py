import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import topic_corpus
from tallyvec.config import CorpusConfig
from tallyvec.corpus.formats.doubts import TABLE, WRAPPED, doubts_about

WORDS = "the a of miller grinds wheat and baker buys flour while children eat yesterday's bread in silence"


def sentences(count, fewest=4, most=25):
    draw = random.Random(count)
    return [" ".join(draw.choices(WORDS.split(), k=draw.randint(fewest, most))) for _ in range(count)]


def prose(count):
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences(count))


def lines(each, end="\n"):
    return "".join(line + end for line in each)


def doubts(text, **settings):
    return doubts_about(text[: 1 << 16], CorpusConfig(paths="a", **settings))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["id\treview\tlabel"], "{0}\t{1}\t1"),
        ([], "{0}\t{1}"),
        ([], "{1}\t{2}"),
        (["id,review,label"], '{0},"{1}, too",{2}'),
        ([], "{2};{1}"),
        ([], "LJ-{0}|{1}|{1}"),
    ],
)
def test_a_table(header, row, end):
    text = lines([*header, *(row.format(n, s, ["pos", "neg"][n % 2]) for n, s in enumerate(sentences(30)))], end)
    assert doubts(text) == [TABLE]
    assert doubts(text, format="text") == []


@pytest.mark.parametrize("width", [45, 70, 80, 120])
@pytest.mark.parametrize("between", ["\n\n", "\n    ", "\r\n\r\n"])
def test_wrapped_prose(width, between):
    text = between.join(textwrap.fill(prose(count), width) for count in range(5, 40))
    assert doubts(text) == [WRAPPED]
    assert doubts(text, document="paragraph") == doubts(text, document="file") == []


def test_paragraphs_with_a_ragged_margin():
    assert doubts("\n\n".join("\n".join(sentences(count, 12, 13)) + "." for count in range(5, 9))) == [WRAPPED]


ORDINARY = {
    "a sentence a line": lines(f"{sentence.capitalize()}, too." for sentence in sentences(300, 9, 12)),
    "bare sentences": lines(sentences(300, 4, 18)),
    "a paragraph a line": lines((prose(count) for count in range(1, 30)), "\n\n"),
    "tweets": lines(f"@u{n} {sentence}"[:140] for n, sentence in enumerate(sentences(300, 10, 40))),
    "words": lines(WORDS.split() * 9),
    "words and counts": lines(f"{word}\t{n}" for n, word in enumerate(WORDS.split())),
    "verse": lines(("\n".join(sentences(count, 5, 8)) + "." for count in range(4, 9)), "\n\n"),
    "long verse": lines(("\n".join(map(str.capitalize, sentences(n, 12, 13))) + "." for n in range(4, 9)), "\n\n"),
    "indented": lines(f"\t{sentence}" for sentence in sentences(30)),
    "openings": lines(f"{word}, {rest}" for word, rest in zip(WORDS.split(), sentences(30), strict=False)),
    "topics": topic_corpus(),
    "many topics": topic_corpus(topics=300, words=900),
    "equal lines": lines(sentences(300, 13, 13)),
    "one line again": lines(sentences(1, 13, 13) * 300),
    "empty": "",
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_text(kind):
    assert doubts(ORDINARY[kind]) == []


@given(st.lists(st.sampled_from([*'\n\r\t,;|" \0\x0cA.', "\n", "word " * 9]), max_size=80))
def test_any_text_is_taken(pieces):
    assert doubts("".join(pieces)) in ([], [TABLE], [WRAPPED])
