"""TEI gives the reading text of its body, with the header's fields."""

import pytest

from reading import read, records
from tallyvec import InputError
from tallyvec.corpus.formats.context import Notes, Skips


def header(title="The Mill", author="Ann Gray", rest=""):
    statement = f"<titleStmt><title>{title}</title><author>{author}</author></titleStmt>"
    return f"<teiHeader><fileDesc>{statement}{rest}</fileDesc></teiHeader>"


def tei(body, top=None):
    text = f"<text><front><p>a preface</p></front><body>{body}</body><back><p>an index</p></back></text>"
    return f'<TEI xmlns="http://www.tei-c.org/ns/1.0">{top or header()}{text}</TEI>'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p>the <hi>mil</hi>ler<note><p>sic</p></note> grinds</p><p>wheat</p>", ["the miller grinds", "wheat"]),
        (
            "<div><head>One</head><p>a</p>loose<list><item>b</item><item>c</item></list></div>",
            ["One", "a", "loose", "b", "c"],
        ),
        ("<lg><lg><l>a</l><l>b</l></lg><lg><l>c</l></lg></lg>", ["a b", "c"]),
        ("<div><l>a</l><l>b</l></div><div><l>c</l></div>", ["a b", "c"]),
        ("<p>he sang<quote><lg><l>a</l></lg></quote>and left</p>", ["he sang a and left"]),
        ("<table><row><cell>a</cell><cell>b</cell></row><row><cell>c</cell></row></table>", ["a b", "c"]),
        ("<p>m<choice>\n <sic>y</sic>\n <corr>i</corr>\n</choice>ll</p>", ["mill"]),
        ("<p><choice><expan>doctor</expan><abbr>dr</abbr></choice> <sic>wheet</sic></p>", ["doctor wheet"]),
        ("<p><app><lem>a</lem><rdg>b</rdg></app> <app><rdg>c</rdg><rdg>d</rdg></app></p>", ["a c"]),
        ('<p><subst><del>rye</del><add>wheat</add></subst><ref type="foot">1</ref></p>', ["wheat"]),
        ('<p>mil-\n <pb/><fw>12</fw>\n <lb break="no"/>ler a<lb/>b</p>', ["miller a b"]),
        ("<p>mil¬<lb/>\nler Anglo-<lb/>\nSaxon 1-<lb/>a <w>whe<lb/>at</w></p>", ["miller Anglo-Saxon 1- a wheat"]),
        ('<p>well-<lb break="yes"/>known 水<lb/>\n車</p>', ["well- known 水車"]),
        ("<p>水\n <ruby>\n<rb>車</rb>\n<rt>しゃ</rt></ruby>\n<w>が</w>\n<w>回る</w></p>", ["水車 が 回る"]),
        ("<p><s><w>a</w><w>b</w></s><s><w>c</w></s></p>", ["a b c"]),
        ("<floatingText><body><p>a</p></body></floatingText><p>b</p>", ["a", "b"]),
    ],
)
def test_the_reading_text(body, expected):
    assert read("a.xml", tei(body)) == read("a.txt", tei(body), block_bytes=7) == expected


def test_a_play_gives_speeches_with_their_speakers_and_lines():
    play = """
        <stage>A mill.</stage>
        <sp who="#ann #bob"><speaker>Both.</speaker><l>we grind</l>
        <stage>aside</stage><l>the wheat</l></sp>
        <sp><speaker>Ann.</speaker><p>I bake</p><p>bread</p></sp>
        <u who="#bob"><seg>yes</seg></u>"""
    assert records("a.xml", tei(play), ("who",)) == [
        ("A mill.", 2, None),
        ("we grind the wheat", 3, "ann, bob"),
        ("aside", 4, None),
        ("I bake bread", 5, "Ann"),
        ("yes", 6, "bob"),
    ]


def test_the_header_gives_the_name_without_ids_and_the_date_of_the_first_edition():
    author = "<persName><forename>Ann</forename><surname>Gray</surname></persName><idno>Q1</idno>"
    dates = """<publicationStmt><date when="2019"/></publicationStmt><sourceDesc>
        <bibl><author>Gray <date>1801</date></author><date>1971</date></bibl><bibl><date when="1850-03"/></bibl>
        </sourceDesc>"""
    content = tei("<p>a</p>", header("The <hi>Mill</hi>", author, dates))
    assert records("a.xml", content, ("Title", "author", "date")) == [("a", 3, "The Mill", "Ann Gray", "1850-03")]
    printed = '<standOff><listEvent><event type="print" when="1849"/></listEvent></standOff><text>'
    assert records("a.xml", content.replace("<text>", printed), ("date",)) == [("a", 3, "1849")]
    with pytest.raises(InputError, match=r"'year'.*'title', 'author', 'date', 'who'"):
        records("a.xml", content, ("year",))


def test_a_text_inherits_from_its_corpus_and_not_from_the_text_before():
    texts = tei("<p>a</p>", header("One", "Bob")) + tei("<p>b</p>", header("Two", ""))
    corpus = f"<teiCorpus>{header('All', 'Ann')}{texts}</teiCorpus>"
    assert records("a.xml", corpus, ("title", "author")) == [("a", 1, "One", "Bob"), ("b", 1, "Two", "Ann")]


def test_p4_with_a_dtd_that_is_not_read():
    content = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
        <!DOCTYPE TEI.2 SYSTEM "tei2.dtd" [<!ENTITY m "mill"> <!ENTITY % own SYSTEM "own.dtd"> %own;]>
        <TEI.2>{header(rest="&funder;")}<text><body><div1><p>café na&iuml;ve &m;er</p>
        <p>b</p></div1></body></text></TEI.2>"""
    assert records("a", content.encode("latin-1"), ("title",))[0] == ("café naïve miller", 3, "The Mill")
    with pytest.raises(InputError, match="line 4: the entity &own; is defined outside"):
        read("a", content.replace("<p>b", "<p>&own;"))
    skips = Skips()
    assert (read("a", content.replace("<p>b", "<p>&own;"), skips=skips), skips.count) == (["café naïve miller"], 1)


def test_the_british_national_corpus():
    content = f'<bncDoc xml:id="A">{header()}<stext><u who="P1"><s><w>it</w><w>\'s </w></s></u></stext></bncDoc>'
    assert records("a.xml", content, ("who",)) == [("it 's", 1, "P1")]


def test_a_file_without_a_body_gets_a_warning():
    notes = Notes()
    assert read("a.xml", f'<teiCorpus>{header()}<xi:include href="b.xml"/></teiCorpus>', notes=notes) == []
    assert "no text in a <body>" in "".join(notes.warnings)


def test_a_run_groups_by_speaker(project):
    speeches = '<sp who="#ann"><p>the mil<lb break="no"/>ler grinds</p></sp>\n<sp who="#bob"><p>the baker</p></sp>\n'
    project.write("corpus/a.xml", tei(speeches * 3))
    model = project.run({"slices.by": "who", "vocab.min_count": 1}, until="slicecounts")
    assert dict(zip(model.words, model.word_counts, strict=True)) == {"the": 6, "baker": 3, "grinds": 3, "miller": 3}
    assert {name: model.slice(name).documents for name in model.slices} == {"ann": 3, "bob": 3}
