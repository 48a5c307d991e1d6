"""The engine runs any graph. A toy stage gets planning, resuming, status, verify and clean for nothing."""

import ast
from dataclasses import dataclass

import numpy as np
import pytest

from helpers import ROOT, STAGES, dying_at, topic_corpus
from tallyvec.api import pipeline, planning, upkeep
from tallyvec.config.file import load_config
from tallyvec.engine.graph import Graph
from tallyvec.engine.node import Node, Plan
from tallyvec.engine.task import Context
from tallyvec.store.arrays.dense import load, save
from tallyvec.store.documents import read_document, write_document
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class ScalePlan(Plan):
    slots: int


@dataclass(frozen=True)
class ScaleFacts:
    total: int


@dataclass(frozen=True)
class Multiply:
    path: str
    source: str
    factor: int

    def run(self, context: Context) -> int:
        values = load(context.store, self.source) * self.factor
        save(context.store, self.path, values)
        return int(values.sum())


class Scale(Node[ScalePlan, ScaleFacts]):
    """Its input's `counts` times a factor, and a spare copy."""

    stage = "scale"

    def __init__(self, source, factor, name):
        super().__init__(source, settings=factor, name=name)
        self._factor = factor

    def plan(self, work) -> ScalePlan:
        return ScalePlan(task_memory=1000, slots=work.allowance.slots)

    def execute(self, work, plan) -> ScaleFacts:
        source = f"{self.inputs[0].folder.data}/counts"
        totals = [
            work.run([Multiply(f"{work.data}/{name}", source, self.factor(plan))]) for name in ("spare", "counts")
        ]
        return ScaleFacts(*totals[-1])

    def factor(self, plan):
        return self._factor


class Passing(Scale):
    stage = "passing"
    intermediate = True


class Shaky(Scale):
    stage = "shaky"
    exact = False

    def factor(self, plan):
        return plan.slots


@pytest.fixture
def toy(project, monkeypatch):
    """vocab → shaky → passing → double → triple, and vocab → other."""
    build_graph = pipeline.build_graph

    def with_toys(config):
        graph = build_graph(config)
        double = Scale(Passing(Shaky(graph["vocab"], None, "shaky"), 1, "passing"), 2, "double")
        return Graph(*graph.wanted, Scale(double, 3, "triple"), Scale(graph["vocab"], project.factor, "other"))

    monkeypatch.setattr(pipeline, "build_graph", with_toys)
    project.write("corpus/a.txt", topic_corpus(2, 5, 40))
    project.settings["svd.dims"] = 4
    project.factor = 5
    project.store = Store(str(project.output))
    return project


def scaled(project, node):
    """How many times the words' counts a node holds."""
    folder = read_document(project.store, "tallyvec-run.json")["runs"]["latest"]["stages"][node]["folder"]
    [factor] = np.unique(load(project.store, f"{folder}/data.zarr/counts") / project.open().word_counts)
    return factor


def actions(project):
    return {row["name"]: row["action"] for row in planning.plan(load_config(project.config()), None)["stages"]}


def states(project):
    return {row["name"]: row["state"] for row in upkeep.status(project.store)["stages"]}


def test_a_toy_stage_is_planned_run_and_reused(toy):
    assert actions(toy) == dict.fromkeys([*STAGES, "shaky", "passing", "double", "triple", "other"], "run")
    toy.run()
    assert [scaled(toy, node) for node in ("double", "triple", "other")] == [4, 12, 5]
    toy.factor = 7
    assert [name for name, action in actions(toy).items() if action == "run"] == ["other"]
    toy.run()
    assert (toy.computed, scaled(toy, "other")) == ({"other": 2}, 7)


def test_a_toy_stage_resumes_and_shows_its_status(toy):
    with dying_at(lambda _, key: key.startswith("scale/") and "/counts/" in key):
        toy.run()
    assert [states(toy)[node] for node in ("passing", "double", "triple")] == ["done", "partial", "waiting"]
    toy.run()
    assert toy.computed == {"double": 1, "triple": 2, "other": 2}
    assert set(states(toy).values()) == {"done"}


def test_a_toy_stage_is_verified_and_cleaned(toy):
    toy.run()
    [chunk] = toy.stored("passing/*/data.zarr/counts/c.0")
    chunk.write_bytes(chunk.read_bytes()[::-1])
    assert [found["file"] for found in upkeep.verify(toy.store)["damaged"]] == [str(chunk.relative_to(toy.output))]
    toy.factor = 7
    toy.run()
    assert toy.computed == {"passing": 1, "other": 2}

    upkeep.clean(toy.store)
    assert (len(toy.stored("passing/**/*")), len(toy.stored("scale/*/result.json"))) == (0, 3)
    assert (states(toy)["passing"], upkeep.verify(toy.store)["damaged"]) == ("cleaned", [])
    toy.run()
    assert not toy.computed


def test_clean_frees_a_stage_that_no_run_has_any_more(toy, monkeypatch):
    toy.run()
    monkeypatch.undo()
    toy.run()
    upkeep.clean(toy.store)
    assert not toy.stored("scale/**/*") + toy.stored("shaky/**/*")


@pytest.mark.parametrize("cleaned", [False, True])
@pytest.mark.parametrize("stopped", [False, True])
def test_staleness_passes_through_the_whole_graph(toy, cleaned, stopped):
    toy.run()
    if cleaned:
        upkeep.clean(toy.store)
    for path in toy.stored("shaky/*/*.json"):
        path.unlink()
    toy.settings["compute.workers"] = 1
    if stopped:
        assert "triple" not in toy.run(until="shaky").stages
    toy.run()
    assert toy.computed.keys() - {"shaky"} == {"passing", "double", "triple"}
    assert scaled(toy, "triple") == 6


def test_an_inexact_node_that_comes_out_the_same_outdates_nothing(toy):
    toy.run()
    toy.stored("shaky/*/data.zarr/counts/c.0")[0].unlink()
    toy.run()
    assert toy.computed == {"shaky": 1}


@pytest.mark.parametrize(
    ("file", "section", "change"), [("result", "facts", {"total": "many"}), ("plan", "plan", {"slots": None})]
)
def test_stored_facts_and_plans_are_validated(toy, file, section, change):
    toy.run()
    key = str(toy.stored(f"shaky/*/{file}.json")[0].relative_to(toy.output))
    document = read_document(toy.store, key)
    document[section] |= change
    write_document(toy.store, key, document)
    toy.run()
    assert read_document(toy.store, key)[section].items().isdisjoint(change.items())
    assert scaled(toy, "triple") == 12


def test_nothing_below_the_stages_names_one():
    package = ROOT / "workflow/tallyvec"
    files = [
        path for layer in ("engine", "corpus", "store", "kernels", "linalg") for path in (package / layer).rglob("*.py")
    ]
    named = [
        (path.name, node.value)
        for path in files
        if path.name != "upgrade.py"  # it describes the stages of earlier releases
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and set(node.value.split("/")) & set(STAGES)
    ]
    assert (len(files) > 50, named) == (True, [])
