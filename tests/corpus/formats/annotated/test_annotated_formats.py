"""CoNLL-U and subtitles."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reading import as_documents, read, read_cut
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.annotated.conllu import CONLLU
from tallyvec.corpus.formats.bad_records import Faults, Skips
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
SRT = (
    "1\n00:00:01,000 --> 00:00:02,000 X1:10 X2:20\n{\\an8}<i>The mill</i>er\n<font color=\"red\">grinds</font>\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\n1984\n\n"
    "3\n00:00:05,000 --> 00:00:06,000\nNOTE a < b <3\\NAT&T --> él\n\n"
)  # fmt: skip
SRT_CUES = ["The miller grinds", "1984", "NOTE a < b <3 AT&T --> él"]
VTT = (
    "WEBVTT - a film\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nREGION\nid:low\n\nNOTE by\nsomeone\n\n"
    "intro\n00:01.000 --> 00:02.000 align:start\n<v.loud Ann Lee>salt &amp; <c.red>flour</c> &lt;i&gt;\n\nNOTE\nno\n\n"
    "00:03.000 --> 00:04.000\n \n42\n\n"
    "01:00:05.000 --> 01:00:06.000\n<ruby>水<rt>みず</rt></ruby>車 <01:00:05.500>turns\n\n"
)
VTT_CUES = ["salt & flour <i>", "42", "水車 turns"]
SAMPLES = {"conllu": (TREEBANK, FORMS), "srt": (SRT, SRT_CUES), "vtt": (VTT, VTT_CUES)}


def doubts(format, content, **settings):
    faults = Faults("a", None)
    as_documents(format.read([content.encode()], CorpusConfig(paths="a", **settings), faults))
    return " ".join(faults.doubts)


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_they_are_saved(suffix, encoding, line_end):
    content, expected = SAMPLES[suffix]
    saved = content.rstrip().replace("\n", line_end).encode(encoding)
    assert read(f"a.{suffix}", saved, block_bytes=7) == expected
    assert read("a.txt", saved) == expected


@pytest.mark.parametrize("suffix", SAMPLES)
def test_joined_and_empty_files(suffix):
    content, expected = SAMPLES[suffix]
    assert read(f"a.{suffix}", f"\ufeff{content}" * 2) == expected * 2
    assert read(f"a.{suffix}", f"\ufeff{content[:-1]}" * 2) == expected * 2
    assert read(f"a.{suffix}", "") == []


@pytest.mark.parametrize(
    "line",
    [
        "1\ta\tb\tc\td\te\t7\tg\th\ti",
        "# A title",
        "WEBVTT is a format",
        "10:30 --> 11:00 tea",
        "WARC/1.0 is old",
        "<htmlx>",
    ],
)
def test_other_text_is_not_taken_for_them(line):
    assert read("a.txt", f"{line}\n") == [" ".join(line.split())]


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


def test_a_file_without_lemmas_is_doubted():
    assert "only _ in its lemma column" in doubts(CONLLU, row(1, "mill"), text_field="lemma")
    assert "only _ in its form column" in doubts(CONLLU, row(1, "_"))
    assert not doubts(CONLLU, TREEBANK, text_field="lemma")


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
    whole = read("a", content, block_bytes, skips, format="conllu", max_record_size=1000)
    assert read_cut(CONLLU, content, max_record_size=1000) == (whole, skips.count)


@pytest.mark.parametrize(("old", "new"), [("\n\n", "\n"), ("\n\n", "\n \n"), ("er\n", "er\n\n"), (",000", ".0")])
def test_untidy_srt(old, new):
    assert read("a.srt", SRT.replace(old, new)) == SRT_CUES


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b"00:00:07,000 -> 00:00:08,000\nmill", "line 15: the cue's times"),
        (b"00:00:07,000 --> 00:0x\nmill", "line 15: the cue's times"),
        (b"00:00:07,000 --> 00:00:08,000\nthe\ncaf\xe9", "line 17: .*not valid UTF-8"),
        (b"00:00:07,000 --> 00:00:08,000\n" + b"mill\n" * 300, "line 15: .*max_record_size"),
        (b"00:00:07,000 --> 00:00:08,000\n" + b"mill " * 300, "line 16: .*max_record_size"),
    ],
    ids=range(5),
)
def test_a_bad_cue_is_named_or_skipped(bad, message):
    content = SRT.encode() + b"4\n" + bad + b"\n\n" + SRT.encode()
    with pytest.raises(InputError, match=message):
        read("a.srt", content, max_record_size=1000)
    skips = Skips()
    assert read("a.srt", content, skips=skips, max_record_size=1000) == SRT_CUES * 2
    assert skips.count == 1


def test_text_without_cues_is_no_subtitle_file():
    with pytest.raises(InputError, match="line 1: this text stands before any cue"):
        read("a.srt", "the miller\ngrinds\n")
