"""`vectors.align_to` rotates a run's vectors onto another's, and changes no cosine."""

import shutil

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

import tallyvec
from commands import invoke
from helpers import small_blocks, topic_corpus
from tallyvec.stages.vectors import alignment, shared_words


@pytest.fixture
def weeks(project):
    project.write("corpus/1.txt", topic_corpus(lines=300))
    project.settings |= {"svd.dims": 6}
    return project


def add_week(project, number):
    project.write(f"corpus/{number}.txt", topic_corpus(topics=7, lines=100, seed=number))


def units(model, words):
    rows = np.array([model[word] for word in words], np.float64)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)


def rotation(plain, target, most=None):
    known = set(target.words)
    shared = [word for word in plain.words if word in known][:most]
    dims = plain.vectors.shape[1]
    padded = np.pad(units(target, shared), ((0, 0), (0, dims)))[:, :dims]
    return orthogonal_procrustes(units(plain, shared), padded)[0]


def test_it_is_the_procrustes_rotation_over_the_commonest_shared_words(weeks, monkeypatch):
    monkeypatch.setattr(alignment, "SHARED_WORDS", 40)
    monkeypatch.setattr(shared_words, "_WORDS_AT_ONCE", 16)
    with small_blocks(1):
        old = weeks.run({"name": "old"})
    old.save(weeks.folder / "saved")
    shutil.copy(weeks.folder / "config.yaml", weeks.folder / "old.yaml")
    shutil.copytree(weeks.output, weeks.folder / "copy")
    add_week(weeks, 2)
    changes = {"name": "new", "vectors.align_to": "old"}
    with small_blocks(1):
        aligned = weeks.run(changes)
    plain = weeks.run({"name": "plain"})
    assert not weeks.computed
    np.testing.assert_allclose(aligned.vectors[:], plain.vectors[:] @ rotation(plain, old, 40), atol=1e-4)
    assert "of the 40 most frequent words" in aligned.methods()
    weeks.run(changes)
    assert not weeks.computed
    for place in ("old.yaml", "saved", "copy"):
        again = weeks.run({"name": "again", "vectors.align_to": place})
        np.testing.assert_allclose(again.vectors[:], aligned.vectors[:], atol=1e-4)


def test_a_weekly_job_follows_its_own_earlier_model(weeks):
    weeks.settings |= {"name": "weekly", "vectors.align_to": "weekly"}
    with pytest.warns(tallyvec.TallyvecWarning, match="no earlier model"):
        model = weeks.run()
    for week in (2, 3):
        earlier = model
        add_week(weeks, week)
        weeks.count()  # which leaves the name's latest run without vectors
        model = weeks.run()
        np.testing.assert_allclose(rotation(model, earlier), np.eye(6), atol=1e-4)
        invoke("clean", weeks.output)
        weeks.run()
        assert not weeks.computed
    vectors = model.vectors[:]
    [chunk] = weeks.stored("vectors/*/data.zarr/vectors/c.*")
    chunk.unlink()
    assert np.array_equal(weeks.run().vectors[:], vectors)


def test_a_weekly_job_that_lost_its_model_is_told_how_to_go_on(weeks):
    weeks.settings["name"] = "weekly"
    weeks.run()
    shutil.rmtree(weeks.folder / "out/vectors")
    add_week(weeks, 2)
    with pytest.raises(tallyvec.InputError, match=r"run once with --set vectors\.align_to=null"):
        weeks.run({"vectors.align_to": "weekly"})
    earlier = weeks.run()
    add_week(weeks, 3)
    model = weeks.run({"vectors.align_to": "weekly"})
    np.testing.assert_allclose(rotation(model, earlier), np.eye(6), atol=1e-4)


def test_a_changed_target_repeats_only_the_rotation(weeks):
    weeks.run({"name": "old"})
    weeks.run({"vectors.align_to": "old"})
    old = weeks.run({"name": "old", "count.window": 1})
    model = weeks.run({"vectors.align_to": "old"})
    assert weeks.computed.keys() == {"vectors"}
    np.testing.assert_allclose(rotation(model, old), np.eye(6), atol=1e-4)


@pytest.mark.parametrize("dims", [4, 8])
def test_a_run_keeps_its_own_dimensions(weeks, dims):
    old = weeks.run({"name": "old"})
    plain = weeks.run({"svd.dims": dims})
    with pytest.warns(tallyvec.TallyvecWarning, match=f"first {min(dims, 6)} columns"):
        aligned = weeks.run({"svd.dims": dims, "vectors.align_to": "old"}).vectors[:]
    expected = plain.vectors[:] @ rotation(plain, old)
    np.testing.assert_allclose(aligned[:, :6], expected[:, :6], atol=1e-4)
    np.testing.assert_allclose(aligned @ aligned.T, expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize("method", ["mean", "ridge"])
def test_unseen_words_and_slices_turn_with_the_vectors(weeks, method):
    add_week(weeks, 2)
    old = weeks.run({"name": "old", "count.window": 1})
    weeks.settings |= {"vectors.subwords": 0.5, "vectors.subword_method": method, "slices.by": "path"}
    plain = weeks.run({"name": "plain"})
    aligned = weeks.run({"vectors.align_to": "old"})
    saved = tallyvec.open(aligned.save(weeks.folder / "saved"))
    turn = rotation(plain, old)
    for model in (aligned, saved):
        np.testing.assert_allclose(model["t1w1x"], plain["t1w1x"] @ turn, atol=1e-4)
        np.testing.assert_allclose(
            model.slice(model.slices[0])["t1w1"], plain.slice(plain.slices[0])["t1w1"] @ turn, atol=1e-4
        )


def test_a_saved_model_does_not_tell_where_the_target_is(weeks):
    weeks.run().save(weeks.folder / "private" / "old")
    aligned = weeks.run({"vectors.align_to": str(weeks.folder / "private" / "old")})
    aligned.save(weeks.folder / "saved")
    assert not any(b"private" in path.read_bytes() for path in (weeks.folder / "saved").rglob("*.json"))


def test_a_target_that_cannot_serve_is_an_error(weeks):
    weeks.count({"name": "counts"})
    with pytest.raises(tallyvec.ConfigError, match=r"'cuonts' names no run.*'counts'"):
        weeks.run({"vectors.align_to": "cuonts"})
    with pytest.raises(tallyvec.ConfigError, match="has no vectors yet"):
        weeks.run({"vectors.align_to": "counts"})
    weeks.write("other.txt", topic_corpus(lines=100).replace("t", "x"))
    weeks.run({"corpus.paths": "other.txt", "output": "other"})
    with pytest.raises(tallyvec.InputError, match="shares no word"):
        weeks.run({"vectors.align_to": "other"})
    weeks.run({"output": "same"})
    next((weeks.folder / "same").glob("vectors/*/data.zarr/vectors/c.*")).write_bytes(b"damaged")
    with pytest.raises(tallyvec.InputError, match=r"align_to: .*same/vectors/.* is damaged"):
        weeks.run({"vectors.align_to": "same"})
