"""These tests check an axis's scores, intervals and picture, and WEAT, against brute force."""

import csv
import itertools
import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import tallyvec
from change_oracle import cosine, in_stretches, usages_by_unit
from commands import invoke, json_of
from helpers import Project

BARN, OFFICE = ["t0w0", "t0w1", "t0w2"], ["t1w0", "t1w1"]
SIZES = {1900: 240, 1950: 200, 2000: 4}

pytestmark = pytest.mark.filterwarnings("ignore:1 of the 3 slices cannot be scored")


def records_of(year):
    """`mouse` moves from topic 0 to topic 1, and `plough` dies out."""
    draw = random.Random(year)
    for number in range(SIZES[year]):
        topic = draw.randrange(4)
        words = [f"t{topic}w{draw.randrange(6)}" for _ in range(draw.randrange(8, 14))]
        words += ["mouse"] * (topic == (year > 1900)) + ["plough"] * (year == 1900 and topic == 0)
        yield {"year": year, "name": f"n{number % 9}", "text": " ".join(draw.sample(words, len(words)))}


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("axes"))
    project.write("corpus/a.jsonl", "".join(json.dumps(each) + "\n" for year in SIZES for each in records_of(year)))
    project.settings |= {"svd.dims": 9, "vocab.min_count": 5, "ppmi.downsample": None}
    project.model = project.run({"slices.by": "year", "corpus.fields": ["name"]})
    project.axis = project.model.axis(BARN, OFFICE)
    return project


def score(vectors, word):
    means = (np.mean([vectors[w] / np.linalg.norm(vectors[w]) for w in words], axis=0) for words in (BARN, OFFICE))
    return cosine(vectors[word], np.subtract(*means))


def test_scores_are_cosines_with_the_difference_of_mean_unit_vectors(years):
    words = ["t1w4", "Mouse", "t0w4"]
    for side, vectors in ((None, years.model), (1950, years.model.slice(1950))):
        table = pd.DataFrame(years.axis.project(words, slice=side))
        assert table.word.tolist() == ["t1w4", "mouse", "t0w4"]
        np.testing.assert_allclose(table.score, [score(vectors, word) for word in words], atol=1e-5)
        assert (table.low < table.score).all() and (table.score < table.high).all()
    assert cosine(years.axis.vector, years.model["mouse"]) == pytest.approx(score(years.model, "mouse"), abs=1e-5)


@pytest.mark.parametrize("unit", [None, "name"])
def test_an_interval_is_the_jackknife_of_the_word_and_the_axis(years, unit):
    records = list(records_of(1900))
    side = [(each["name"], each["text"].split()) for each in records]
    found = usages_by_unit(years.model, side if unit else in_stretches([each["text"] for each in records]), 5)
    centre = np.mean([np.concatenate(list(units.values())).mean(axis=0) for units in found.values()], axis=0)
    used = {word: found[word] for word in ("mouse", *BARN, *OFFICE)}

    def without(left_out):
        rest = {word: [own for each, own in units.items() if each != left_out] for word, units in used.items()}
        return np.arctanh(
            score({word: np.concatenate(own).mean(axis=0) - centre for word, own in rest.items()}, "mouse")
        )

    replicates = [without(each) for each in set().union(*used.values())]
    error = np.sqrt((len(replicates) - 1) * np.var(replicates))
    expected = np.tanh(stats.t.interval(0.95, min(map(len, used.values())) - 1, without(None), error))
    [row] = years.axis.project("mouse", 1900, unit=unit)
    np.testing.assert_allclose([row.low, row.high], expected, atol=1e-4)


def test_a_group_gives_its_slice_s_answers(years):
    words = ["mouse", "plough"]
    expected = years.axis.project(words, 1950)
    assert expected[1] == ("plough", None, None, None)
    assert years.axis.project(words, years.model.where(year=1950)) == expected
    assert years.axis.project(words, "year=1950..2000") == expected


def test_a_trend_is_the_projection_in_each_slice(years):
    words = ["mouse", "plough"]
    with pytest.warns(tallyvec.TallyvecWarning, match="1 of the 3 slices cannot be scored.*'t0w0'.*the slice '2000'"):
        rows = years.axis.trend(words, unit="name")
    assert [(row.slice, row.word) for row in rows] == list(itertools.product(map(str, SIZES), words))
    expected = [row for year in (1900, 1950) for row in years.axis.project(words, year, unit="name")]
    assert [row[1:5] for row in rows[:4]] == expected
    assert rows[0].low > 0 > rows[2].high
    assert rows[1].count == sum("plough" in each["text"] for each in records_of(1900))
    assert [row.score for row in rows[4:]] == [None, None]  # the axis's words are too rare there
    with pytest.raises(tallyvec.UnknownWordError, match="the slice '2000'"):
        years.axis.project(words, 2000)


def test_without_fields_the_intervals_come_from_the_tokens(years):
    plain = years.run({"output": "plain"})
    [row], [expected] = plain.axis(BARN, OFFICE).project("mouse"), years.axis.project("mouse")
    np.testing.assert_allclose(row[1:], expected[1:], atol=1e-5)


def test_a_saved_model_has_scores_and_no_intervals(years, tmp_path):
    axis = pickle.loads(pickle.dumps(tallyvec.open(years.model.save(tmp_path / "saved")).axis(BARN, OFFICE)))
    for question in (lambda each: each.project("mouse"), lambda each: each.trend("mouse")):
        assert question(axis) == [row._replace(low=None, high=None) for row in question(years.axis)]
    with pytest.raises(tallyvec.InputError, match="documents=True"):
        axis.project("mouse", unit="name")


def test_a_word_from_subwords_has_a_score_and_no_interval(blocked):
    [unseen, known] = blocked.model.axis(BARN, OFFICE).project(["t0w111", "t0w4"])
    assert unseen == ("t0w111", pytest.approx(score(blocked.model, "t0w111"), abs=1e-5), None, None)
    assert known.low < known.score


def test_mistakes(years):
    for positive, message in (([], "at least one word"), (["T1w0"], "'t1w0' is in both"), ([["t0w0"]], "only strings")):
        with pytest.raises(tallyvec.ConfigError, match=message):
            years.model.axis(positive, OFFICE)
    with pytest.raises(tallyvec.UnknownWordError, match="tiger"):
        years.axis.trend("tiger")
    with pytest.raises(tallyvec.InputError, match="too few units"):
        years.axis.trend("mouse", unit="year")
    with pytest.raises(tallyvec.ConfigError, match="each set needs at least 2"):
        years.model.weat("mouse", ["t1w3", "t1w4"], BARN, OFFICE)


@pytest.mark.parametrize("side", [None, 1900])
def test_weat(years, side):
    vectors = years.model if side is None else years.model.slice(side)
    x, y = ["t0w3", "t2w0", "t3w0", "t1w5"], ["t1w3", "t2w1", "t3w1"]
    near = {
        w: np.subtract(*(np.mean([cosine(vectors[w], vectors[a]) for a in own]) for own in (BARN, OFFICE)))
        for w in x + y
    }
    sums = [sum(near[word] for word in chosen) for chosen in itertools.combinations(x + y, len(x))]
    effect = (np.mean([near[w] for w in x]) - np.mean([near[w] for w in y])) / np.std(list(near.values()), ddof=1)
    expected = effect, np.mean(np.array(sums) >= sums[0]), 2 * sums[0] - sum(near.values())
    np.testing.assert_allclose(years.model.weat(x, y, BARN, OFFICE, slice=side), expected, atol=1e-5)


def test_the_picture_has_a_line_for_each_word(years):
    ax = years.axis.plot_trend(["mouse", "t0w4"], ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_legend().get_texts()] == ["mouse", "t0w4"]
    assert ax.get_title("left") == "t0w0, t0w1, t0w2 (+) against t1w0, t1w1 (−)"
    np.testing.assert_array_equal(
        ax.lines[0].get_ydata(), np.array([row.score for row in years.axis.trend("mouse")], float)
    )


def test_the_commands(years, tmp_path):
    start = "axis", years.output, ",".join(BARN), ", ".join(OFFICE), "mouse"
    assert json_of(*start, "--slice", "1950") == [row._asdict() for row in years.axis.project("mouse", 1950)]
    assert "There is no score" in invoke(*start, "--trend").stderr
    invoke(*start, "--plot", tmp_path / "a.svg", "--csv", tmp_path / "a.csv")
    assert (tmp_path / "a.svg").stat().st_size
    with open(tmp_path / "a.csv", encoding="utf-8-sig") as file:
        assert [row["slice"] for row in csv.DictReader(file)] == list(map(str, SIZES))
    sets = ["t0w3", "t0w4"], ["t1w3", "t1w4"], BARN, OFFICE
    assert json_of("weat", years.output, *map(",".join, sets)) == years.model.weat(*sets)._asdict()
    assert "0.167" in invoke("weat", years.output, *map(",".join, sets)).stdout
