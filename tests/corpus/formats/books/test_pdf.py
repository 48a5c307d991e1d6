"""A PDF is one document, with its broken words joined."""

import gzip
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from book_files import pdf
from helpers import counted
from reading import read
from tallyvec import InputError, TallyvecError
from tallyvec.corpus.formats.context import Notes, Skips
from tallyvec.errors import ReaderMemoryError

MILL = pdf("the miller grinds the wheat and the ba-\nker buys", "the flour")
TEXT = "the miller grinds the wheat and the baker buys the flour"


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        (["the ba- \nker and the mil\xad\nler"], "the baker and the miller"),
        (["наш мель-\nник"], "наш мельник"),
        (["the in-\ncompre-\nhensible"], "the incomprehensible"),
        (["a well-\nknown, Well-known mill"], "a well-known, Well-known mill"),
        (["to-\nday, to-day or today"], "today, to-day or today"),
        (["the Anglo-\nSaxon in UTF-\n8"], "the Anglo-Saxon in UTF-8"),
        (["the MIL-\nLER of Mc-\nAdam, McAdam"], "the MILLER of McAdam, McAdam"),
        (["wheat -\nand rye"], "wheat - and rye"),
        (["the ba-", "ker buys"], "the baker buys"),
        (["the ba-\n12", "ker buys"], "the baker buys"),
        (["the ba-", "13\nker buys"], "the baker buys"),
        (["the ba-", "Mills 13\nker buys"], "the ba- Mills 13 ker buys"),
        (["the \ufb02our is \ufb01ne"], "the flour is fine"),
        (["软件包描\n述信息 in\nEnglish"], "软件包描述信息 in English"),
        (["방앗간 주인이 방앗\n간 밀을\n빻는다"], "방앗간 주인이 방앗간 밀을 빻는다"),
        (["the \U00020bb7 sign"], "the \U00020bb7 sign"),
    ],
)
def test_words_are_whole(pages, expected):
    assert read("a.pdf", pdf(*pages)) == [expected]


def test_it_is_known_under_any_name_and_packing():
    for name, content in {"download": MILL, "a.PDF": MILL + bytes(2000), "a.pdf.gz": gzip.compress(MILL)}.items():
        assert read(name, content) == [TEXT]


def test_a_run_counts_it_as_one_document_and_finds_its_words(project):
    project.write("corpus/a.pdf", MILL)
    project.write("plain.txt", TEXT)
    model = project.count()
    [hit] = model.concordance("baker")
    assert hit.file.endswith("a.pdf")
    assert counted(model) == counted(project.count({"corpus.paths": "plain.txt"}))


@pytest.mark.parametrize("pages", [["", ""], ["1", "2"], ["\x04\x05\x06 \x07\x0ea"]])
def test_one_without_text_is_a_bad_record_that_names_ocr(pages):
    with pytest.raises(InputError, match=r"a\.pdf.*no text.*OCR"):
        read("a.pdf", pdf(*pages))
    skips = Skips()
    assert read("a.pdf", pdf(*pages), skips=skips) == []
    assert skips.count == 1


@pytest.mark.parametrize(("empty_pages", "warnings"), [(1, 0), (2, 1)])
def test_a_scan_behind_a_cover_sheet_gets_a_warning(empty_pages, warnings):
    notes = Notes()
    assert read("a.pdf", pdf("a cover", *[""] * empty_pages), notes=notes) == ["a cover"]
    assert sum("OCR" in warning for warning in notes.warnings) == warnings


@pytest.mark.parametrize("content", [b"", b"a mill", MILL[:-30], MILL[:600], b"%PDF-1.4\n%%EOF", MILL + b"9 0 obj\n<<"])
def test_damage_is_an_error_even_when_skipping(content):
    with pytest.raises(InputError, match=r"a\.pdf is truncated, damaged or not a PDF"):
        read("a.pdf", content, skips=Skips())


def test_a_password_is_named():
    key = "ab" * 32
    locked = pdf("a mill", trailer=f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{key}>/U<{key}>>>")
    with pytest.raises(InputError, match=r"a\.pdf is protected by a password"):
        read("a.pdf", locked)


def test_limits_hold():
    with pytest.raises(ReaderMemoryError):
        read("a.pdf", MILL, memory=len(MILL))
    with pytest.raises(InputError, match="max_record_size"):
        read("a.pdf", pdf(*["the miller grinds\n" * 40] * 3), max_record_size=1000)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(TallyvecError, match="documents"):
        read("a.pdf", MILL)


def test_threads_may_read_at_once():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, ["a.pdf"] * 100, [MILL] * 100)) == [[TEXT]] * 100
