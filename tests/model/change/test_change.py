"""`changes` is compared with the method by brute force."""

import json
import random
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

import tallyvec
from change_oracle import assert_figures, centred_units, exact_p, in_stretches
from commands import invoke, json_of
from helpers import Project
from tallyvec.model.change import changes, permutation_test, reader
from tallyvec.model.stored import usages

NEW = "new\x1b[31m"
MIN_COUNT = 12
WINDOW = 2


def records():
    """`mouse` moves from topic 0 to topic 1. `seldom` is too rare for a vector, and `burst` lies in one old unit."""
    draw = random.Random(0)
    found = []
    for era, size in (("old", 500), (NEW, 300), ("third", 60), ("tiny", 3), ("", 40)):
        for number in range(size):
            topic = 0 if era == "tiny" else number % 6
            words = [f"t{topic}w{draw.randrange(12)}" for _ in range(draw.randrange(5, 12))]
            words += ["mouse"] * (topic == (era == NEW)) + ["seldom"] * (number < 10)
            found.append({"era": era, "text": " ".join(draw.sample(words, len(words)))})
    draw.shuffle(found)
    for record in [record for record in found if record["era"] == "old"][:12]:
        record["text"] += " burst"
    for record in [record for record in found if record["era"] == NEW][::20]:
        record["text"] += " burst"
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


def texts_of(era):
    return [record["text"] for record in records() if record["era"] == era]


def test_the_figures_are_the_method_s(eras):
    expected = centred_units(eras.model, [in_stretches(texts_of(era)) for era in ("old", NEW)], WINDOW)
    assert "seldom" in expected and "burst" not in expected
    assert_figures(eras.rows, expected)
    table = pd.DataFrame(eras.rows)
    assert table.excess.is_monotonic_decreasing
    assert np.allclose(table.q, false_discovery_control(table.p))
    assert table.word[0] == "mouse"
    assert table.excess[0] > 5 * table.excess[1]


def test_p_is_the_share_of_all_splits_with_as_large_an_f(eras):
    sides = [in_stretches(texts_of(era)) for era in ("third", "tiny")]
    expected = centred_units(eras.model, sides, WINDOW, min_documents=1)
    rows = eras.model.changes("third", "tiny", None, min_documents=1, shuffles=20_000)
    assert_figures(rows, expected)
    assert [row.p for row in rows] == pytest.approx([exact_p(*expected[row.word]) for row in rows], abs=0.012)


def test_named_words_have_their_figures_of_the_full_comparison(eras):
    full = {row.word: row for row in eras.rows}
    rows = eras.model.changes("old", NEW, words=["t3w3", "Mouse", "seldom", "mouse"])
    assert len(rows) == 3
    assert [row._replace(q=0) for row in rows[1:]] == [full[row.word]._replace(q=0) for row in rows[1:]]
    assert rows[0][:3] == full["mouse"][:3] and rows[0].p <= full["mouse"].p
    assert np.allclose([row.q for row in rows], false_discovery_control([row.p for row in rows]))
    printed = json_of("changes", eras.output, "old", NEW, "--word", "t3w3", "--word", "mouse", "--word", "seldom")
    assert [tuple(row.values())[:7] for row in printed] == rows


def test_a_named_word_that_cannot_be_tested_is_reported(eras):
    with pytest.warns(tallyvec.TallyvecWarning, match=r"Cannot test 'burst' \(in 12 and 15 documents\)"):
        assert [row.word for row in eras.model.changes("old", NEW, words=["mouse", "burst"])] == ["mouse"]


def test_the_floor_of_p_does_not_hide_a_few_changes_among_many_words(project):
    draw = random.Random(0)
    swapped = {"t0w0": "t1w0", "t1w0": "t0w0"}
    lines = []
    for side in "ab" * 2000:
        topic = draw.randrange(20)
        words = [f"t{topic}w{draw.randrange(25)}" for _ in range(12)]
        text = " ".join(swapped.get(word, word) if side == "b" else word for word in words)
        lines.append(json.dumps({"side": side, "text": text}) + "\n")
    project.write("corpus/a.jsonl", "".join(lines))
    rows = project.run({"slices.by": "side", "svd.dims": 20}).changes("a", "b", None)
    assert len(rows) == 500
    assert {row.word for row in rows[:2]} == swapped.keys()
    assert max(row.q for row in rows[:2]) < 0.01  # 199 shuffles alone would give 0.005 * 500 / 2


def test_the_result_depends_on_the_seed_alone(eras, monkeypatch):
    model = eras.open()
    assert model.changes("old", NEW, 3) == eras.rows[:3]
    monkeypatch.setattr(changes, "BATCH_WORDS", 5)
    monkeypatch.setattr(reader, "_threads", lambda _: 3)
    assert eras.open().changes("old", NEW, None) == eras.rows
    swapped = [row._replace(documents_a=row.documents_b, documents_b=row.documents_a) for row in eras.rows]
    assert model.changes(NEW, "old", None) == swapped
    again = model.changes("old", NEW, None, seed=1)
    assert {row.word: row.distance for row in again} == {row.word: row.distance for row in eras.rows}
    assert {row.word: row.p for row in again} != {row.word: row.p for row in eras.rows}


def test_a_word_in_a_single_unit_is_left_out_however_late_it_is_found(eras, monkeypatch):
    monkeypatch.setattr(changes, "FEW_DOCUMENTS", 0)
    monkeypatch.setattr(reader.UsageReader, "largest_unit", lambda *_: 0)
    assert eras.open().changes("old", NEW, None) == eras.rows


def test_a_word_may_come_in_pieces(eras, monkeypatch):
    monkeypatch.setattr(usages, "PIECE_DOCUMENTS", 7)
    monkeypatch.setattr(permutation_test, "MEANS_AT_ONCE", 9)
    pieced = {row.word: row for row in eras.open().changes("old", NEW, None)}
    for row in eras.rows:
        assert pieced[row.word][1:] == pytest.approx(row[1:], abs=1e-6)


def test_another_topn_is_not_computed_again(eras, capsys):
    model = eras.open()
    model.changes("old", NEW, progress=True)
    assert capsys.readouterr().err.startswith("shuffling")
    assert model.changes("old", NEW, None, progress=True) == eras.rows
    assert not capsys.readouterr().err


def test_progress_rises_to_the_end(eras, monkeypatch):
    seen = []
    monkeypatch.setattr(changes, "BATCH_USAGES", 1000)
    monkeypatch.setattr(changes, "showing_progress", lambda _: nullcontext(lambda step, share: seen.append(share)))
    eras.open().changes("old", NEW)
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
        (("old", NEW), {"words": "burst"}, tallyvec.InputError, "Cannot test 'burst'"),
        (("old", NEW), {"words": ["mousse"]}, tallyvec.UnknownWordError, "Near spellings: mouse"),
        (("old", NEW), {"words": []}, tallyvec.ConfigError, "words is empty"),
        (("old", NEW, 0), {}, tallyvec.ConfigError, "topn must be at least 1"),
        (("old", NEW), {"shuffles": 0}, tallyvec.ConfigError, "shuffles must be at least 1"),
        (("old", NEW), {"seed": -1}, tallyvec.ConfigError, "seed must be at least 0"),
    ],
)
def test_refusals(eras, arguments, options, error, message):
    with pytest.raises(error, match=message):
        eras.model.changes(*arguments, **options)


def test_small_slices_test_words_that_are_in_half_of_their_documents(project):
    draw = random.Random(0)
    least_by_size = {6: 5, 9: 5, 14: 7, 29: 10}
    for size in (*least_by_size, 30):
        texts = [[f"in{count}" for count in range(1, 31) if number < count] for number in range(size)]
        texts = [[*words, "the", "of", "and"] * 3 for words in texts]
        project.write(f"corpus/{size:02}.txt", "\n".join(" ".join(draw.sample(words, len(words))) for words in texts))
    model = project.run({"slices.by": "path", "corpus.document": "line", "svd.dims": 4})
    for name, least in zip(model.slices, least_by_size.values(), strict=False):
        tested = {row.word for row in model.changes(name, model.slices[-1], None)}
        assert tested == {"the", "of", "and"} | {f"in{count}" for count in range(least, 31)}


def test_a_slice_that_is_one_file_says_what_to_set(project):
    for name in "ab":
        project.write(f"corpus/{name}.txt", "\n".join(record["text"] for record in records()[:50]))
    model = project.run({"slices.by": "path", "corpus.document": "file", "svd.dims": 4})
    with pytest.raises(tallyvec.InputError, match=r"has 1 document,.*corpus\.document: file"):
        model.changes(*model.slices)


def test_the_command(eras):
    rows = json_of("changes", eras.output, "old", NEW, "--all")
    assert [tuple(row.values())[:7] for row in rows] == eras.rows
    assert [{word[:2] for word in rows[0][key]} for key in ("neighbors_a", "neighbors_b")] == [{"t0"}, {"t1"}]
    assert next(row for row in rows if row["word"] == "seldom")["neighbors_a"] is None
    header, first, _ = invoke("changes", eras.output, "old", NEW, "-n", 2).stdout.splitlines()
    assert header.endswith("near in new\\x1b[31m")
    assert first.startswith("mouse") and first.endswith(", ".join(rows[0]["neighbors_b"]))
    shown = [line.split()[3] for line in invoke("changes", eras.output, "old", NEW, "--all").stdout.splitlines()[1:]]
    assert min(map(float, shown)) > 0
    assert {len(p) for p in shown if float(p) > 0.001} == {len("0.001")}


@given(st.lists(st.integers(1, 200), min_size=1))
def test_q_is_benjamini_and_hochberg_s(counts):
    p = np.array(counts) / 200
    assert np.allclose(permutation_test.q_values(p), false_discovery_control(p))
