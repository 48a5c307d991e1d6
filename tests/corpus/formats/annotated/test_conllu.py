"""Reading CoNLL-U and CoNLL-U Plus."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reading import context, read, read_cut, records
from tallyvec.corpus.formats.annotated.conllu import CONLLU
from tallyvec.corpus.formats.context import Skips
from tallyvec.errors import InputError


def row(number, form, lemma="_", upos="_"):
    return f"{number}\t{form}\t{lemma}\t{upos}\t_\t_\t_\t_\t_\t_\n"


TREEBANK = "".join([
    "# sent_id = 1\n# text = Vamos al molino\n",
    row(1, "Vamos", "ir", "VERB"), row("2-3", "al"), row(2, "a", "a", "ADP"), row(3, "el", "el", "DET"),
    row("3.1", "elided", "elide"), row(4, "molino"), "\n",
    row(1, "#", "#", "SYM"), row(2, "_"), row(3, "él", "él", "PRON"), "\n",
])  # fmt: skip
FORMS = ["Vamos a el molino", "# _ él"]


def warnings_of(content, **settings):
    reading = context(**settings)
    list(CONLLU.read([content.encode()], reading))
    return " ".join(reading.notes.warnings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_they_are_saved(encoding, line_end):
    saved = TREEBANK.rstrip().replace("\n", line_end).encode(encoding)
    assert read("a.conllu", saved, block_bytes=7) == FORMS
    assert read("a.txt", saved) == FORMS


def test_joined_and_empty_files():
    assert read("a.conllu", f"\ufeff{TREEBANK}" * 2) == FORMS * 2
    assert read("a.conllu", f"\ufeff{TREEBANK[:-1]}" * 2) == FORMS * 2
    assert read("a.conllu", "") == []


@pytest.mark.parametrize("line", ["1\ta\tb\tc\td\te\t7\tg\th\ti", "# A title"])
def test_other_text_is_not_taken_for_it(line):
    assert read("a.txt", f"{line}\n") == [" ".join(line.split())]


def test_sentences_inherit_the_comments_of_their_document_and_paragraph_but_not_their_ids():
    comments = ["# newdoc id = d1\n# newpar id = p1\n# sent_id = s1\n", "", "# newpar id = p2\n", "# newdoc id = d2\n"]
    content = "".join(f"{each}{row(1, 'a')}\n" for each in comments)
    labels = [found[2:] for found in records("a.conllu", content, fields=("newdoc id", "newpar id", "sent_id"))]
    assert labels == [("d1", "p1", "s1"), ("d1", "p1", None), ("d1", "p2", None), ("d2", None, None)]


@pytest.mark.parametrize(
    ("field", "expected"), [("form", FORMS), ("lemma", ["ir a el", "# él"]), ("UPOS", ["VERB ADP DET", "SYM PRON"])]
)
def test_a_column_by_name(field, expected):
    assert read("a.conllu", TREEBANK, text_field=field) == expected


def test_other_columns_are_always_an_error():
    with pytest.raises(InputError, match=r"no column named 'body'.*form, lemma"):
        read("a.conllu", TREEBANK, skips=Skips(), text_field="body")
    with pytest.raises(InputError, match="line 14: the columns named here differ"):
        read("a.conllu", f"{TREEBANK}# global.columns = ID LEMMA FORM\n1\tgo\twent\n", skips=Skips())


@pytest.mark.parametrize(
    ("name", "columns", "line"),
    [
        ("a.cupt", "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE", "1\twent\tgo" + "\t_" * 8),
        ("a.conllup", "LEMMA ID FORM", "go\t1\twent"),
        ("a.txt", "FORM LEMMA", "went\tgo"),
    ],
)
def test_conllu_plus_names_its_columns(name, columns, line):
    content = f"# global.columns = {columns}\n" + f"# text = went\n{line}\n\n" * 3
    assert read(name, content * 2) == ["went"] * 6
    assert read_cut(CONLLU, content.encode(), text_field="lemma") == (["go"] * 3, 0)


def test_a_file_without_lemmas_gets_a_warning():
    assert "only _ in its lemma column" in warnings_of(row(1, "mill"), text_field="lemma")
    assert "only _ in its form column" in warnings_of(row(1, "_"))
    assert not warnings_of(TREEBANK, text_field="lemma")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b"2\tmill\tmill\n", "line 14: .*this line has 3"),
        (row("two", "mill").encode(), "line 14: .*a word's number"),
        (row(2, "café").encode("cp1252"), "line 14: .*not valid UTF-8"),
        (row(2, "mill").encode() * 100, "line 13: .*max_record_size"),
        (row(2, "mill" * 500).encode(), "line 13: .*max_record_size"),
    ],
    ids=range(5),
)
def test_a_bad_sentence_is_named_or_skipped(bad, message):
    content = (TREEBANK[TREEBANK.index("# text") :] + row(1, "the")).encode() + bad + b"\n" + TREEBANK.encode()
    with pytest.raises(InputError, match=message):
        read("a.conllu", content, block_bytes=50, max_record_size=1000)
    assert read_cut(CONLLU, content, max_record_size=1000) == (FORMS * 2, 1)


@given(
    st.lists(st.sampled_from([TREEBANK, row(1, "a"), row(2, "b" * 600), "\n", " \n", "#\n", "x"])), st.integers(1, 99)
)
def test_conllu_is_the_same_however_it_is_cut(pieces, block_bytes):
    content = "".join(pieces).encode()
    skips = Skips()
    whole = read("a", content, block_bytes, skips=skips, format="conllu", max_record_size=1000)
    assert read_cut(CONLLU, content, max_record_size=1000) == (whole, skips.count)
