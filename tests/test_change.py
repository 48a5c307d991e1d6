"""`changes`, against the method by brute force."""

import itertools
import json
import random
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.stats import chisquare, false_discovery_control

import tallyvec
from helpers import Project, constants
from tallyvec.kernels.resampling import deal, key_of
from tallyvec.model.changes import find_changes
from tallyvec.model.shuffling import adjusted, shuffled

NEW = "new\x1b[31m"
MIN_COUNT = 12
WINDOW = 2


def records():
    """`mouse` moves from topic 0 to topic 1. `seldom` can be tested, but is too rare for a vector."""
    draw = random.Random(0)
    found = []
    for era, size in (("old", 500), (NEW, 300), ("third", 60), ("tiny", 3), ("", 40)):
        for number in range(size):
            topic = number % 6
            words = [f"t{topic}w{draw.randrange(12)}" for _ in range(draw.randrange(5, 12))]
            words += ["mouse"] * (topic == (era == NEW)) + ["seldom"] * (number < 10)
            found.append({"era": era, "text": " ".join(draw.sample(words, len(words)))})
    draw.shuffle(found)
    return found


@pytest.fixture(scope="module")
def eras(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("eras"))
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in records()))
    project.settings |= {"slices.by": "era", "svd.dims": 8, "vocab.min_count": MIN_COUNT, "count.window": WINDOW}
    project.settings |= {"ppmi.downsample": None}
    with pytest.warns(tallyvec.TallyvecWarning, match="no slice"):
        project.model = project.run()
    project.rows = project.model.changes("old", NEW, topn=None)
    return project


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def aligned_usages(model, sides):
    units = unit(np.asarray(model.vectors, np.float64))
    context = dict(zip(model.words, unit(units - units.mean(axis=0)), strict=True))
    usages = {side: defaultdict(list) for side in sides}
    for record in (record for record in records() if record["era"] in sides):
        tokens = record["text"].split()
        sums = defaultdict(float)
        for i, j in itertools.permutations(range(len(tokens)), 2):
            if abs(i - j) <= WINDOW:
                sums[tokens[i]] += context[tokens[j]] / abs(i - j)
        for word, total in sums.items():
            usages[record["era"]][word].append(total / tokens.count(word))
    words = [word for word in model.words if all(len(usages[side][word]) >= 10 for side in sides)]
    means = [np.array([np.mean(usages[side][word], axis=0) for word in words]) for side in sides]
    centres = [each.mean(axis=0) for each in means]
    rotation, _ = orthogonal_procrustes(unit(means[0] - centres[0]), unit(means[1] - centres[1]))
    first, second = (usages[side] for side in sides)
    return {word: ((first[word] - centres[0]) @ rotation, second[word] - centres[1]) for word in words}


def distance(first, second):
    return 1 - unit(first.sum(axis=0)) @ unit(second.sum(axis=0))


def test_the_figures_are_the_method_s(eras):
    expected = aligned_usages(eras.model, ("old", NEW))
    assert {row.word for row in eras.rows} == expected.keys() > {"seldom"}
    draw = np.random.default_rng(0)
    for row in eras.rows:
        first, second = expected[row.word]
        assert (row.documents_a, row.documents_b) == (len(first), len(second))
        assert row.distance == pytest.approx(distance(first, second), abs=1e-5)
        both = np.vstack([first, second])
        chance = np.array([distance(*np.split(draw.permutation(both), [len(first)])) for _ in range(199)])
        assert row.excess == pytest.approx(row.distance - chance.mean(), abs=0.45 * chance.std())
        assert row.p == pytest.approx(np.mean(chance >= row.distance), abs=0.2)
    table = pd.DataFrame(eras.rows)
    assert table.excess.is_monotonic_decreasing
    assert np.allclose(table.q, false_discovery_control(table.p))
    assert (table.word[0], table.p[0]) == ("mouse", 1 / 200)
    assert table.excess[0] > 5 * table.excess[1]


def test_the_result_depends_on_the_seed_alone(eras):
    model = eras.open()
    assert model.changes("old", NEW, 3) == eras.rows[:3]
    with constants({"model.changes.BATCH_WORDS": 5, "model.changes._threads": lambda *_: 3}):
        assert eras.open().changes("old", NEW, None) == eras.rows
    swapped = [row._replace(documents_a=row.documents_b, documents_b=row.documents_a) for row in eras.rows]
    assert model.changes(NEW, "old", None) == swapped
    again = model.changes("old", NEW, None, seed=1)
    assert {row.word: row.distance for row in again} == {row.word: row.distance for row in eras.rows}
    assert {row.word: row.p for row in again} != {row.word: row.p for row in eras.rows}


def test_a_word_may_come_in_pieces(eras):
    with constants({"model.stored_usages.PIECE_DOCUMENTS": 7, "model.alignment.MEANS_AT_ONCE": 9}):
        pieced = {row.word: row for row in eras.open().changes("old", NEW, None)}
    for row in eras.rows:
        assert pieced[row.word][1:] == pytest.approx(row[1:], abs=1e-6)


def test_another_topn_is_not_computed_again(eras):
    model = eras.open()
    model.changes("old", NEW)
    with constants({"model.changes.find_changes": None}):
        assert model.changes("old", NEW, None) == eras.rows


def test_progress_reaches_all_the_usages(eras):
    seen = []
    with constants({"model.changes.BATCH_USAGES": 1000}):
        find_changes(eras.model._view, "old", NEW, progress=seen.append)
    assert len(seen) > 3
    assert seen == sorted(seen)
    assert seen[-1] == 1


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (("old", " old"), {}, tallyvec.ConfigError, "Both slices are 'old'"),
        (("old", "odd"), {}, tallyvec.ConfigError, "No slice is named 'odd'"),
        (("old", "tiny"), {}, tallyvec.InputError, "'tiny' has 3 documents"),
        (("old", "third"), {"min_documents": 40}, tallyvec.InputError, "there are 0. Lower min_documents"),
        (("old", NEW, 0), {}, tallyvec.ConfigError, "topn must be at least 1"),
        (("old", NEW), {"shuffles": 0}, tallyvec.ConfigError, "shuffles must be at least 1"),
        (("old", NEW), {"seed": -1}, tallyvec.ConfigError, "seed must be at least 0"),
    ],
)
def test_refusals(eras, arguments, options, error, message):
    with pytest.raises(error, match=message):
        eras.model.changes(*arguments, **options)


def test_too_few_words_for_the_rotation_warn_each_time(eras):
    for _ in range(2):
        with pytest.warns(tallyvec.TallyvecWarning, match="a rotation of 8 dimensions needs"):
            eras.model.changes("old", "third", min_documents=7)


def test_a_slice_that_is_one_file_says_what_to_set(project):
    for name in "ab":
        project.write(f"corpus/{name}.txt", "\n".join(record["text"] for record in records()[:50]))
    model = project.run({"slices.by": "path", "corpus.document": "file", "svd.dims": 4})
    with pytest.raises(tallyvec.InputError, match=r"has 1 document,.*corpus\.document: file"):
        model.changes(*model.slices)


@pytest.mark.slow
def test_the_command(eras):
    rows = json.loads(eras.cli("changes", "out", "old", NEW, "--all", "--json").stdout)
    assert [tuple(row.values())[:7] for row in rows] == eras.rows
    assert [{word[:2] for word in rows[0][key]} for key in ("neighbors_a", "neighbors_b")] == [{"t0"}, {"t1"}]
    assert next(row for row in rows if row["word"] == "seldom")["neighbors_a"] is None
    header, first, _ = eras.cli("changes", "out", "old", NEW, "-n", 2).stdout.splitlines()
    assert header.endswith("near in new\\x1b[31m")
    assert first.startswith("mouse") and first.endswith(", ".join(rows[0]["neighbors_b"]))


def test_every_split_is_as_likely_as_any_other():
    splits = deal(key_of(0), 0, 6, 6, np.full(6000, 2))
    seen = Counter(map(bytes, splits.T))
    assert len(seen) == 15
    assert chisquare(list(seen.values())).pvalue > 0.01


@given(st.integers(1, 60), st.data(), st.integers(0, 2**70))
def test_a_split_has_its_size_however_it_is_cut(total, data, seed):
    size, cut = (data.draw(st.integers(0, total)) for _ in range(2))
    whole = deal(key_of(seed), 0, total, total, np.full(9, size))
    wanted = np.full(9, size)
    pieces = [deal(key_of(seed), first, count, total, wanted) for first, count in ((0, cut), (cut, total - cut))]
    assert (whole.sum(axis=0) == size).all()
    assert np.array_equal(np.vstack(pieces), whole)


@given(st.lists(st.integers(1, 200), min_size=1))
def test_q_is_benjamini_and_hochberg_s(counts):
    p = np.array(counts) / 200
    assert np.allclose(adjusted(p), false_discovery_control(p))


def test_p_is_uniform_without_a_change_and_1_for_copies():
    draw = np.random.default_rng(0)

    def p_of(usages, word):
        return shuffled([(0, usages[:30]), (1, usages[30:])], (30, 10), 5, 199, key_of(0, word)).p

    p = np.array([p_of(draw.normal(0.3, 1, (40, 5)).astype(np.float32), word) for word in range(1000)])
    assert 0.03 < np.mean(p <= 0.05) < 0.07
    assert p_of(np.tile(draw.random(5, np.float32), (40, 1)), 0) == 1
