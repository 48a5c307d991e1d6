"""A run folder that a release wrote opens in every later one. data/ holds such folders."""

import json
import os
import shutil

import pytest
import zarr

import oracle
import tallyvec
from helpers import DATA, counted, results
from reports import data_of
from run_folders import annotate_everything, damaged_files
from tallyvec.api import upkeep
from tallyvec.api.pipeline import build_graph
from tallyvec.config.file import load_config
from tallyvec.engine.survey import survey
from tallyvec.store.folder import Store
from tallyvec.store.manifest import FORMAT_VERSION

TEXT = "You say goodbye and I say hello."  # run with the preset textbook and a window of 1


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_folder_opens_whole_and_unchanged(version, tmp_path):
    shutil.unpack_archive(DATA / f"format-{version}.zip", tmp_path)
    before = contents(tmp_path)
    model = tallyvec.open(tmp_path)
    assert counted(model) == oracle.counted(oracle.documents(TEXT, punctuation="keep"), (1, 1), "flat")
    assert model.pair("you", "say")["adjusted"]["pmi"] == pytest.approx(1.807, abs=5e-4)
    assert model.u * model.singular_values @ model.v.T == pytest.approx(model.ppmi.to_scipy().toarray(), abs=1e-5)
    assert model.most_similar("goodbye", topn=1) == [("i", pytest.approx(1))]
    assert model.summary["tokens"] == 8
    with pytest.raises(tallyvec.UnknownWordError, match="does not occur"):
        model["absent"]
    assert (model.config["ppmi"]["transform"], model.config["slices"]) == ("ppmi", None)
    assert upkeep.status(Store(str(tmp_path)))["state"] == "finished"
    assert not damaged_files(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_folder_is_annotated_and_saved(version, tmp_path):
    shutil.unpack_archive(DATA / f"format-{version}.zip", tmp_path / "old")
    before = results(tallyvec.open(tmp_path / "old"))
    annotate_everything(tmp_path / "old")
    tallyvec.open(tmp_path / "old").save(tmp_path / "new")
    for folder in (tmp_path / "old", tmp_path / "new"):
        assert results(tallyvec.open(folder)) == before
        assert not damaged_files(folder)


@pytest.mark.parametrize(("name", "folder"), [("format-1", ""), ("phrases-format-2", "run")])
def test_an_old_config_gains_every_key_that_can_change_a_result(name, folder, tmp_path):
    """If this fails, list the new key in store/upgrade.py."""

    def keys(config):
        return {section: set(own) if isinstance(own, dict) else None for section, own in config.items()}

    shutil.unpack_archive(DATA / f"{name}.zip", tmp_path)
    old = tallyvec.open(tmp_path / folder).config
    optional = {"phrases": old["phrases"], "slices": old["slices"]}
    today = load_config({"corpus": {"paths": "a.txt"}, "output": "out", **optional}).public()
    assert keys(old | {"compute": None}) == keys(today | {"compute": None})


@pytest.mark.filterwarnings("ignore:.*as it was")  # unpacking gives the corpus a new time
def test_a_folder_with_phrases_and_slices_gives_its_concordance_and_changes(tmp_path):
    """Release 4e69eb8 wrote it from a.jsonl. Its token ids are plain Zarr arrays."""
    shutil.unpack_archive(DATA / "phrases-format-2.zip", tmp_path)
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    places = [(line, each["side"]) for line, each in enumerate(records, 1) for _ in range(each["text"].count("york"))]
    model = tallyvec.open(tmp_path / "run")
    assert [(hit.line, hit.slice) for hit in model.concordance("new_york", topn=None)] == places
    assert model.slice("a").word_counts[model.words.index("new_york")] == sum(side == "a" for _, side in places)
    assert {change.word for change in model.changes("a", "b", topn=None)} == set(model.words)


def test_a_slices_ppmi_is_to_the_bit_what_its_release_stored(tmp_path):
    shutil.unpack_archive(DATA / "sliced-format-2.zip", tmp_path)
    model = tallyvec.open(tmp_path / "run")
    for number, name in enumerate(model.slices):
        [band] = tmp_path.glob(f"run/sliceppmi/*/data.zarr/slice-{number}/ppmi/rows-*")
        found = model.slice(name).ppmi.to_scipy()
        assert found.nnz > 0
        for part in ("indptr", "indices", "data"):
            assert getattr(found, part).tolist() == zarr.open_array(band / part)[:].tolist()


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


@pytest.mark.parametrize("version", [1, 2])
def test_token_ids_without_origins_give_no_concordance_and_a_report_needs_none(version, tmp_path):
    shutil.unpack_archive(DATA / f"format-{version}.zip", tmp_path / "out")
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


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {},
            {
                "tokenize": "3d515b67f8d80110",
                "vocab": "d2b426f11174ce96",
                "count": "b41083d041af03d0",
                "reduce": "483ad7734dac7e7e",
                "ppmi": "7956a0aac0c079d8",
                "svd": "047a3a22c7dc1267",
                "vectors": "95aad21081ee13ce",
            },
        ),
        (
            {"phrases": ["a b"], "slices.by": "side"},
            {"phrases": "0464e8b306ba7be2", "sliceppmi": "28fca49c5e22ff02", "usages": "7c6a0f939079ed39"},
        ),
        (
            {
                "phrases.min_count": 2,
                "slices.by": "side",
                "ppmi.transform": "root",
                "vectors": {"subwords": 2, "subword_method": "ridge"},
            },
            {"phrases": "f182f32600c528e9", "sliceppmi": "3973272ac2dc15c3", "usages": "087e7e0030f74f12"},
        ),
    ],
)
def test_fingerprints_stay_the_same_so_that_finished_results_are_reused(project, changes, expected):
    """Change these only together with a stage's `version`. Each also depends on all the fingerprints before it."""
    os.utime(project.write("corpus/a.jsonl", '{"text": "a b", "side": "x"}\n'), (10**9, 10**9))
    del project.settings["vocab.min_count"]
    project.run(changes, until="tokenize")  # the later fingerprints follow from the hashes of the text
    graph = build_graph(load_config(project.config(changes)))
    survey(Store(str(project.output)), graph)
    assert {node.name: node.fingerprint for node in graph if node.name in expected} == expected
