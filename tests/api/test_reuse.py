"""A run computes only what its changes require, and `clean` frees only what no model needs."""

import gzip
import json
import shutil

import pytest

import tallyvec
from helpers import STAGES, Project, counted, dying_at, results, topic_corpus
from run_folders import command, copy_of
from tallyvec.api import upkeep


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reuse"))
    project.write("corpus/a.txt", topic_corpus(4, 8, 150))
    project.settings["svd.dims"] = 8
    project.first = results(project.run())
    return project


@pytest.fixture
def ready(original, tmp_path):
    return copy_of(original, tmp_path)


@pytest.mark.parametrize(
    ("change", "stage"),
    [
        ({}, None),
        ({"compute.workers": 1, "compute.memory": "1GB", "corpus.shard_size": "1KB"}, None),
        ({"tokenize.punctuation": "keep"}, "tokenize"),
        ({"corpus.document": "file"}, "tokenize"),
        ({"vocab.stopwords": ["the"]}, "vocab"),
        ({"count.window": 2}, "count"),
        ({"ppmi.smoothing": 0.75}, "ppmi"),
        ({"svd.seed": 1}, "svd"),
        ({"vectors.power": 1}, "vectors"),
    ],
)
def test_a_change_recomputes_its_stage_and_those_after(ready, change, stage):
    ready.run(change)
    assert tuple(ready.computed) == (STAGES[STAGES.index(stage) :] if stage else ())
    assert all(ready.tasks.values())


def test_a_stop_word_files_contents_count(ready):
    for stopped in ("the", "t0w0"):
        ready.write("stop.txt", stopped)
        assert stopped not in ready.count({"vocab.stopwords": "stop.txt"})


def test_only_new_and_changed_files_are_read_again(project):
    project.settings["corpus.shard_size"] = "3KB"
    project.write("corpus/large.txt", topic_corpus(lines=200))
    project.write("corpus/packed.txt.gz", gzip.compress(topic_corpus(lines=300).encode()))
    for name in "ab":
        project.write(f"corpus/{name}.txt", f"{name} small")
    project.count()

    # A new small file gets a shard of its own. a.txt shares one with b.txt.
    steps = [("c.txt", "c new", 1), ("a.txt", "a changed", 1), ("large.txt", None, 0)]
    for number, (name, text, shards) in enumerate(steps):
        project.write(f"corpus/{name}", text) if text else (project.folder / "corpus" / name).unlink()
        model = project.count()
        assert project.computed.get("tokenize", 0) == shards < project.tasks["tokenize"]
        assert counted(model) == counted(project.count({"output": f"fresh{number}"}))


def test_a_file_that_changes_during_a_run_is_noticed(project):
    path = project.write("corpus/a.txt", "a b\n")

    def changing_at(prefix, text):
        """Rewrite the corpus whenever the run writes a file whose key starts so."""
        return dying_at(lambda _, key: key.startswith(prefix) and not path.write_text(text))

    with changing_at("tokenize/", "a b c\n"), pytest.raises(tallyvec.InputError, match=r"a\.txt changed"):
        project.count()
    with changing_at("reduce/", "late"), pytest.warns(tallyvec.TallyvecWarning, match=r"a\.txt changed"):
        assert project.count().words == ["a", "b", "c"]


def test_until_keeps_the_later_stages_that_are_still_valid(ready):
    assert results(ready.count()) == ready.first
    assert ready.count({"svd.dims": 3}).config["svd"]["dims"] == 8
    model = ready.count({"count.window": 1})
    assert model.stages[-1] == "reduce"
    with pytest.raises(tallyvec.InputError, match="needs the vectors stage"):
        model.most_similar("the")

    upkeep.clean(ready.store)
    assert counted(ready.open())
    assert results(ready.run()) == ready.first
    assert not ready.computed


def test_clean_frees_the_intermediate_and_the_outdated_and_nothing_of_others(ready):
    others = [ready.write(f"out/{name}", "mine") for name in ("notes.txt", "count/result.json", "svd/mine/zarr.json")]
    others += [ready.write(folder / "notes.json", "mine") for folder in ready.output.glob("*/" + "?" * 16)]
    latest = results(ready.run({"count.window": 2}))
    before = sum(path.stat().st_size for path in ready.stored())
    freed = json.loads(command("clean", ready.output, "--json").stdout)["freed_bytes"]
    assert 0 < freed == before - sum(path.stat().st_size for path in ready.stored())
    assert not ready.stored("tokenize/*/bundles/**/*") + ready.stored("*/*/scratch/**/*")
    assert len(ready.stored("svd/*/result.json")) == 1
    assert [path.read_text() for path in others] == ["mine"] * len(others)
    assert not upkeep.verify(ready.store)["damaged"]
    assert results(ready.run({"count.window": 2})) == latest
    assert not ready.computed
    assert results(ready.run()) == ready.first


def test_clean_frees_what_a_killed_task_left(ready):
    with dying_at(lambda _, key: key.endswith("/indices/zarr.json")):
        ready.run({"count.window": 3})
    ready.run()
    upkeep.clean(ready.store)
    assert not ready.stored("count/**/*")


def test_a_folder_can_be_moved_and_says_what_made_it(ready, tmp_path_factory):
    moved = copy_of(ready, tmp_path_factory.mktemp("elsewhere"))
    shutil.rmtree(ready.folder)
    assert results(moved.open()) == ready.first
    assert moved.open().summary["versions"]["tallyvec"] == tallyvec.__version__
    assert json.loads(moved.stored("vocab/*/inputs.json")[0].read_text())["files"][0]["name"] == "corpus/a.txt"
    moved.run()
    assert not moved.computed


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"format_version":3', '"format_version":4'), "format version 4"),
        (lambda _: "mine", "not written by"),
    ],
)
def test_a_newer_or_foreign_manifest_is_refused_and_left_alone(ready, edit, message):
    text = edit((ready.output / "tallyvec-run.json").read_text())
    manifest = ready.write("out/tallyvec-run.json", text)
    for action in (ready.open, ready.run, lambda: upkeep.clean(ready.store)):
        with pytest.raises(tallyvec.ConfigError, match=message):
            action()
    assert manifest.read_text() == text


def test_a_run_with_nothing_to_do_keeps_the_versions_that_made_its_result(project, monkeypatch):
    project.write("corpus/a.txt", "a b a")
    versions = project.run(until="vocab").summary["versions"]
    monkeypatch.setattr("tallyvec.api.history._installed_version", lambda _: "upgraded")
    assert project.run(until="vocab").summary["versions"] == versions
    assert project.run({"vocab.min_count": 2}, until="vocab").summary["versions"]["numpy"] == "upgraded"
