"""`corpus.document: auto` reads prose that is wrapped at a fixed width by paragraphs, and other text by lines."""

import gzip
import io
import json
import random
import tarfile
import textwrap
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import counted, topic_corpus
from reading import as_documents, text_in_shards
from tallyvec.api.previewing import preview
from tallyvec.config.file import load_config
from tallyvec.corpus.formats.text.paragraphs import joined_between_blank_lines, joined_without_blank_lines, line_joiner

WORDS = "the a of miller grinds wheat and baker buys flour while children eat yesterday's bread in silence"
KOREAN = "방앗간 주인이 밀을 빻고 빵집에서는 밀가루를 산다 아이들은 어제의 빵을 조용히 먹었다 그리고 또"


def sentences(count, fewest=4, most=25, words=WORDS):
    draw = random.Random(count)
    return [" ".join(draw.choices(words.split(), k=draw.randint(fewest, most))) for _ in range(count)]


def prose(count, words=WORDS):
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences(count, words=words))


def lines(each, end="\n"):
    return "".join(line + end for line in each)


def wrapped(paragraphs, width=70, between="\n\n", **options):
    return between.join(textwrap.fill(paragraph, width, **options) for paragraph in paragraphs) + "\n"


PARAGRAPHS = [prose(count) for count in range(2, 40)]
WRAPPED = {
    **{f"at {width}": wrapped(PARAGRAPHS, width) for width in (40, 70, 120)},
    "with CRLF": wrapped(PARAGRAPHS).replace("\n", "\r\n"),
    "without blank lines": wrapped(PARAGRAPHS, between="\n"),
    "without punctuation": wrapped([" ".join(sentences(40))]),
    "double-spaced": wrapped(PARAGRAPHS, between="\n").replace("\n", "\n\n"),
    "in capitals": wrapped(PARAGRAPHS).upper(),
    "in Korean": wrapped([prose(count, KOREAN) for count in range(2, 9)], 40),
    "quoted in a mail": "From: a@example.org\n\n"
    + wrapped(PARAGRAPHS[:3], initial_indent="> ", subsequent_indent="> "),
    "by a typist": lines(("\n".join(sentences(count, 12, 13)) + "." for count in range(5, 9)), "\n\n"),
    "after a table of contents": lines(f"CHAPTER {number}" for number in range(200)) + "\n" + wrapped(PARAGRAPHS),
    "in a short file": wrapped([prose(2)]),
}
BY_LINES = {
    "a sentence a line": lines(f"{sentence.capitalize()}, too." for sentence in sentences(300, 9, 12)),
    "with blank lines": lines(lines(f"{s} ." for s in sentences(n, 9, 14)) for n in range(4, 20)),
    "bare sentences": lines(sentences(300, 4, 18)),
    "and double-spaced": lines(sentences(300, 4, 18), "\n\n"),
    "a few of those": lines(sentences(5, 12, 14)),
    "a paragraph a line": lines(PARAGRAPHS, "\n\n"),
    "after a wrapped notice": wrapped(PARAGRAPHS[:2]) + "\n" + lines(PARAGRAPHS[:20]),
    "tweets": lines(f"@u{n} {sentence}"[:140] for n, sentence in enumerate(sentences(300, 10, 40))),
    "Korean reviews": lines(text + "." * (n % 2) for n, text in enumerate(sentences(300, 2, 25, KOREAN))),
    "one long review among short ones": lines(["좋았다.", f"{KOREAN} {KOREAN}", "또 보고 싶다."]),
    "words": lines(WORDS.split() * 9),
    "verse": lines(("\n".join(sentences(count, 5, 8)) + "." for count in range(4, 9)), "\n\n"),
    "long verse": lines(("\n".join(map(str.capitalize, sentences(n, 12, 13))) + "." for n in range(4, 9)), "\n\n"),
    "topics": topic_corpus(),
    "topics and other lines": topic_corpus(lines=50) + lines(sentences(4, 5, 9)),
    "many topics": topic_corpus(topics=300, words=900),
    "equal lines": lines(sentences(300, 13, 13)),
    "one line again": lines(sentences(1, 13, 13) * 300),
    "empty": "",
}


@pytest.mark.parametrize("kind", WRAPPED)
def test_wrapped_prose_is_recognised(kind):
    assert line_joiner(WRAPPED[kind])


@pytest.mark.parametrize("kind", BY_LINES)
def test_other_text_is_not(kind):
    assert line_joiner(BY_LINES[kind]) is None


def archived(name, content):
    if name.endswith(".gz"):  # in many members, which cut the lines anywhere
        return b"".join(gzip.compress(content[at : at + 1999]) for at in range(0, len(content), 1999))
    packed = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("a.txt", content)
    elif name.endswith(".tar"):
        entry = tarfile.TarInfo("a.txt")
        entry.size = len(content)
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue() or content


@pytest.mark.parametrize(("between", "end"), [("\n\n", "\n"), ("\n", "\r\n"), ("\n\n", "\r\r\n")])
def test_it_is_read_as_its_paragraphs_in_any_shards_and_packing(project, between, end):
    content = wrapped(PARAGRAPHS, between=between, initial_indent="  ").replace("\n", end).encode()
    for name in ("b.txt", "b.txt.gz", "b.zip", "b.tar"):
        project.write(name, archived(name, content))
        project.settings["corpus.paths"] = name
        shards = text_in_shards(project, 15_000)
        assert len(shards) > 2
        assert as_documents(text.replace(b"\n", b"\x1e") for text in shards) == PARAGRAPHS


def test_each_file_is_judged_by_itself_and_a_setting_is_obeyed(project):
    texts = [wrapped(PARAGRAPHS[:5]), wrapped([prose(2)]), lines(sentences(30))]
    for number, text in enumerate(texts):
        project.write(f"corpus/{number}.txt", text)
    project.write("joined.txt", lines([*PARAGRAPHS[:5], prose(2), *sentences(30)]))
    project.write("apart.jsonl", lines(json.dumps({"text": line}) for line in "".join(texts).splitlines()))
    assert counted(project.count()) == counted(project.count({"corpus.paths": "joined.txt", "corpus.document": "line"}))
    assert counted(project.count({"corpus.document": "line"})) == counted(
        project.count({"corpus.paths": "apart.jsonl"})
    )


def test_concordances_line_end_tokens_and_the_preview_are_those_of_paragraphs(project):
    project.write("corpus/a.txt", wrapped(PARAGRAPHS[:9]).replace("\n\n", "\n* * *\n \xa0\n", 1))
    project.settings |= {"tokenize.line_end_token": "<eos>", "corpus.shard_size": 1000, "corpus.strip": "urls"}

    def seen(changes):
        model = project.count(changes)
        shown = preview(load_config(project.config(changes)))
        assert shown.kinds[0].is_wrapped == (not changes)
        assert "<eos>" in shown.documents[0].tokens[:-1]
        return counted(model), list(model.concordance("miller", topn=None)), shown.documents

    assert seen({}) == seen({"corpus.document": "paragraph"})


PIECES = st.lists(st.sampled_from([*"\n\n\n\x1f \xa0\u3000.A글", "word ", "word " * 7, "long " * 210]), max_size=30)


@given(PIECES)
def test_joining_does_not_depend_on_the_blocks(pieces):
    text = "".join(pieces)
    blocks = [piece.encode() for piece in pieces]
    *ended, rest = text.split("\n")
    expected = "".join(line + ("\x1f" if line.rpartition("\x1f")[2].strip() else "\n") for line in ended) + rest
    for some in (blocks, [text.encode()]):
        assert b"".join(joined_between_blank_lines(some)).decode() == expected
    whole = b"".join(joined_without_blank_lines([text.encode()], 40))
    assert b"".join(joined_without_blank_lines(blocks, 40)) == whole
    assert whole.decode().replace("\x1f", "\n") == text.replace("\x1f", "\n")
