"""A book from Project Gutenberg is read without its licence, as plain text, HTML or EPUB."""

import gzip
import textwrap

import pytest

from book_files import epub
from helpers import counted
from reading import documents_in_shards, read
from tallyvec import InputError

HEADER = "The Project Gutenberg eBook of Mills\n\nTerms of use stand here.\n\n"
START = "*** START OF THE PROJECT GUTENBERG EBOOK MILLS ***\n\n"
END = "\n*** END OF THE PROJECT GUTENBERG EBOOK MILLS ***\n\nA long licence stands here.\n"
LAST_LINE = "\nEnd of Project Gutenberg's Mills and Bakeries, by\nAnn Miller\n"
SMALL_PRINT = (
    "\n***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS**START***\nTerms stand here.\n"
    "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*\n\n"
)
BOOK = "the miller _grinds_ the\n\n* * *\n\n_un_ripe wheat\n"
TEXT = "the miller grinds the * * * unripe wheat"
EDITIONS = {
    "today": HEADER + START + BOOK + END,
    "without a header": START + BOOK + END,
    "of 2010": HEADER + START.replace("THE", "THIS") + BOOK + LAST_LINE + END.replace("THE", "THIS"),
    "without spaces": HEADER + START.replace("* ", "*").replace(" *", "*") + BOOK + END.replace("* ", "*"),
    "with a long title": HEADER + START.replace("MILLS", "MILLS AND\nBAKERIES") + BOOK + END,
    "of 1995": "**Welcome**\n\nInformation about Project Gutenberg\n" + SMALL_PRINT + BOOK + LAST_LINE,
    "of 2002": HEADER + START + BOOK + END + SMALL_PRINT,
    "of Shakespeare": HEADER + SMALL_PRINT + BOOK + "<<THIS ELECTRONIC VERSION OF THE WORKS\nHAS TERMS.>>\n",
}
SENTENCE = "The miller grinds the wheat in silence, and the baker buys all of his flour on market day number {}."
PARAGRAPHS = [" ".join(map(SENTENCE.format, range(count))) for count in range(2, 12)]
PROSE = "".join(textwrap.fill(paragraph, 70) + "\n\n" for paragraph in PARAGRAPHS)


@pytest.mark.parametrize("edition", EDITIONS)
@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_only_the_book_is_read(edition, end, encoding):
    assert read("pg1.txt", EDITIONS[edition].replace("\n", end).encode(encoding)) == [TEXT]


def test_small_print_after_the_book_does_not_start_it():
    assert read("a.txt", HEADER + BOOK + LAST_LINE + SMALL_PRINT) == [" ".join([*HEADER.split(), TEXT])]


def test_a_volume_may_follow_the_last_line_of_another():
    assert read("a.txt", HEADER + START + BOOK + LAST_LINE + "\n" + BOOK + END) == [f"{TEXT} {TEXT}"]


def test_books_may_be_joined_in_one_file_of_many_blocks():
    assert read("all.txt", EDITIONS["with a long title"] * 3000, block_bytes=1009) == [" ".join([TEXT] * 3000)]


def test_other_text_after_the_licence_is_not_dropped_silently():
    with pytest.raises(InputError, match=r"a\.txt has over .* after the end of a Project Gutenberg book"):
        read("a.txt", EDITIONS["today"] + PROSE * 20)


def test_other_text_and_a_named_format_stay_as_they_are():
    essay = f"We took snake_case from Project Gutenberg, after the line {START}"
    assert read("a.txt", essay) == read("a.html", f"<p>{essay}</p>") == [essay.strip()]
    assert read("a.txt", EDITIONS["today"], format="text") == [" ".join(EDITIONS["today"].split())]
    assert read("a.txt", BOOK + END, format="gutenberg") == [TEXT]


@pytest.mark.parametrize("document", ["auto", "line", "paragraph", "file"])
def test_documents_are_those_of_plain_text_and_lines_keep_their_numbers(project, document):
    project.settings["corpus.document"] = document
    project.write("corpus/a.txt", HEADER + START + PROSE + "_Finis_\n" + END)
    project.write("plain.txt", PROSE + "Finis\n")
    model = project.count()
    assert [hit.line for hit in model.concordance("finis")] == [(HEADER + START + PROSE).count("\n") + 1]
    assert counted(model) == counted(project.count({"corpus.paths": "plain.txt"}))


def test_a_file_that_is_larger_than_a_shard_gives_the_same_text(project):
    project.write("corpus/a.txt.gz", gzip.compress((HEADER + START + PROSE * 3 + END).encode()))
    assert " ".join(documents_in_shards(project, 500)) == " ".join(PARAGRAPHS * 3)


@pytest.mark.parametrize("tag", ["pre", "div"])
def test_the_html_and_epub_editions_lose_their_licence_too(tag):
    top, bottom = (f"<{tag}>{text}</{tag}>" for text in (HEADER + START, LAST_LINE + END))
    assert read("a.html", f"<html><body>{top}<p>the mill</p>{bottom}</body></html>") == ["the mill"]
    chapters = {"cover": "<img/>", "1": f"{top}<p>the mill</p>", "2": f"<p>bread</p>{bottom}", "3": "More terms."}
    assert read("a.epub", epub(chapters)) == ["the mill", "bread"]
