"""A table, JSON or markup under a name that says plain text is refused, with the settings that read it."""

import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from reading import read
from tallyvec import InputError

TEXTS = [f"the miller grinds {'more ' * (number % 5)}wheat" for number in range(30)]


def lines(each, end="\n"):
    return "".join(line + end for line in each)


def advised(content, name="a.txt"):
    """The settings that the error gives."""
    with pytest.raises(InputError, match=re.escape(name)) as caught:
        read(name, content)
    settings = yaml.safe_load(re.search(r"\{path: .*\}", str(caught.value))[0])
    del settings["path"]
    assert all(f"corpus.{key}: " in str(caught.value) for key in settings)
    return settings


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("top", "row"),
    [
        (["id\tdocument\tlabel"], "{0}\t{1}\t1"),
        (["Reviews of 2020", "", "id\t리뷰 내용"], "{0}\t{1}"),
        (["\ttext"], "{0}\t{1}"),
        ([], "{0}\t{1}"),
        ([], "{1}\t{2}"),
        ([], "{2}\t{1}"),
        (["id,review,label"], '{0},"{1}",{2}'),
        ([",review"], '{0},"{1}\n\n"'),
        (["id, review"], '{0}, "{1}"'),
        (["Reviews,,", ",,", "id,review,"], "{0},{1},"),
        ([], "{2};{1}"),
        ([], "LJ-{0}|{1}|{1}"),
    ],
)
def test_the_error_for_a_table_gives_the_settings_that_read_it(top, row, end):
    content = lines([*top, *(row.format(n, text, ["pos", "neg"][n % 2]) for n, text in enumerate(TEXTS))], end)
    assert read("a.txt", content, **advised(content)) == TEXTS
    assert read("a.txt", content, format="text") == [" ".join(content.split())]


def test_a_table_whose_first_row_is_longer_than_what_is_looked_at():
    assert advised(f'year,speech\n1790,"{"we, the people " * 9000}"\n') == {"format": "csv", "text_field": "speech"}


def test_a_table_in_a_script_without_spaces():
    content = lines(["label,review", *(f"{n % 2},磨坊主人每天磨小麦{n}" for n in range(9))])
    assert advised(content) == {"format": "csv", "text_field": "review"}


@pytest.mark.parametrize(
    "content", ['{"text": "a b"}\n', '{ "text" : "a b" }\r\n', '{\t"id": 1, "text": "a b"}', '{\n  "text": "a b"\n}\n']
)
def test_json(content):
    assert read("a.txt", lines(2 * [content.rstrip()]), **advised(content)) == ["a b", "a b"]


@pytest.mark.parametrize(
    "content",
    [
        "<!DOCTYPE bncDoc><bncDoc>a b",
        '<doc title="T" id="1">a b',
        "<text><s>a b</s>",
        "<!-- saved -->\n<p>a b</p>",
        "<DOC>\n<TEXT>\na b\n</TEXT>\n</DOC>",
    ],
)
def test_markup(content):
    assert read("a.txt", content, **advised(content)) == ["a b"]
    assert read("a.txt", content, format="text") == [" ".join(content.split())]


PROSE = {
    "indented": lines(f"\t{text}" for text in TEXTS),
    "with tabs at the ends": lines(f"{text}\t" for text in TEXTS),
    "numbered": lines(f"{n}.\t{text}" for n, text in enumerate(TEXTS)),
    "bullets": lines(f"•\t{text}" for text in TEXTS),
    "a dialogue": lines(f"{'AB'[n % 2]}:\t{text}" for n, text in enumerate(TEXTS)),
    "after its contents": lines([*(f"{n}\tThe mill" for n in range(20)), *TEXTS]),
    "openings": lines(f"{['Well', 'Yes'][n % 2]}, {text}" for n, text in enumerate(TEXTS)),
    "no space after commas": lines(["네,그렇게 합시다", "아니요,그건 안 됩니다", "글쎄,잘 모르겠어요", "음,좋은 생각"]),
    "large numbers": lines(f"they paid {n},000 for {text}" for n, text in enumerate(TEXTS)),
    "a language model's corpus": "<s> <unk> said so </s>\n<unk> <unk> did </s>\n",
    "a chat": "<ann> <bob> is here\n<bob> use </p> there\n",
    "braces": '{"so he said"} and left\n',
}


@pytest.mark.parametrize("kind", PROSE)
def test_prose_is_read(kind):
    assert read("a.txt", PROSE[kind]) == [" ".join(PROSE[kind].split())]


@given(st.lists(st.sampled_from([*'\n\n\r\t,;|" \x0cA.1', "word " * 9]), max_size=80))
def test_any_text_is_read_or_refused_as_a_table(pieces):
    content = "".join(pieces)
    try:
        assert " ".join(read("a.txt", content)) == " ".join(content.split())
    except InputError:
        assert advised(content)["format"] in ("csv", "vertical")
