"""MediaWiki dumps, their wikitext, and the output of wikiextractor."""

import bz2
import itertools
import time
import tracemalloc
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from reading import as_documents, read, read_cut
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults, Skips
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


def doubts_of(content):
    faults = Faults("a", None)
    list(MEDIAWIKI.read([content.encode()], CorpusConfig(paths="a"), faults))
    return " ".join(faults.doubts)


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("a {{b|c={{d|{{{e}}}}}|f={g}\n|}} h", "a h"),
        ("1990{{ndash}}95 {{{{a}}|b}}", "1990 95"),
        ("a {{b <!-- }} --> <math>}}</math> c}} d", "a d"),
        ('a<ref name="x" /> b<REF group=n>{{c</ref > d<references/>', "a b d"),
        ("mi<!-- <ref> -->ll <ref>x</ref>", "mill"),
        ("a\n{| class=x\n|b\n:{|\n|c\n|}\nd\n|}\ne <table><tr><td>f</table> g", "a e g"),
        ("{{start}}\n|-\n! a\n!b!!c\n| d\n|}\n[[!Kung]] people", "!Kung people"),
        ("[[mill]]s [[Grinding|grind]] [[Star Trek: Voyager]] [[A: b|c]]", "mills grind Star Trek: Voyager c"),
        ("[[서울]]은<ref>주</ref> [[대한민국|한국]]의", "서울은 한국의"),
        ("a [[Datei:x.y|mini|b [[c|d]] [[wikt:e|e]] [http://f.example g]]] h", "a h"),
        ("a [[file : x|b]][[Image:x]][[Bild:x.JPG|mini|c]][[그림:x.svg]] d", "a d"),
        ("a [[분류:b|c]] [[category:d]] [[分类:e]] [[Категория:f]] [[:분류:g|h]]", "a h"),
        ("[[Medium:x.ogg|listen]] [[Medium:x.ogg]] [[Benutzer Diskussion:x|talk]]", "listen talk"),
        ("a [[fr:b]] [[zh-min-nan:c]] [[:fr:d|e]] [[wikt:f]] [[doi:1|g]]", "a e f g"),
        ("[https://a.example/b?c=d the [[e]]] [//f.example] http://g.example/h [sic]", "the e [sic]"),
        ("a ISBN 978-0-12-345678-9 1999 ISBN 012345678X an ISBN", "a 1999 an ISBN"),
        ("a<gallery>\nx.jpg|b\n</gallery>c<math>\\frac{1}{2}</math>d<source>e</source>", "a c d"),
        ("'''''a''''' '''b'''s\nthe ''Iliad'''s\nl''''eau'''\n''c''<nowiki/>'s", "a bs the Iliad's l'eau c's"),
        ("<nowiki>{{a}} [[b|c]] <ref></nowiki> d", "{{a}} [[b|c]] <ref> d"),
        ('H<sub>2</sub>O<br/>10<sup>5</sup> <span style="x">a</span> b<c and d>e', "H2O 10 5 a b<c and d>e"),
        ("__NOTOC__ __목차__ __notoc__ __init__", "__init__"),
        ("== A ==\n=== B ===\nc\n== Notes ==\n* {{d}}\n== E==\n*# f\n----\n== G ==", "A B c E f"),
        ("a&nbsp;b &eacute;&#233;&#xE9; &amp;lt; &lt;ref&gt; c&nothing; d&#30;", "a b ééé &lt; <ref> c&nothing; d"),
        ("-{H|zh-hans:甲;}--{zh-hans:计算机; zh-hant:電腦}- -{乙}-", "计算机 乙"),
        ("a {{b {{c}} d [[e f <ref>g", "a b d e f g"),
        ("a }} b ]] c </ref> d <!-- e", "a b c d"),
        ("a\n{| class=b\n| c\n{{end}}\nd", "a d"),
        ("a [[カテゴリ:水車|すいしや]] [[画像:x.jpg|thumb|b]] [[Thể loại:c]] [[Guru: A Film]]", "a Guru: A Film"),
        ("{{lang|fr|le texte}} {{ Lang-de |1=a = b|links=no}} {{langx|el|text=c}}", "le texte a = b c"),
        ("{{lang|en|Seoul}}은 {{nowrap|[[Water mill|mill]]}}s ''Iliad''{{'s}}", "Seoul은 mills Iliad's"),
        ("{{convert|5|km}} {{cvt|5|to|7|km|mi|1|abbr=on}} {{convert|6|ft|2|in|0}}", "5 km 5 to 7 km 6 ft 2 in"),
        ("{{small|{{lang|fr|a}} b{{sfn|c}}}} {{Infobox|d={{lang|fr|e}}}} f", "a b f"),
        ("{{nihongo|sword|刀|katana}} {{transl|ar|DIN|a}} {{transl|ja|b}}", "sword 刀 katana a b"),
        ("{{ill|Moulin|fr|lt=mill}} {{仮リンク|水車|en|Mill}} {{formatnum:1200}} {{chem|H|2|O}}", "mill 水車 1200 H2O"),
        ("a{{quote|text=b c|author=d}}e {{citation|title=f}} {{convert}} {{lang}} {{lang|fr|g", "a b c e lang|fr|g"),
    ],
)
def test_wikitext_gives_its_prose(wikitext, expected):
    assert read("a.xml", dump(page(wikitext))) == [expected]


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
    assert read("a.xml", text, strip="html") == ["is a tag" if "tag" in text else "a"]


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
    content = (HEADER + page("a")).encode() + broken + page("z").encode()
    with pytest.raises(InputError, match=f"a.xml, {cause}"):
        read("a.xml", content, max_record_size=550_000)
    skips = Skips()
    assert read("a.xml", content, skips=skips, max_record_size=550_000) == ["a", "z"]
    assert read_cut(MEDIAWIKI, content, max_record_size=550_000) == (["a", "z"], skips.count)


def test_a_long_history_is_not_held():
    old = revision("old " * 10_000).encode()
    blocks = itertools.chain([b"<page><ns>0</ns>"], itertools.repeat(old, 500), [revision("new").encode(), b"</page>"])
    config = CorpusConfig(paths="a", max_record_size=100_000)
    tracemalloc.start()
    documents = as_documents(MEDIAWIKI.read(blocks, config, Faults("a", None)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert documents == ["new"]
    assert peak < 1_000_000


def test_a_stub_dump_gets_a_warning():
    assert doubts_of(2 * dump(page("a"))) == ""
    assert "stub dump" in doubts_of(dump(page("")).replace("<text>", '<text bytes="5" id="3">'))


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


@pytest.mark.parametrize("inside", ["a ", "[[a|", "a|b=", "a ''"])
def test_nested_inline_templates_take_linear_time(inside):
    started = time.process_time()
    read("a.xml", dump(page(("{{nowrap|" + inside) * 30_000 + "}}" * 30_000)))
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    "unit",
    ["{{a", "[[a:b|", "[[File:", "[//a ", "<ref>", "<ref ", "<table>", "\n{|", "-{", "__a", "= ", "\n==a==\n", "'''a"],
)
def test_unclosed_markup_takes_linear_time(unit):
    started = time.process_time()
    read("a.xml", dump(page("\n=" + unit * 30_000 + "]]}}" * 10_000)))
    assert time.process_time() - started < 2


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
    ("format", "start", "record"), [(MEDIAWIKI, HEADER, page("a", "b [[분류:c]]")), (WIKIEXTRACTOR, "", doc("é"))]
)
@seed(0)
@settings(max_examples=100, deadline=None, database=None)
@given(data=st.data())
def test_any_blocks_and_cuts_give_the_same(format, start, record, data):
    whole = st.just((start + record).encode()) | st.just(record.encode())
    part = st.builds(lambda text, at: text[at], whole, st.slices(len(record)))
    content = b"".join(data.draw(st.lists(whole | part, max_size=6)))
    size = data.draw(st.integers(1, 100))
    skips = Skips()
    blocks = (content[at : at + size] for at in range(0, len(content), size))
    documents = as_documents(format.read(blocks, CorpusConfig(paths="a"), Faults("a", skips)))
    assert read_cut(format, content) == (documents, skips.count)


def test_a_multistream_dump_is_counted(project):
    streams = [HEADER, page("The '''miller'''<ref>note</ref> [[Grinding|grinds]]"), page("the {{b}}"), "</mediawiki>"]
    project.write("corpus/pages-articles.xml.bz2", b"".join(bz2.compress(each.encode()) for each in streams))
    assert list(project.count().words) == ["the", "grinds", "miller"]
