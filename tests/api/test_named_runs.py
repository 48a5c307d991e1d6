"""Named runs and sweeps share one output and the stages that they have in common."""

import json

import numpy as np
import pytest

import tallyvec
from helpers import dying_at, results, topic_corpus
from run_folders import command
from tallyvec.api import upkeep
from tallyvec.config.file import split_grid
from tallyvec.store.folder import Store

GRID = {"count.window": [2, 5], "vectors.power": [0, 0.5]}


@pytest.fixture
def ready(project):
    project.write("corpus/a.txt", topic_corpus(4, 6, 100))
    project.write("pairs.txt", "t0w0 t0w1 9\nt0w0 t1w1 2\nt2w0 t2w3 8\nt2w0 t3w3 1\n")
    project.settings["svd.dims"] = 4
    project.store = Store(str(project.output))
    return project


def window(project, name=None):
    return tallyvec.open(project.output, name=name).config["count"]["window"][0]


def test_named_runs_share_their_stages_and_outlast_clean(ready):
    narrow = results(ready.run({"name": "w2", "count.window": 2}))
    ready.run({"name": "../좁은 창", "count.window": 1})
    assert "vocab" not in ready.computed
    assert window(ready) == 1  # the last of all, while none is without a name
    ready.run()
    ready.run({"name": "w3", "count.window": 3})
    upkeep.clean(ready.store)
    assert [window(ready, name) for name in (None, "w2", "../좁은 창", "w3")] == [5, 2, 1, 3]
    assert results(tallyvec.open(ready.output, name="w2")) == narrow
    assert tallyvec.open(ready.folder / "config.yaml").config["name"] == "w3"
    assert [run["name"] for run in upkeep.status(ready.store)["named"]] == ["w2", "../좁은 창", "w3"]
    assert not upkeep.verify(ready.store)["damaged"]

    dropped = tallyvec.open(ready.output, name="w2")
    assert upkeep.clean(ready.store, ["w2"])["freed_bytes"] > 0
    assert len(ready.stored("svd/*/result.json")) == 3
    with pytest.raises(tallyvec.InputError, match=r"No run is named 'w2'. The names are .*'w3'"):
        window(ready, "w2")
    with pytest.raises(tallyvec.InputError, match="its name was dropped"):
        dropped.most_similar("the")
    with pytest.raises(tallyvec.InputError, match="No run is named"):
        upkeep.clean(ready.store, ["w3", "typo"])
    assert window(ready, "w3") == 3


def test_an_interrupted_named_run_keeps_its_work_while_others_run(ready):
    with dying_at(lambda _, key: key.startswith("vectors/")):
        ready.run({"name": "first", "count.window": 2})
    assert (upkeep.status(ready.store)["name"], upkeep.status(ready.store)["state"]) == ("first", "interrupted")
    ready.run()
    upkeep.clean(ready.store)
    assert [upkeep.status(ready.store, name)["state"] for name in (None, "first")] == ["finished", "interrupted"]
    ready.run({"name": "first", "count.window": 2})
    assert list(ready.computed) == ["vectors"]


def test_named_runs_of_two_corpora_stay_whole(ready):
    ready.write("other.txt", topic_corpus(3, 6, 100))
    first = results(ready.run({"name": "first"}))
    ready.run({"name": "second", "corpus.paths": "other.txt"})
    assert not upkeep.verify(ready.store)["damaged"]
    assert "damaged" not in [stage["state"] for stage in upkeep.status(ready.store, "first")["stages"]]
    assert results(tallyvec.open(ready.output, name="first")) == first
    assert results(ready.run({"name": "first"})) == first
    assert not ready.computed


def test_a_sweep_computes_each_shared_node_once_and_resumes(ready):
    def sweep():
        return tallyvec.sweep(ready.config(), GRID, evaluate=ready.folder / "pairs.txt", progress=False)

    with dying_at(lambda _, key: len(ready.stored("svd/*/plan.json")) == 2) as before:
        sweep()
    with dying_at(lambda *_: False) as after:
        rows = sweep()
    finished = [key.split("/")[0] for key in before + after if key.endswith("result.json")]
    assert [finished.count(stage) for stage in ("tokenize", "vocab", "count", "svd", "vectors")] == [1, 1, 2, 2, 4]
    assert [tuple(row["settings"].values()) for row in rows] == [(2, 0), (2, 0.5), (5, 0), (5, 0.5)]
    for row in rows:
        alone = ready.run(row["settings"] | {"output": "alone"})
        assert results(tallyvec.open(ready.output, name=row["name"])) == results(alone)
        assert list(row["scores"].values()) == [alone.evaluate(ready.folder / "pairs.txt")["spearman"]]


@pytest.mark.parametrize(
    ("grid", "evaluate", "message"),
    [
        ({"count.windw": [1]}, (), "Did you mean count.window"),
        ({"count.window": [1, 5000]}, (), "less than or equal to 1000"),
        ({"count.window": 2}, (), "needs a list"),
        ({"count.window": []}, (), "has no value"),
        ({"compute.workers": [1, 2]}, (), "changes no result"),
        ({}, (), "needs a grid"),
        ({"svd.seed": np.arange(10**4)}, (), "over 1,000 combinations"),
        (GRID, "simlex", "neither a file nor"),
    ],
)
def test_a_sweep_finds_a_mistake_before_its_first_run(ready, grid, evaluate, message):
    with pytest.raises(tallyvec.TallyvecError, match=message):
        tallyvec.sweep(ready.config(), grid, evaluate=evaluate)
    assert not ready.output.exists()


def test_a_combination_that_fails_does_not_stop_the_others(ready):
    with pytest.warns(tallyvec.TallyvecWarning, match="min_count=9999 failed: No word reaches"):
        rows = tallyvec.sweep(ready.config(), {"vocab.min_count": [9999, 2]}, progress=False)
    assert ["error" in row for row in rows] == [True, False]
    assert len(tallyvec.open(ready.output, name=rows[1]["name"])) == 25


def test_a_grid_as_it_is_typed():
    assert split_grid("count.window=[1, 2],3") == ("count.window", [[1, 2], 3])
    assert split_grid("ppmi.downsample = null, 1e-4") == ("ppmi.downsample", [None, 1e-4])
    assert split_grid("corpus.paths=007,'a, b.txt',s3://b/c") == ("corpus.paths", ["007", "a, b.txt", "s3://b/c"])


def test_the_commands(ready, monkeypatch):
    monkeypatch.chdir(ready.folder)
    ready.config()
    grid = ("--grid", "count.window=2,5", "--grid", "vectors.power=0", "--evaluate", "pairs.txt")
    rows = json.loads(command("sweep", "config.yaml", *grid, "--json").stdout)
    assert [list(row) for row in rows] == [["name", "settings", "scores"]] * 2
    assert rows[0]["settings"] == {"count.window": 2, "vectors.power": 0}
    assert f"{rows[1]['scores']['pairs.txt']:.3f}" in command("sweep", *grid).stdout
    command("run", "--name", "w1", "--set", "count.window=1")
    count = json.loads(command("pair", "out", "t0w0", "t0w1", "--name", "w1", "--json").stdout)["count"]
    assert count == tallyvec.open(ready.output, name="w1").pair("t0w0", "t0w1")["count"]
    command("clean", "out", "--drop", "w1")
    shown = command("status", "out").stdout
    assert (rows[0]["name"] in shown, "w1" in shown) == (True, False)
