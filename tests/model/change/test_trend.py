"""These tests check the figures of `trend`, the coverage of its intervals, and its picture."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import tallyvec
from change_oracle import cosine, in_stretches, mean, usages_by_unit
from commands import invoke, json_of
from helpers import Project
from tallyvec.model.change import trends
from tallyvec.model.change.intervals import cosine_interval, rate_interval
from tallyvec.model.export.plots import plot_trend, save_trend
from tallyvec.model.stored import usages as stored_usages
from tallyvec.results import Likeness, Rate

SIZES = {1900: 300, 1950: 200, 1960: 1, 1970: 30}  # and none from 1980
NAMES = ["1900..1950", "1950..1960", "1960..1970", "1970..1980", "1980..1990"]


def texts_of(year):
    """`mouse` moves from topic 0 to topic 1, fills the one document of 1960, and occurs twice in 1970."""
    draw = random.Random(year)
    for number in range(SIZES[year]):
        topic = draw.randrange(4)
        words = [f"t{topic}w{draw.randrange(6)}" for _ in range(draw.randrange(5, 12))] + [f"once{year}x{number}"]
        is_home = topic == (year == 1950)
        words += {1960: ["mouse", "t0w0"] * 6, 1970: ["mouse"] * (number < 2)}.get(year, ["mouse"] * is_home)
        yield " ".join(draw.sample(words, len(words)))


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("years"))
    lines = (json.dumps({"year": year, "text": text}) + "\n" for year in SIZES for text in texts_of(year))
    project.write("corpus/a.jsonl", "".join(lines))
    project.settings |= {"slices.by": "year", "slices.edges": [*SIZES, 1980, 1990], "svd.dims": 6, "vocab.min_count": 5}
    with pytest.warns(tallyvec.TallyvecWarning, match="hold no document"):
        project.model = project.run()
    return project


def test_rates_and_neighbours(years):
    rows = years.model.trend("Mouse", topn=3)
    assert pd.DataFrame(rows).slice.tolist() == NAMES
    for row, year in zip(rows, SIZES, strict=False):
        documents = [text.split() for text in texts_of(year)]
        counts = [tokens.count("mouse") for tokens in documents]
        assert (row.word, row.count, row.documents) == ("mouse", sum(counts), np.count_nonzero(counts))
        assert row.rate == pytest.approx(1e6 * sum(counts) / sum(map(len, documents)))
    early, late, single, rare, empty = rows
    for row, topic, size in ((early, "t0", 300), (late, "t1", 200)):
        assert {word[:2] for word in row.neighbors} == {topic}
        assert row.low < row.rate < row.high
        binomial_width = 2 * 1.96 * np.sqrt(0.75 / (0.25 * size))
        assert (row.high - row.low) / row.rate == pytest.approx(binomial_width, rel=0.35)
    assert (single.low, single.high, rare.low, rare.neighbors) == (None,) * 4
    assert empty == (NAMES[-1], "mouse", 0, 0, None, None, None, None)


def test_similarities(years):
    model = years.model
    rows = model.trend("mouse", "t0w0", "t1w0")
    assert [(row.slice, row.other) for row in rows] == [(name, other) for name in NAMES for other in ("t0w0", "t1w0")]
    for row in rows[:5]:
        assert row.similarity == model.slice(row.slice).similarity("mouse", row.other)
    assert all(-1 < row.low < row.similarity < row.high < 1 for row in rows[:4])
    assert rows[0].low > rows[2].high and rows[1].high < rows[3].low
    assert (rows[4].low, rows[4].documents) == (None, 1)
    assert [row.similarity for row in rows[5:]] == [None] * 5
    assert rows[1].other_documents == sum("t1w0" in text.split() for text in texts_of(1900))


def test_an_interval_depends_on_the_seed_and_the_pair_alone(years, monkeypatch):
    model = years.model
    rows = model.trend("mouse", "t0w0")
    assert model.trend("mouse", ["t1w0", "t0w0", "T0W0"])[1::2] == rows
    assert model.trend("t0w0", "mouse")[0][3:6] == pytest.approx(rows[0][3:6], abs=1e-5)
    rates = model.trend("mouse")
    assert model.trend("mouse", seed=1)[0].low != rates[0].low
    both = model.trend("mouse", "t0w0", "t1w0")
    monkeypatch.setattr(trends, "BATCH_BYTES", 1)
    assert model.trend("mouse", "t0w0", "t1w0") == both
    monkeypatch.setattr(stored_usages, "PIECE_DOCUMENTS", 5)
    assert model.trend("mouse") == rates
    assert model.trend("mouse", "t0w0")[0][3:] == pytest.approx(rows[0][3:], abs=1e-5)


def test_an_unknown_word_or_a_run_without_slices_is_refused(years, topics):
    with pytest.raises(tallyvec.UnknownWordError, match="Near spellings: mouse"):
        years.model.trend("t0w0", "mousse")
    with pytest.raises(tallyvec.InputError, match="has no slices"):
        topics.model.trend("the")


def test_a_similarity_s_interval_is_the_jackknife_s_over_units(project):
    draw = random.Random(0)
    texts = [" ".join(draw.choices("abcdefghijklmnop", k=5)) for _ in range(60)] * 2
    project.write("corpus/a.txt", "\n".join(texts))
    settings = {"slices.by": "path", "svd.dims": 6, "count.window": 2, "ppmi.downsample": None}
    model = project.run(settings | {"corpus.document": "line"})
    usages = usages_by_unit(model, in_stretches(texts), 2)
    centre = np.mean([mean(units.values()) for units in usages.values()], axis=0)

    def z_without(left_out):
        kept = ([own for unit, own in usages[word].items() if unit != left_out] for word in "ab")
        return np.arctanh(cosine(*(mean(units) - centre for units in kept)))

    scores = np.array([z_without(unit) for unit in usages["a"].keys() | usages["b"].keys()])
    error = np.sqrt((len(scores) - 1) / len(scores) * np.sum((scores - scores.mean()) ** 2))
    freedom = min(len(usages[word]) for word in "ab") - 1
    [row] = model.trend("a", "b")
    assert np.arctanh(row.similarity) == pytest.approx(z_without(None), abs=1e-5)
    assert (row.low, row.high) == pytest.approx(
        np.tanh(stats.t.interval(0.95, freedom, z_without(None), error)), abs=1e-5
    )


def test_a_cosine_s_interval_covers_what_such_samples_give_on_average():
    draw = np.random.default_rng(0)
    means = np.zeros((2, 1, 30))
    means[:, 0, :2] = [[1, 0], [0.8, 0.6]]
    found = []
    for _ in range(400):
        sums = means + draw.normal(0, 0.4, (2, 25, 30))
        with_lengths = cosine(*sums.sum(axis=1))
        found.append((with_lengths, *cosine_interval(with_lengths, *sums)))
    with_lengths, low, high = np.array(found).T
    assert 0.92 < np.mean((low <= with_lengths.mean()) & (high >= with_lengths.mean())) < 0.995
    assert high.max() < 0.95


def test_a_rate_s_interval_covers_where_a_word_comes_in_bursts():
    draw = np.random.default_rng(0)
    hits = []
    for seed in range(200):
        tokens = draw.choice([1000, 4000], 25)
        low, high = rate_interval(draw.poisson(0.01 * tokens * draw.gamma(1, 1, 25)), tokens, np.ones(25), seed)
        hits.append(low <= 0.01 <= high)
    assert 0.9 <= np.mean(hits) <= 0.985


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=25))
def test_a_rate_s_interval_is_finite_and_holds_the_rate(units):
    counts, rest = np.array(units).reshape(-1, 2).T
    interval = rate_interval(counts, counts + rest, np.ones(len(units)), 0)
    assert (interval is None) == (np.count_nonzero(counts) < 5)
    assert interval is None or 0 <= interval[0] <= counts.sum() / (counts + rest).sum() <= interval[1] <= 1


def test_the_picture_has_the_figures_and_a_point_without_an_interval_is_hollow(years):
    rows = years.model.trend("mouse", "t0w0")
    ax = years.model.plot_trend("mouse", "t0w0")
    joined, hollow = ax.lines
    assert np.array_equal(joined.get_ydata(), [rows[0].similarity, rows[1].similarity, *[np.nan] * 3], equal_nan=True)
    assert [tuple(bar[:, 1]) for bar in ax.collections[0].get_segments()] == [(row.low, row.high) for row in rows[:2]]
    assert hollow.get_xydata()[0].tolist() == [2, rows[2].similarity]
    assert (hollow.get_markerfacecolor(), hollow.get_linestyle()) == ("none", "None")
    assert "too few documents" in ax.get_xlabel()
    assert "biased toward 0" in ax.get_xlabel()
    assert [label.get_text() for label in ax.get_xticklabels()] == NAMES


@pytest.mark.parametrize(
    ("names", "style"),
    [(["Democratic", "Whig"], "None"), (["1st army", "2nd fleet"], "None"), (["1990s", "2000s"], "-"), (NAMES, "-")],
)
def test_only_slices_with_an_order_are_joined(names, style):
    ax = plot_trend([Rate(name, "a", 9, 9, 2.0, 1.0, 3.0, None) for name in names], Figure().subplots())
    assert ax.lines[0].get_linestyle() == style
    assert not ax.get_xlabel()


def test_names_stay_text_and_years_keep_their_distances(tmp_path):
    rows = [Likeness(name, r"$\oops$", r"_$\x$", 0.5, 0.4, 0.6, 9, 9) for name in (r"$\frac$", "a\x1bb")]
    save_trend(rows, str(tmp_path / "a.svg"), overwrite=False)
    assert all(name in (tmp_path / "a.svg").read_text() for name in (r"$\oops$", r"_$\x$", r"$\frac$"))
    ax = plot_trend([Rate(str(year), "a", 1, 1, 2.0, None, None, None) for year in (1900, 1901, 1950)], None)
    assert ax.lines[0].get_xdata().tolist() == [1900, 1901, 1950]
    with pytest.raises(tallyvec.ConfigError, match=r"must end in \.png"):
        save_trend(rows, str(tmp_path / "a.txt"), overwrite=False)


def test_the_command(years):
    printed = json_of("trend", years.output, "mouse", "t0w0", "--plot", years.folder / "mouse.png")
    assert printed == [row._asdict() for row in years.model.trend("mouse", "t0w0")]
    assert (years.folder / "mouse.png").read_bytes().startswith(b"\x89PNG")
    done = invoke("trend", years.output, "mouse")
    assert [line.rpartition("  ")[2] for line in done.stdout.splitlines()[-2:]] == ["(too rare)", "(absent)"]
    assert "no interval" in done.stderr
    assert "slices of this size" in invoke("trend", years.output, "mouse", "t0w0").stderr
