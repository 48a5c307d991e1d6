"""These tests cover the report's typical lines, its axis and its methods paragraph, as data and in a browser."""

import json
import random
import shlex

import numpy as np
import pytest

import tallyvec
from browsing import LAPTOP, PHONE
from commands import invoke
from helpers import Project
from reports import MARKUP, MIDDLE, NEW, OLD, TINY, data_of, write_report
from tallyvec import ConfigError, InputError, TallyvecWarning
from tallyvec.kernels.arrays import unit_rows
from tallyvec.stages.contexts import reading

pytestmark = pytest.mark.slow
SMALL = {"MAP_WORDS": 10}
POLES = ["barn0", "barn1"], ["office0", "office1"]


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """The mouse is in the barn in 1990, and in the office in 2010. A record has it once at most."""
    project, draw = Project(tmp_path_factory.mktemp("moved")), random.Random(0)
    project.records = []
    for number in range(600):
        year, place = (1990, 2010)[number % 2], draw.choice(["barn", "office", "ship"])
        words = [f"{place}{draw.randrange(8)}" for _ in range(6)]
        if place == ("barn" if year < 2000 else "office"):
            words.insert(3, "Mouse,")
        author = f"<b>writer{number}"
        record = {"year": year, "author": author, "desk": "ab"[number // 2 % 2], "source": "leak"}
        project.records.append(record | {"text": f"“{' '.join(words)}!”"})
    project.write("corpus/private/a.jsonl", "".join(json.dumps(record) + "\n" for record in project.records))
    project.settings |= {"slices.by": "year", "corpus.fields": ["author", "desk"], "svd.dims": 6}
    project.model = project.run({"corpus.where": {"source": "leak"}})
    project.page = project.folder / "page.html"
    project.data = write_report(project.model, project.page, SMALL, words=["mouse"], examples=True, axis=POLES)
    return project


def lines_of(data, word, side):
    return data["examples"]["lines"][f"{data['lexicon']['words'].index(word)},{side}"]


def scores_of(data, word):
    return data["axis"]["scores"][str(data["lexicon"]["words"].index(word))]


def assert_typical(moved, data, sides):
    for at, side in enumerate(sides):
        usages, vector = moved.model.usages("mouse", slice=side), moved.model.slice(side)["mouse"]
        centre = usages.vectors.mean(axis=0) - vector
        nearest = np.argsort(-unit_rows(usages.vectors - centre) @ vector)[:3]
        numbers = [usages.documents[int(each)].line for each in nearest]
        for line, number in zip(lines_of(data, "mouse", at), numbers, strict=True):
            record = moved.records[number - 1]
            assert ("".join(line["text"]), line["text"][1]) == (record["text"], "Mouse")
            assert line["fields"] == [str(record[name]) for name in data["examples"]["fields"]]
            assert line["place"] == f"a.jsonl, line {number}"


def test_lines_are_the_usages_nearest_to_the_mean_as_written(moved):
    assert_typical(moved, moved.data, [1990, 2010])
    assert "private" not in moved.page.read_text("utf-8")


def test_scores_are_those_of_the_axis(moved):
    for word in ("mouse", "ship0"):
        expected = [(row.score, row.low, row.high) for row in moved.model.axis(*POLES).trend(word)]
        assert np.array(scores_of(moved.data, word)) == pytest.approx(np.array(expected), abs=0.00051)


def test_groups_have_lines_and_scores_from_the_command(moved, tmp_path):
    groups, page = ["desk=b,year=2010", "desk=a"], tmp_path / "page.html"
    options = ["--examples", "--words=mouse", "--axis", *map(",".join, POLES), *(f"--slice={each}" for each in groups)]
    invoke("report", moved.output, page, *options)
    assert_typical(moved, data_of(page), groups)
    expected = [moved.model.axis(*POLES).project("mouse", group)[0][1:] for group in groups]
    assert np.array(scores_of(data_of(page), "mouse")) == pytest.approx(np.array(expected), abs=0.00051)


def test_unasked_the_page_has_the_methods_but_no_line_or_field(moved, tmp_path):
    data = write_report(moved.model, tmp_path / "page.html", SMALL)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert [secret for secret in ("!”", "writer", "leak", "a.jsonl", "private") if secret in page] == []
    full = moved.model.methods(["keywords", "changes"])
    [added] = (sentence for sentence in data["methods"]["text"].split(". ") if sentence not in full)
    assert added == "The records were chosen by their source"
    assert "(Rayson and Garside 2000). " in data["methods"]["text"]  # the page's keywords have no p-values


def test_a_long_document_gives_its_typical_occurrence_whatever_the_shards_and_batches(project, monkeypatch):
    """A third of the mice are in the barn, and the rest are scattered. The first two documents are the same."""
    draw = random.Random(0)

    def document(places):
        lines = ([f"{place}{draw.randrange(6)}" for _ in range(8)] for place in draw.choices(places, k=120))
        return "".join(" ".join([*words[:4], "mouse", *words[4:]]) + "\n" for words in lines)

    def lines(name, settings):
        model = project.run({"output": name} | settings)
        data = write_report(model, project.folder / f"{name}.html", SMALL, words=["mouse"], examples=True)
        return lines_of(data, "mouse", 0)

    texts = [document(["barn"] * 4 + list("cdefghij")) for _ in range(3)]
    for number, text in enumerate([texts[0], *texts]):
        project.write(f"corpus/a/{number}.txt", text)
    project.write("corpus/b/0.txt", document(list("cdefghij")))
    project.settings |= {"corpus.document": "file", "slices.by": "path", "slices.pattern": "([ab])/[^/]+$"}
    project.settings |= {"svd.dims": 9, "count.window": 4, "ppmi.downsample": None}
    whole = lines("whole", {})
    assert sorted(line["place"].split(",")[0] for line in whole) == ["0.txt", "2.txt", "3.txt"]
    assert [line["text"][2][:5] for line in whole] == [" barn"] * 3
    monkeypatch.setattr(reading, "BATCH_VALUES", 7 * 9)
    assert lines("cut", {"corpus.shard_size": 2000}) == whole


def test_what_cannot_be_shown_is_refused_or_told(moved, topics, project, tmp_path):
    page = tmp_path / "page.html"
    with pytest.raises(ConfigError, match="examples are for comparing slices or groups"):
        topics.model.report(page, examples=True)
    with pytest.raises(ConfigError, match="two sets of words"):
        moved.model.report(page, axis="barn0")
    corpus = project.write("corpus/a.csv", "year,text\n1,The cat sat.\n2,The cat ran.\n")
    model = project.run({"slices.by": "year", "svd.dims": 2, "ppmi.downsample": None})
    corpus.unlink()
    with pytest.warns(TallyvecWarning, match="shown as tokens"):
        data = write_report(model, tmp_path / "tokens.html", SMALL, words=["cat"], examples=True, axis=("the", "cat"))
    assert [line["text"] for line in lines_of(data, "cat", 1)] == [["the ", "cat", " ran"]]
    assert [low for _, low, _ in scores_of(data, "cat")] == [None, None]  # a slice of one document has no interval
    invoke("clean", project.output)
    with pytest.raises(InputError, match="lacks the tokenized text"):
        project.open().report(page, examples=True)
    assert not page.exists()


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_changed_word_leads_to_its_lines_and_its_plot(opened, moved, device):
    reader = opened(device, moved.page.as_uri())
    (reader.tap if device is PHONE else reader.page.click)("#changes li:first-child button")
    if device is PHONE:
        reader.tap("#to-lines")
    assert reader.sees("#lines-a figure:first-of-type")
    for side, letter in enumerate("ab"):
        expected = lines_of(moved.data, "mouse", side)
        shown = reader.page.locator(f"#lines-{letter} blockquote").all_text_contents()
        assert shown == ["".join(line["text"]) for line in expected]
        assert f"author: {expected[0]['fields'][0]}" in reader.text(f"#lines-{letter}")
    for plot in ("#word-on-axis", "#axis-plots"):
        early, late = (point.bounding_box() for point in reader.page.locator(f"{plot} circle").all())
        assert (early["x"] < late["x"], early["y"] < late["y"]) == (True, True)  # from the barn down to the office
    assert "The corpus has" in reader.text("#methods")
    reader.search("ship0", "#slice-search")
    (reader.tap if device is PHONE else reader.page.click)("#axis-plots button")
    assert reader.text("#slice-selected") == "mouse"
    assert reader.sees("#slice-selected")


def test_a_saved_models_page_claims_no_more_than_it_has(opened, reported, tmp_path):
    saved, page = tallyvec.open(reported.model.save(tmp_path / "saved")), tmp_path / "page.html"
    with pytest.warns(TallyvecWarning, match="cannot be scored"):
        write_report(saved, page, SMALL, axis=("laptop", "car"))
    reader = opened(url=page.as_uri())
    reader.search("mouse", "#slice-search")
    assert "of the run that it was saved from" in reader.text("#examples")
    assert f"No word has a score in {OLD} or {MIDDLE} or {TINY}." in reader.text("#axis")
    assert "Keywords were ranked" in reader.text("#methods")
    assert "q-values" not in reader.text("#methods")


def test_a_fitted_models_page_names_no_temporary_folder_for_its_commands(opened, tmp_path):
    model = tallyvec.fit(["the cat sat", "the dog ran"] * 5, svd={"dims": 2}, ppmi={"downsample": None})
    write_report(model, tmp_path / "page.html", SMALL)
    assert "tallyvec.fit was given" in opened(url=(tmp_path / "page.html").as_uri()).text("#methods .run-note")


def test_without_examples_the_pages_command_gets_them(opened, reported, tmp_path, monkeypatch):
    reader = opened()
    reader.search(MARKUP, "#slice-search")
    assert "For RUN, put the path of the run's folder, “out”." in reader.text("#examples")
    command = shlex.split(reader.text("#examples code"))
    page = tmp_path / "examples.html"
    monkeypatch.chdir(tmp_path)
    invoke(*(reported.output if each == "RUN" else each for each in command[1:]))
    reader = opened(url=page.as_uri())
    reader.search(MARKUP, "#slice-search")
    assert reader.page.locator("#examples mark").all_text_contents() == [MARKUP] * 6
    assert reader.page.locator("#examples h4").all_text_contents() == [f"In {OLD}", f"In {NEW}"]
