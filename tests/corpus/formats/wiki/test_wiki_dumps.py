"""Finding the articles in MediaWiki dumps and in wikiextractor's output."""

import bz2
import itertools
import tracemalloc
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reading import context, read, read_cut, texts_of
from tallyvec.corpus.formats.context import Skips
from tallyvec.corpus.formats.wiki.mediawiki import MEDIAWIKI
from tallyvec.corpus.formats.wiki.wikiextractor import WIKIEXTRACTOR
from tallyvec.errors import InputError

HEADER = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="de">
  <siteinfo>
    <sitename>Mühlen</sitename>
    <namespaces>
      <namespace key="-2">Medium</namespace>
      <namespace key="0" />
      <namespace key="3">Benutzer Diskussion</namespace>
      <namespace key="6">Datei</namespace>
      <namespace key="14">분류</namespace>
    </namespaces>
  </siteinfo>
"""


def revision(text):
    return f"<revision><id>7</id><comment>typo</comment><text>{escape(text)}</text></revision>\n"


def page(*texts, title="Title", head="<ns>0</ns>"):
    return f"  <page>\n<title>{title}</title>{head}\n{''.join(map(revision, texts))}</page>\n"


def dump(*pages):
    return f"{HEADER}{''.join(pages)}</mediawiki>\n"


def doc(text):
    return f'<doc id="1" url="https://wiki.example/?curid=1" title="The "Mill"">\n{text}\n</doc>\n'


def warnings_of(content):
    reading = context()
    list(MEDIAWIKI.read([content.encode()], reading))
    return " ".join(reading.notes.warnings)


def test_a_dump_gives_prose_by_its_own_namespaces():
    wikitext = "'''a'''<ref>b</ref> [[Datei:x.y|c]] [[Medium:x|d]] &amp;lt; e&#30;f"
    assert read("a.xml", dump(page(wikitext))) == ["a d &lt; ef"]


def test_only_the_last_revisions_of_articles_are_read():
    content = dump(
        page("old", "older", "new"),
        page("talk", head="<ns>1</ns>"),
        page("#WEITERLEITUNG [[a]]", head='<ns>0</ns><redirect title="a" />'),
        page("#redirect[[a]]"),
        page("{}").replace("<text>", "<model>wikibase-item</model><text>"),
        page("old", "").replace("<text></text>", '<text deleted="deleted" />'),
        page(),
        page("#first [[item]]", title="Datei: a novel"),
    )
    assert read("a.xml", content) == ["new", "first item"]


def test_an_old_dump_tells_namespaces_by_titles():
    pages = {"Mill": "a", "Mill: b": "b", "Benutzer_Diskussion:C": "c", "Talk:D": "d", "E": "#WEITERLEITUNG [[a]]"}
    content = dump(*(page(text, title=title, head="") for title, text in pages.items()))
    assert read("a.xml", content) == ["a", "b"]
    assert read_cut(MEDIAWIKI, content.encode()) == (["a", "b"], 0)


@pytest.mark.parametrize("content", [dump(page("é b"), page("c")), doc("é b") + doc("c")], ids=["dump", "docs"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(content, encoding):
    saved = content.rstrip().replace("\n", "\r\n").encode(encoding)
    assert read("wiki_00", saved + saved, block_bytes=5) == ["é b", "c", "é b", "c"]


@pytest.mark.parametrize("text", ["<mediawiki> is a tag", "<pages><page>a</page></pages>", '<doc id="1"> a </doc>'])
def test_other_markup_stays_text(text):
    assert read("a.txt", text, strip="html") == ["is a tag" if "tag" in text else "a"]


def test_the_preamble_is_one_line_with_the_namespaces():
    preamble = MEDIAWIKI.preamble(b"\xef\xbb\xbf" + dump(page("a")).replace("\n", "\r\n").encode())
    assert len(preamble.splitlines()) == 1
    assert read_cut(MEDIAWIKI, preamble + page("a [[분류:b]]").encode()) == (["a"], 0)


def test_entities_of_a_dtd_are_not_expanded():
    prolog = '<?xml version="1.0"?>\n<!DOCTYPE mediawiki [<!ENTITY own "word">]>\n'
    assert read("a.xml", prolog + dump(page("a"))) == ["a"]
    with pytest.raises(InputError, match=r"line 14: .*undefined entity"):
        read("a.xml", prolog + dump(page("a").replace(">a<", ">&own;<")))


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (page("b").encode()[:-20], "line 16: this <page> is cut short"),
        (page("b").encode().replace(b"</text>", b""), "line 16: .*not valid XML"),
        (page("b").encode().replace(b">b<", b">\xff<"), "line 16: .*not valid UTF-8"),
        (page("b", "c").encode().replace(b"<page>", b""), "line 15: .*in no <page>"),
        (page("b" * 600_000).encode(), "line 16: the record is over"),
        (page("[" * 500_001).encode(), "line 16: .*500,000 lines and marks"),
        (page("b", head="<a>" * 6000 + "</a>" * 6000).encode(), "line 16: .*10,000 tags"),
    ],
    ids=["cut", "xml", "bytes", "no start", "size", "marks", "nesting"],
)
def test_a_bad_page_spoils_no_other(broken, cause):
    content = (HEADER + page("a")).encode() + broken + (page("z") + "</mediawiki>").encode()
    with pytest.raises(InputError, match=f"a.xml, {cause}"):
        read("a.xml", content, max_record_size=550_000)
    skips = Skips()
    assert read("a.xml", content, skips=skips, max_record_size=550_000) == ["a", "z"]
    assert read_cut(MEDIAWIKI, content, max_record_size=550_000) == (["a", "z"], skips.count)


def test_a_long_history_is_not_held():
    old = revision("old " * 10_000).encode()
    blocks = itertools.chain([b"<page><ns>0</ns>"], itertools.repeat(old, 500), [revision("new").encode(), b"</page>"])
    reading = context(max_record_size=100_000)
    tracemalloc.start()
    documents = texts_of(MEDIAWIKI.read(blocks, reading))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert documents == ["new"]
    assert peak < 1_000_000


def test_a_stub_dump_gets_a_warning():
    assert warnings_of(2 * dump(page("a"))) == ""
    assert "stub dump" in warnings_of(dump(page("")).replace("<text>", '<text bytes="5" id="3">'))


def test_joined_dumps_of_several_wikis_each_lose_their_own_categories_and_files():
    finnish = dump(page("b [[Luokka: c]]"), page("d [[Tiedosto:e.jpg|pienoiskuva|f]]"))
    content = dump(page("a [[분류:x]]")) + finnish.replace("분류", "Luokka").replace("Datei", "Tiedosto")
    assert read("a.xml", content) == ["a", "b", "d"]
    assert read_cut(MEDIAWIKI, content.encode()) == (["a", "b", "d"], 0)


@pytest.mark.parametrize("change", [("분류", "Drawer"), ('"de">', '"de" version="0.5">')], ids=["own name", "old"])
def test_a_joined_dump_that_needs_its_own_header_is_refused(change):
    content = dump(page("a")) + dump(page("b")).replace("Datei", "Fichier").replace(*change)
    with pytest.raises(InputError, match="line 17: a dump of another wiki"):
        read("a.xml", content, skips=Skips())
    with pytest.raises(InputError, match="a dump of another wiki"):
        read_cut(MEDIAWIKI, content.encode())


def test_wikiextractor_gives_what_is_inside_each_doc():
    content = (
        doc("Mill\n\nThe <doc> and </doc> of AT&T<br>x < y")
        + doc("formula_1 codice_23")
        + doc('R&amp;D &lt;a href="Water%20mill"&gt;mill&lt;/a&gt;s <a href="Wheat">grind</a>')
    )
    assert read("AA/wiki_00", content) == ["Mill The <doc> and </doc> of AT&T x < y", "R&D mills grind"]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (doc("b").encode()[:-4], "cut short"),
        (doc("b").encode() + b"c\n", "in no <doc>"),
        (doc("b").encode() + doc("c").encode()[2:], "in no <doc>"),
        (doc("é").encode("cp1252"), "not valid UTF-8"),
        (doc("b" * 2000).encode(), "the record is over"),
    ],
    ids=["cut", "outside", "no start", "bytes", "size"],
)
def test_a_bad_doc_spoils_no_other(broken, cause):
    content = doc("a").encode() + broken + doc("z").encode()
    with pytest.raises(InputError, match=f"wiki_00, line 4: .*{cause}"):
        read("wiki_00", content, max_record_size=1500)
    assert read_cut(WIKIEXTRACTOR, content, max_record_size=1500) == (["a", "z"], 1)


@pytest.mark.parametrize(
    ("format", "start", "record"),
    [(MEDIAWIKI, HEADER, page("a", "b [[분류:c]]")), (WIKIEXTRACTOR, "", doc("é"))],
    ids=["dump", "docs"],
)
@given(data=st.data())
def test_any_blocks_and_cuts_give_the_same(format, start, record, data):
    whole = st.just((start + record).encode()) | st.just(record.encode())
    part = st.builds(lambda text, at: text[at], whole, st.slices(len(record)))
    content = b"".join(data.draw(st.lists(whole | part, max_size=6)))
    size = data.draw(st.integers(1, 100))
    skips = Skips()
    blocks = (content[at : at + size] for at in range(0, len(content), size))
    documents = texts_of(format.read(blocks, context(skips=skips)))
    assert read_cut(format, content) == (documents, skips.count)


def test_a_multistream_dump_is_read_to_its_end():
    streams = [HEADER, page("The '''miller'''<ref>note</ref> [[Grinding|grinds]]"), page("the {{b}}"), "</mediawiki>"]
    content = b"".join(bz2.compress(each.encode()) for each in streams)
    assert read("pages-articles.xml.bz2", content) == ["The miller grinds", "the"]
