"""An EPUB gives its chapters in reading order."""

import gzip

import pytest

from book_files import CONTAINER, epub
from helpers import counted
from reading import read, records
from tallyvec import InputError
from tallyvec.corpus.formats.context import Skips
from tallyvec.errors import ReaderMemoryError

CHAPTERS = {"z.xhtml": "<h1>The mill</h1><p>It <i>grind</i>s&nbsp;wheat</p>", "text/the bakery é.xhtml": "<p>bread</p>"}
TEXTS = ["The mill It grinds wheat", "bread"]
LINKS = '<h1>Contents</h1><a href="z.xhtml">The mill and the bakery</a>'


def encryption(path):
    return {
        "META-INF/encryption.xml": '<encryption><EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#">'
        f'<CipherData><CipherReference URI="{path}"/></CipherData></EncryptedData></encryption>'
    }


def test_chapters_follow_the_spine_and_are_numbered():
    chapters = {"cover.xhtml": '<img src="a.png"/>', "nav.xhtml": "<nav>Contents</nav>", **CHAPTERS}
    book = epub(chapters, nav="nav.xhtml", files={"book/unused.xhtml": "<p>a draft</p>"})
    assert records("a.epub", book) == list(zip(TEXTS, (1, 2), strict=True))


@pytest.mark.parametrize(
    ("declared", "contents", "entry"),
    [
        ('properties="nav"', '<nav epub:type="toc">{}</nav>', '<ol><li><a href="../all.xhtml#{}">a</a>{}</li></ol>'),
        (
            'media-type="application/x-dtbncx+xml"',
            "<ncx><navMap>{}</navMap></ncx>",
            '<navPoint><content src="../all.xhtml#{}"/>{}</navPoint>',
        ),
    ],
    ids=["EPUB 3", "EPUB 2"],
)
def test_the_contents_divide_a_file_into_chapters_but_not_into_sections(declared, contents, entry):
    body = '<h1 id="t">Mills</h1><h2 id="1">One</h2><h3 id="1a">Rye</h3><h2><a name="2"/>Two</h2>'
    entries = entry.format("t", entry.format(1, entry.format("1a", "")) + entry.format(2, ""))
    files = {"book/toc/toc": contents.format(entries)}
    book = epub({"all.xhtml": body}, items=f'<item id="toc" href="toc/toc" {declared}/>', files=files)
    assert records("a.epub", book) == [("Mills", 1), ("One Rye", 2), ("Two", 3)]


def test_it_is_known_under_any_name_and_packing():
    book = epub(CHAPTERS)
    assert read("download", book) == read("a.epub.gz", gzip.compress(book)) == TEXTS
    assert read("a.epub", epub(CHAPTERS, files={"mimetype": None})) == TEXTS


def test_a_table_of_contents_is_left_out_unless_it_shares_its_file_with_a_chapter():
    guide = '<reference type="toc" href="toc.xhtml#top"/>'
    assert read("a.epub", epub({"toc.xhtml": LINKS, **CHAPTERS}, guide=guide)) == TEXTS
    assert len(read("a.epub", epub({"toc.xhtml": LINKS + "<p>wheat</p>" * 9, **CHAPTERS}, guide=guide))) == 3


def test_a_run_counts_each_chapter_as_a_document(project):
    project.write("corpus/a.epub", epub(CHAPTERS))
    project.write("plain.txt", "\n".join(TEXTS))
    model = project.count()
    assert [hit.record for hit in model.concordance("bread")] == [2]
    assert counted(model) == counted(project.count({"corpus.paths": "plain.txt", "corpus.document": "line"}))


def test_drm_is_refused_but_an_obfuscated_font_is_not():
    assert read("a.epub", epub(CHAPTERS, files=encryption("book/font.otf"))) == TEXTS
    with pytest.raises(InputError, match=r"a\.epub is encrypted with DRM"):
        read("a.epub", epub(CHAPTERS, files=encryption("book/z.xhtml")))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        epub(CHAPTERS)[:-40],
        epub(CHAPTERS, files={"book/z.xhtml": None}),
        epub(CHAPTERS, files={"META-INF/container.xml": None}),
        epub(CHAPTERS, files={"META-INF/container.xml": "<container/>"}),
        epub(CHAPTERS, files={"book/content.opf": "<package>"}),
        epub(CHAPTERS, files={"book/content.opf": '<package><spine><itemref idref="a"/></spine></package>'}),
    ],
    ids=["empty", "cut", "no chapter", "no container", "no package", "broken package", "no manifest"],
)
def test_damage_is_an_error_even_when_skipping(content):
    with pytest.raises(InputError, match=r"a\.epub is truncated, damaged or not an EPUB"):
        read("a.epub", content, skips=Skips())


def test_a_book_of_pictures_names_ocr():
    with pytest.raises(InputError, match=r"a\.epub.*no text.*OCR"):
        read("a.epub", epub({"1.xhtml": '<img src="1.png"/>'}))


@pytest.mark.parametrize(
    ("page", "message"),
    [(b"<p>\ncaf\xe9</p>", r"a\.epub/book/z\.xhtml, line 2"), (b"<p>wheat</p>" * 200, r"z\.xhtml.*max_record_size")],
    ids=["undecodable", "too large"],
)
def test_a_bad_chapter_is_a_bad_record(page, message):
    book = epub(CHAPTERS, files={"book/z.xhtml": page})
    with pytest.raises(InputError, match=message):
        read("a.epub", book, max_record_size=2000)
    assert read("a.epub", book, max_record_size=2000, skips=Skips()) == ["bread"]


def test_a_chapter_counts_toward_the_memory_limit():
    with pytest.raises(ReaderMemoryError):
        read("a.epub", epub({"a.xhtml": "wheat " * 10_000}), memory=100_000)


def test_no_outside_entity_is_resolved(tmp_path):
    (outside := tmp_path / "outside.xml").write_text('<rootfile full-path="elsewhere.opf"/>')
    doctype = f'<!DOCTYPE a [<!ENTITY outside SYSTEM "{outside.as_uri()}">]>'
    files = {
        "META-INF/container.xml": doctype + CONTAINER.replace("<rootfiles>", "<rootfiles>&outside;"),
        "book/a.xhtml": f"{doctype}<html><body>a &outside; b</body></html>",
    }
    [text] = read("a.epub", epub({"a.xhtml": ""}, files=files))
    assert text.endswith("a &outside; b")
