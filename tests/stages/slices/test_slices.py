"""Each slice's counts and PPMI equal brute force, in any blocks and after any interruption."""

import contextlib
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
import tallyvec
from helpers import cells, dying_at, temporary_project
from run_folders import damaged_files, slice_figures, write_sliced_corpus
from tallyvec.stages import reduce as reduce_stage
from tallyvec.stages import slice_ppmi
from tallyvec.stages.count import stage as count_stage
from tallyvec.store.arrays import matrices
from token_parts import parts_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(in no slice|hold no document):tallyvec.TallyvecWarning")


@contextlib.contextmanager
def in_pieces(most_pairs=100):
    """Documents run over parts and tasks, and slices need several segments, levels of sums and bands."""
    with (
        parts_of(20),
        mock.patch.object(count_stage, "MOST_PAIRS", most_pairs),
        mock.patch.object(reduce_stage, "MOST_FAN_IN", 2),
        mock.patch.object(slice_ppmi, "TASK_CELLS", 12),
    ):
        yield


@settings(max_examples=settings().max_examples // 8)
@given(
    records=st.lists(
        st.tuples(st.sampled_from([0, 0, 1, 3, 9, None]), st.lists(st.sampled_from("aabbcdefg"), max_size=25)),
        min_size=2,
        max_size=8,
    ),
    count=st.fixed_dictionaries(
        {
            "window": st.sampled_from([(2, 2), (0, 3), (4, 1)]),
            "weighting": st.sampled_from(["flat", "harmonic"]),
            "rare_words": st.sampled_from(["delete", "keep_slot"]),
        }
    ),
    formula=st.fixed_dictionaries(
        {
            "marginals": st.sampled_from(["matrix", "tokens"]),
            "downsample": st.sampled_from([None, 0.05]),
            "smoothing": st.sampled_from([1.0, 0.75]),
        }
    ),
    transform=st.sampled_from(["ppmi", "root"]),
)
def test_slices_equal_brute_force_in_any_pieces(records, count, formula, transform):
    records = [(0, list("abcabc" * 6)), *records]
    found = []
    for pieces in (contextlib.nullcontext(), in_pieces()):
        with temporary_project() as project, pieces:
            write_sliced_corpus(project, [(by, " ".join(words)) for by, words in records])
            changes = {"count": count, "ppmi": formula | {"transform": transform}, "slices.edges": [0, 1, 2, 3, 4]}
            model = project.run(changes | {"vocab.min_count": 4}, until="sliceppmi")
            found.append(slice_figures(model))
            assert model.slices == ["0..1", "1..2", "2..3", "3..4"]
            for low in range(4):
                documents = [words for by, words in records if by == low and words]
                check_slice(model.slice(low), documents, count, formula, getattr(oracle, transform))
    assert found[0] == found[1]


def check_slice(found, documents, count, formula, transform):
    assert (found.documents, found.tokens) == (len(documents), sum(map(len, documents)))
    rare = {word for words in documents for word in words} - set(found.words)
    words, frequencies, expected = oracle.counted(documents, **count, stopwords=rare)
    frequencies = np.array([dict(zip(words, frequencies, strict=True)).get(word, 0) for word in found.words])
    assert found.word_counts.tolist() == frequencies.tolist()
    assert cells(found) == pytest.approx(expected)

    counts = found.counts.to_scipy().toarray()
    assert (found.counts.nnz, found.ppmi.nnz) == (len(expected), found.ppmi.to_scipy().nnz)
    present = np.ix_(frequencies > 0, frequencies > 0)
    ppmi = np.zeros_like(counts)
    if expected:
        ppmi[present] = transform(counts[present], frequencies[frequencies > 0], **formula)
    assert found.ppmi.to_scipy().toarray() == pytest.approx(ppmi, abs=1e-5)

    working = found.pair("a", "b")
    a, b = found.words.index("a"), found.words.index("b")
    sums = [working[key] for key in ("row_sum", "column_sum", "total")]
    assert sums == pytest.approx([counts[a].sum(), counts[:, b].sum(), counts.sum()])
    if counts[a, b]:
        adjusted = working["adjusted"]
        assert max(0, adjusted.get("root", adjusted["pmi"])) == pytest.approx(ppmi[a, b], abs=1e-5)


@pytest.mark.parametrize("formula", [{"shift": 1.5}, {"transform": "root"}, {"marginals": "tokens", "smoothing": 1}])
def test_a_slice_of_everything_stores_no_ppmi_and_gives_that_of_the_whole_to_the_bit(project, formula):
    draw = random.Random(0)
    write_sliced_corpus(project, [("x", " ".join(draw.choices("aaaabbbccdefghijklm", k=30))) for _ in range(9)])
    with in_pieces(most_pairs=1000), mock.patch.object(matrices, "SCAN_CELLS", 40):
        model = project.run({"ppmi": formula | {"downsample": 0.03}, "count.window": [3, 1]}, until="sliceppmi")
        found, expected = model.slice("x").ppmi, model.ppmi.to_scipy().toarray()
        assert found.nnz == model.ppmi.nnz
        assert np.array_equal(found.to_scipy().toarray(), expected)
        assert np.array_equal([found.row(word) for word in model.words], expected)
        assert np.array_equal(np.vstack([rows.toarray() for _, rows in found.blocks()]), expected)
        assert np.array_equal(found.to_dask().compute().toarray(), expected)
    assert {path.name for path in project.stored("sliceppmi/*/data.zarr/slice-0/*/*")} == {"zarr.json", "c.0.0"}


def test_slices_of_files_and_phrases_sum_to_the_whole(project):
    for name in ("10-a", "9-b", "10-c"):
        project.write(f"corpus/{name}.txt", f"new york is {name}\nin new york\n" * 9)
    changes = {
        "slices": {"by": "path", "pattern": r"(\d+)-\w\.txt"},
        "corpus.document": "file",
        "phrases": ["new york"],
    }
    with in_pieces(most_pairs=400):
        model = project.run(changes, until="slicecounts")
    assert model.slices == ["9", "10"]
    nine, ten = map(model.slice, model.slices)
    assert (nine.documents, ten.documents) == (1, 2)
    assert ten.word_counts[model.words.index("new_york")] == 36
    assert np.array_equal(nine.word_counts + ten.word_counts, model.word_counts)
    assert np.allclose((nine.counts.to_scipy() + ten.counts.to_scipy()).toarray(), model.counts.to_scipy().toarray())
    with pytest.raises(tallyvec.InputError, match="needs the sliceppmi stage"):
        _ = nine.ppmi


def test_many_slices_share_tasks_and_too_many_are_refused(project):
    write_sliced_corpus(project, [(number, f"a b w{number % 7}") for number in range(501)])
    with pytest.raises(tallyvec.ConfigError, match="limit of 500 slices"):
        project.run()
    assert not project.stored("vocab/**/*")
    model = project.run({"slices.edges": list(range(0, 280, 4))}, until="sliceppmi")
    assert len(model.slices) == 69
    assert project.tasks["slicecounts"] + project.tasks["sliceppmi"] < 12
    assert model.slice(272).pair("a", "b")["count"] == 4


def test_only_what_depends_on_a_setting_is_computed_again(project):
    write_sliced_corpus(project, [(year, f"a b c{year} a") for year in range(1, 9)])
    project.settings |= {"slices.edges": [1, 5, 9]}
    project.run(until="sliceppmi")
    model = project.run({"slices.edges": [1, 3, 9]}, until="sliceppmi")
    assert project.computed.keys() == {"slices", "slicecounts", "sliceppmi"}
    assert [model.slice(name).documents for name in model.slices] == [2, 6]

    # A run that stops early must not keep slices that were counted with another window.
    model = project.run({"slices.edges": [1, 3, 9], "count.window": 1}, until="reduce")
    with pytest.raises(tallyvec.InputError, match="needs the slicecounts stage"):
        _ = model.slice(1).counts


def test_a_killed_or_damaged_run_is_mended(project):
    write_sliced_corpus(project, [(by, "a b c d e f a c e") for by in "xxxxxxy"])
    with in_pieces():
        with dying_at(lambda _, key: key.startswith("slicecounts/") and "/sum-" in key):
            project.run(until="sliceppmi")
        project.run(until="sliceppmi")
        assert 0 < project.computed["slicecounts"] < project.tasks["slicecounts"]
        expected = slice_figures(project.open())
        assert expected == slice_figures(project.run({"output": "other"}, until="sliceppmi"))

        damaged = project.stored("slice*/*/data.zarr/slice-*/*/rows-0-*/data/c.0")
        for path in damaged:
            path.write_bytes(path.read_bytes()[::-1])
        assert len(damaged_files(project.output)) == len(damaged) == 2
        assert slice_figures(project.run(until="sliceppmi")) == expected
