"""A run folder that a release wrote opens in every later one. data/ holds one for each format version."""

import shutil

import pytest

import oracle
import tallyvec
from helpers import DATA, counted, results
from reports import data_of
from tallyvec.api import upkeep
from tallyvec.store.folder import Store
from tallyvec.store.manifest import FORMAT_VERSION

TEXT = "You say goodbye and I say hello."  # run with the preset textbook and a window of 1


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_folder_opens_whole(version, tmp_path):
    shutil.unpack_archive(DATA / f"format-{version}.zip", tmp_path)
    model = tallyvec.open(tmp_path)
    assert counted(model) == oracle.counted(oracle.documents(TEXT, punctuation="keep"), (1, 1), "flat")
    assert model.pair("you", "say")["adjusted"]["pmi"] == pytest.approx(1.807, abs=5e-4)
    assert model.u * model.singular_values @ model.v.T == pytest.approx(model.ppmi.to_scipy().toarray(), abs=1e-5)
    assert model.most_similar("goodbye", topn=1) == [("i", pytest.approx(1))]
    assert model.summary["tokens"] == 8
    with pytest.raises(tallyvec.UnknownWordError, match="does not occur"):
        model["absent"]
    assert not upkeep.verify(Store(str(tmp_path)))["damaged"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_folder_is_looked_after_and_run_in(version, project):
    shutil.unpack_archive(DATA / f"format-{version}.zip", project.output)
    store = Store(str(project.output))
    before = results(project.open())
    assert upkeep.clean(store)["freed_bytes"] > 0
    states = [stage["state"] for stage in upkeep.status(store)["stages"]]
    assert states == ["cleaned", "done", "cleaned", "done", "done", "done", "done"]

    project.write("corpus/a.txt", TEXT)
    project.settings |= {"preset": "textbook", "count.window": 1, "svd.dims": 6}
    assert counted(project.run({"name": "again"})) == before[0]
    upkeep.clean(store)
    assert results(project.open()) == before
    assert counted(project.run()) == before[0]
    upkeep.clean(store)
    assert not upkeep.verify(store)["damaged"]


def test_a_format_1_folder_has_no_concordance_but_a_report_even_when_cleaned(tmp_path):
    shutil.unpack_archive(DATA / "format-1.zip", tmp_path / "out")
    with pytest.raises(tallyvec.InputError, match=r"earlier release.*Run its config again"):
        tallyvec.open(tmp_path / "out").concordance("say")
    for stage in ("tokenize", "count"):  # as its own release's `clean` left it
        shutil.rmtree(tmp_path / "out" / stage)
    tallyvec.open(tmp_path / "out").report(tmp_path / "page.html")
    assert data_of(tmp_path / "page.html")["lexicon"]["words"] == tallyvec.open(tmp_path / "out").words


def test_slices_are_added_to_a_run_from_before_origins(project):
    shutil.unpack_archive(DATA / "format-1.zip", project.output)
    before = counted(project.open())
    project.write("corpus/a.txt", TEXT)
    project.settings |= {"preset": "textbook", "count.window": 1, "svd.dims": 6, "slices.by": "path"}
    model = project.run(until="sliceppmi")
    assert counted(model.slice("corpus/a.txt")) == before
    assert [hit.line for hit in model.concordance("say")] == [1, 1]
