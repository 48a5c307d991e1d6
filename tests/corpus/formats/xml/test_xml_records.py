"""Any XML gives the elements at corpus.text_field, in bounded memory and without reading anything outside it."""

import itertools

import pytest

from reading import context, read, records
from tallyvec import InputError
from tallyvec.corpus.fields.labels import ITEM_MARK
from tallyvec.corpus.formats.context import Skips
from tallyvec.corpus.formats.xml.records import XML

FORUM = """<forum name="mills" xmlns:dc="urn:dc">
<post id="1"><Body><p>the <b>mil</b>ler</p><p>grinds</p></Body><dc:year>2020</dc:year><by><name>Ann</name></by></post>
<post id="2"><year>1999</year></post>
<post id="3"><body xml:lang="en"><![CDATA[a < b]]> &amp; c</body><tag>x</tag><tag>y</tag></post>
<about><body>rules</body></about><place>Kent</place>
</forum>"""


def test_the_text_field_is_the_end_of_a_path():
    assert read("a.xml", FORUM, text_field="body") == ["the miller grinds", "a < b & c", "rules"]
    assert read("a.xml", FORUM, text_field="post.body") == ["the miller grinds", "a < b & c"]
    assert read("a.rss", '<?xml version="1.0"?><text>a<text>b</text></text>') == ["a b"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("id", ["1", "3"]),
        ("year", ["2020", None]),
        ("post.year", ["2020", None]),
        ("by.name", ["Ann", None]),
        ("lang", [None, "en"]),
        ("name", ["mills", "mills"]),
        ("place", ["Kent", "Kent"]),
        ("tag", [None, f"{ITEM_MARK}x{ITEM_MARK}y"]),
    ],
)
def test_fields_come_from_the_elements_around_a_text(field, expected):
    found = records("a.xml", FORUM, (field,), text_field="post.body")
    assert [record[1:] for record in found] == list(zip([2, 4], expected, strict=True))


def test_the_text_may_be_an_attribute():
    rows = '<posts><row Body="&lt;p&gt;a b&lt;/p&gt;" Score="3"/>\n<row Score="4" Body="c"/></posts>'
    assert records("a.xml", rows, ("score",), text_field="body", strip="html") == [("a b", 1, "3"), ("c", 2, "4")]


def test_a_missing_text_field_is_an_error_that_lists_the_candidates():
    with pytest.raises(InputError, match=r"a\.xml is XML with no .* 'text'.* most text are 'body'"):
        read("a.xml", FORUM)
    assert read("a.xml", "<posts>\n</posts>") == read("a.xml", "") == []


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("UTF-16", "utf-16"), ("EUC-KR", "cp949"), ("EUC-KR", "utf-8"), ("UTF-16", "utf-8"), ("UTF-8", "utf-8-sig")],
)
def test_encodings(declared, encoding):
    content = f'\r\n<?xml version="1.0" encoding="{declared}"?>\r\n<a><text>물레방아</text></a>'
    assert records("a.xml", content.encode(encoding)) == [("물레방아", 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<a>\n<text>a & b</text></a>", "line 2: this is not valid XML"),
        (b"<a>\n<text>a</text><te", "line 2: the XML is cut short"),
        (b"<a>\n<text>caf\xe9 au lait</text></a>", "line 2: the bytes are not valid UTF-8"),
        (b"<a>" * 10_001, "line 1: elements are nested"),
        (b"<a><!--" + b" " * 100_000, "line 1: the record is over"),
    ],
    ids=["syntax", "cut", "bytes", "nesting", "comment"],
)
def test_damage_is_an_error_even_when_skipping(content, message):
    with pytest.raises(InputError, match=f"a.xml, {message}"):
        read("a.xml", content, skips=Skips(), max_record_size=10_000)


def test_a_large_record_can_be_skipped():
    skips = Skips()
    content = f"<a><text>{'b ' * 9000}</text><text>c</text></a>"
    assert (read("a.xml", content, skips=skips, max_record_size=10_000), skips.oversized) == (["c"], 1)


def test_no_outside_entity_is_read(tmp_path):
    (tmp_path / "other.txt").write_text("outside")
    (tmp_path / "other.dtd").write_text('<!ENTITY e "outside">')
    for doctype in (f'[<!ENTITY e SYSTEM "{tmp_path}/other.txt">]', f'SYSTEM "{tmp_path}/other.dtd"'):
        with pytest.raises(InputError, match="the entity &e; is defined outside the file"):
            read("a.xml", f"<!DOCTYPE a {doctype}><a><text>&e;</text></a>")


@pytest.mark.parametrize(("first", "use"), [("ha", "&e9;"), ("<text/>", "&e9;"), ("ha" * 50, '<b c="&e9;"/>')])
def test_entities_that_multiply_are_refused(first, use):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    with pytest.raises(InputError, match=r"expand to far more|amplification"):
        read("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "{first * 20}">{entities}]><a>{use}</a>')


@pytest.mark.parametrize("fields", [(), ("name",)])
def test_a_file_is_streamed(fields):
    record = b"<text>%b</text>" % (b"word " * 20_000)
    blocks = itertools.chain([b'<a name="n">'], itertools.repeat(record, 400))  # it never closes
    batch = next(XML.read(blocks, context(fields=fields)))
    assert [column[0] for column in batch.fields] == ["n"] * len(fields)
    assert next(blocks) == record


@pytest.mark.parametrize(
    "doctype",
    ['SYSTEM "a.dtd" [<!ENTITY m "mill">]', '[<!ENTITY % iso SYSTEM "iso.ent"> %iso; %iso; <!ENTITY m "mill">]'],
)
def test_the_usual_entities_of_a_dtd_are_resolved_in_text_and_in_attributes(doctype):
    content = f'<!DOCTYPE a {doctype}><a><text by="Ren&eacute;e &Ccaron;ech">caf&eacute; &m; &zhcy; &lt;</text></a>'
    assert records("a.xml", content, ("by",)) == [("café mill ж <", 1, "Renée Čech")]


@pytest.mark.parametrize("name", ["a.xml", "a.txt"])
def test_stripping_html_counts_all_of_a_file_in_which_no_element_is_named(name):
    content = '<?xml version="1.0"?>\n<post>\n<by>Ann</by>\n<body>a b</body>\n</post>'
    assert read(name, content, strip="html") == ["Ann a b"]
    assert read(name, content, strip="html", text_field="body") == ["a b"]
    assert read(name, content.replace("body", "text"), strip="html") == ["a b"]
