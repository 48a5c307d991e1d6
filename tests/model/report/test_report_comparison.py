"""These tests read the comparison at the top of a report, and save the page's tables."""

import csv
import io
import shlex

import pytest

from browsing import LAPTOP, PHONE
from commands import invoke
from reports import MARKUP, NEW, OLD, SHELL, write_report

pytestmark = pytest.mark.slow

# The click on the file's link is caught, so that the browser writes nothing.
SAVED_FILE = """async (button) => {
  const { createObjectURL } = URL, { click } = HTMLAnchorElement.prototype;
  let blob, name;
  URL.createObjectURL = (each) => createObjectURL((blob = each));
  HTMLAnchorElement.prototype.click = function () { name = this.download; };
  button.click();
  [URL.createObjectURL, HTMLAnchorElement.prototype.click] = [createObjectURL, click];
  return [name, new TextDecoder("utf-8", { ignoreBOM: true }).decode(await blob.arrayBuffer())];
}"""


def saved(reader, name):
    """Return the rows of the table whose name starts so. Only the cells in quotes are text."""
    file_name, text = reader.page.locator(f'.download[aria-label*=": {name}"]').first.evaluate(SAVED_FILE)
    assert file_name.removesuffix(".csv").replace("-", "").isalnum()
    assert text[0] == "\ufeff"
    return list(csv.reader(io.StringIO(text[1:], newline=""), quoting=csv.QUOTE_NONNUMERIC))


def as_cell(word):
    return f"'{word}" if word == SHELL else word


def assert_rows_agree(rows, expected, tolerance):
    assert [row[0] for row in rows] == [as_cell(row[0]) for row in expected]
    for row, other in zip(rows, expected, strict=True):
        assert row[1:] == pytest.approx(list(other[1 : len(row)]), rel=tolerance, abs=1e-9)


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_comparison_leads_and_explains_its_columns(opened, reported, device):
    reader, changes = opened(device), reported.model.changes(OLD, NEW, topn=None)
    assert reader.sees("#changes li:first-child")
    notes = reader.text("#rankings-note")
    assert reader.page.locator("#rankings-note dfn").all_text_contents() == ["Excess", "q", "G²"]
    assert f"adjusted for the {len(changes)} words tested" in notes
    assert f"(here {sum(row.q <= 0.05 for row in changes)})" in notes


def test_a_searched_word_has_its_rank_or_the_reason_for_none(opened, reported):
    reader, model = opened(), reported.model
    changes = model.changes(OLD, NEW, topn=None)
    for rank, verdict in [(1, "more than chance"), (40, "may be chance")]:
        row = changes[rank - 1]
        reader.search(row.word, "#slice-search")
        for part in (f"Rank {rank} of {len(changes)} ", verdict, f"{row.documents_a} and {row.documents_b} documents"):
            assert part in reader.text("#word-change")
    reader.search("laptop", "#slice-search")
    assert f"it is in 0 documents of {OLD}, and a test needs 10" in reader.text("#word-change")
    assert reader.text("#word-keyness").startswith(f"Rank 1 among the keywords of {NEW},")


def test_a_ranking_that_does_not_fit_says_so_and_gives_a_command_that_works(opened, reported, tmp_path):
    model = reported.model
    write_report(model, tmp_path / "page.html", {"MOST_FURTHER_ROWS": 5, "MAP_WORDS": 10}, slices=[OLD, NEW])
    reader, word = opened(url=(tmp_path / "page.html").as_uri()), model.changes(OLD, NEW)[15].word
    assert "Download the first 15" in reader.text("#rankings")
    reader.search(word, "#slice-search")
    assert "Not among the 15 most changed words" in reader.text("#word-change")
    _, name, _, *arguments = shlex.split(reader.text("#word-change code"))
    assert word in invoke(name, reported.output, *arguments).stdout


def test_a_neighbour_has_neighbours_or_is_marked(opened, reported, tmp_path):
    data = write_report(reported.model, tmp_path / "page.html", {"MAP_WORDS": 10}, slices=[OLD, NEW])
    reader = opened(url=(tmp_path / "page.html").as_uri())
    reader.search("mouse", "#slice-search")
    assert reader.page.locator(".sides .off-map").count() == 0
    table = data["slices"]["neighbors"]
    lists = zip(table["words"], table["by_slice"]["0"], strict=True)
    start = next(word for word, near in lists if 0 < len(set(near) - set(table["words"])) < len(near))
    for selector, leads_on in [("#near-a .off-map", False), ("#near-a .word:not(.off-map)", True)]:
        reader.search(data["lexicon"]["words"][start], "#slice-search")
        assert "° A rare word" in reader.text("#slice-details")
        reader.page.locator(selector).first.click()
        assert bool(reader.words(".sides")) == leads_on


def test_the_comparisons_tables_are_saved_whole(opened, reported):
    reader, model = opened(), reported.model
    reader.page.select_option("#slice-a", label=NEW)  # this swaps the sides
    header, *rows = saved(reader, "changes")
    assert header[-2:] == [f"documents in {NEW}", f"documents in {OLD}"]
    assert_rows_agree(rows, model.changes(NEW, OLD, topn=None), 1e-3)
    for a, b in [(OLD, NEW), (NEW, OLD)]:
        assert_rows_agree(saved(reader, f"keywords {a}")[1:], model.keywords(a, b, topn=None, shuffles=0), 1e-9)
    reader.search("자동차", "#slice-search")
    rates = saved(reader, "rates")[1:]
    assert [row[:2] for row in rates] == [["자동차", name] for name in model.slices]
    assert [row[4] for row in rates] == pytest.approx([row.rate for row in model.trend("자동차")])
    assert [row[3] for row in saved(reader, "neighbours of")[1:]] == list(map(as_cell, reader.words(".sides")))


def test_the_runs_tables_are_saved_and_no_word_is_a_formula(opened, project):
    words = ["=1+1", "+a", "-b", "@c", "\uff1dd", 'e",=f', "한글", MARKUP]
    project.write("corpus/a.txt", "".join(" ".join(words[at:] + words[:1]) + "\n" for at in range(8)))
    model = project.run({"tokenize.tokenizer": "whitespace", "tokenize.normalize": "nfc", "svd.dims": 3})
    data = write_report(model, project.folder / "page.html", {}, words=words)
    reader = opened(url=(project.folder / "page.html").as_uri())
    cells = [f"'{word}" for word in words[:5]] + words[5:]
    for name in ("counts", "ppmi"):
        rows = [[cell, *row] for cell, row in zip(cells, data["heat"][name], strict=True)]
        assert saved(reader, name) == [["word", *cells], *rows]
    assert {row[0] for row in saved(reader, "map")[1:]} <= set(cells)
    for name in ("neighbours", "collocates"):
        assert set() < {cell for row in saved(reader, name)[1:] for cell in row[:2]} <= set(cells)
    assert [value for _, value in saved(reader, "singular values")[1:]] == data["singular_values"]
    assert dict(saved(reader, "stages")[1:]) == data["summary"]["seconds"]


@pytest.mark.parametrize(
    ("slices", "named", "expected"),
    [
        ({"by": "day", "edges": [1900, 2020, 2022]}, [], "day from 1900 through 2019"),
        ({"by": "day", "edges": ["2019-01", "2020-03", "2021-01"]}, [], "day from 2019-01 through 2020-02-29"),
        ({"by": "day", "every": "week"}, [], "day from 2019-12-30 through 2020-01-05"),
        ({"by": "stars", "edges": [1, 5, 9]}, [], "stars from 1 up to but not including 5"),
        ({"by": "stars"}, ["day=..2020,stars=4..", "stars=7"], "day through 2019; stars from 4 on"),
    ],
)
def test_a_range_says_what_it_holds(project, slices, named, expected):
    project.write("corpus/a.csv", "day,stars,text\n2019-12-31,4.5,a b c d\n2020-06-01,7,d b a c\n")
    model = project.run({"slices": slices, "corpus.fields": ["day", "stars"], "svd.dims": 2, "ppmi.downsample": None})
    assert write_report(model, project.folder / "page.html", {}, slices=named)["slices"]["ranges"][0] == expected


def test_a_groups_name_on_the_page_still_names_it(project):
    project.write("corpus/a.csv", 'who,year,text\n"Kim,Ann",1,the cat sat\nLee,2,the cat ran\n')
    model = project.run({"corpus.fields": ["who", "year"], "svd.dims": 2, "ppmi.downsample": None})
    data = write_report(model, project.folder / "page.html", {}, slices=['who="Kim,Ann",year=1', "who=Lee"])
    assert data["slices"]["names"] == ['who="Kim,Ann", year=1', "who=Lee"]
    assert [model.slice(name).tokens for name in data["slices"]["names"]] == [3, 3]
