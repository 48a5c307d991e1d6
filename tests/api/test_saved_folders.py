"""`save` writes a whole run folder or none, and replaces nothing."""

from pathlib import Path

import pytest

import tallyvec
from helpers import dying_at, results, topic_corpus
from run_folders import damaged_files
from tallyvec import ConfigError, DamagedError, InputError
from tallyvec.api import upkeep
from tallyvec.store.folder import Store


def fit(texts, **options):
    return tallyvec.fit(texts, vocab={"min_count": 1}, svd={"dims": 3}, progress=False, **options)


@pytest.fixture(scope="module")
def model():
    return fit(topic_corpus(3, 8, 100).splitlines(), name="first")


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_saved_model_is_a_whole_run_folder(is_remote, model, tmp_path):
    path = f"memory://{tmp_path.name}/kept" if is_remote else str(tmp_path)
    model.save(path)
    model.save(path)  # as when a notebook's cell is run again
    assert results(tallyvec.open(path)) == results(tallyvec.open(path, name="first")) == results(model)
    assert tallyvec.open(path).summary == model.summary
    assert not damaged_files(path)
    assert {stage["state"] for stage in upkeep.status(Store(path))["stages"]} == {"done", "cleaned"}
    assert upkeep.clean(Store(path))["files"] == 0


def test_a_run_that_stopped_early_is_saved(tmp_path):
    assert tallyvec.open(fit(["a b"] * 3, until="tokenize").save(tmp_path)).summary["documents"] == 3


def test_saving_replaces_nothing(model, tmp_path):
    notes = tmp_path / "own/deep/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    fit(["a b"], until="vocab").save(tmp_path / "other")
    before = sorted(tmp_path.rglob("*"))
    for path in (notes, tmp_path / "own", tmp_path / "other"):
        with pytest.raises(ConfigError, match="new or empty"):
            model.save(path)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("last", ["result.json", "tallyvec-run.json"])
def test_an_interrupted_save_does_not_open_and_can_be_repeated(last, model, tmp_path):
    with dying_at(lambda number, key: key.endswith(last)) as written:
        model.save(tmp_path)
    assert written
    with pytest.raises(InputError, match=r"half saved.*Save the model there again"):
        tallyvec.open(tmp_path)
    assert results(tallyvec.open(model.save(tmp_path))) == results(model)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"0" * path.stat().st_size)])
def test_damage_is_not_saved(harm, model, tmp_path):
    copy = tallyvec.open(model.save(tmp_path / "copy"))
    harm(next(tmp_path.glob("copy/vectors/*/data.zarr/vectors/c.*")))
    with pytest.raises(DamagedError):
        copy.save(tmp_path / "again")
    assert not list(tmp_path.glob("again/*"))
