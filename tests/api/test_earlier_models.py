"""A finished model survives later runs in its folder that read another corpus, replace it or fail."""

import errno
import gzip
import json
import os
from unittest import mock

import pytest

import tallyvec
from helpers import counted, dying_at
from tallyvec.api import upkeep
from tallyvec.store.folder import Store

pytestmark = pytest.mark.filterwarnings("ignore:.*as it was")


@pytest.fixture
def archived(project):
    project.write("corpus/a.txt", "new york is old\n" * 9)
    project.write("corpus/b.txt.gz", gzip.compress(b"old new york\n" * 30))
    project.write("phrases.txt", "new york\n")
    project.settings |= {"corpus.shard_size": 100, "corpus.document": "line", "name": "2020", "svd.dims": 2}
    project.store = Store(str(project.output))
    return project


def named(project, name):
    return tallyvec.open(project.output, name=name)


def hits(project, name="2020"):
    return named(project, name).concordance("old", topn=None)


def states(project):
    return {run["name"]: run["state"] for run in upkeep.status(project.store)["named"]}


@pytest.mark.parametrize("phrases", [{}, {"phrases.file": "phrases.txt"}])
def test_a_model_keeps_its_text_when_files_are_added_changed_and_removed(archived, phrases):
    changes = {
        "2020": lambda: None,
        "added": lambda: archived.write("corpus/c.txt", "old news\n"),
        "changed": lambda: archived.write("corpus/b.txt.gz", gzip.compress(b"so old\n" * 50)),
        "removed": (archived.folder / "corpus/a.txt").unlink,
    }
    expected = {}
    for name, change in changes.items():
        change()
        archived.run({"name": name} | phrases, until="vocab")
        expected[name] = hits(archived, name)
    assert list(map(len, expected.values())) == [39, 40, 60, 51]
    assert {name: hits(archived, name) for name in changes} == expected
    assert {stage["state"] for stage in upkeep.status(archived.store, "2020")["stages"]} == {"done"}
    assert not upkeep.verify(archived.store)["damaged"]

    upkeep.clean(archived.store)
    assert not archived.stored("tokenize/**/*")
    archived.run({"name": "removed"} | phrases, until="phrases" if phrases else "tokenize")
    assert hits(archived, "removed") == expected["removed"]
    with pytest.raises(tallyvec.InputError, match=r"`tallyvec clean` has freed.*Give it a new name"):
        hits(archived)


@pytest.mark.parametrize("name", ["2020", "2021"])
def test_an_update_that_is_refused_leaves_the_model_its_text_and_status_says_why(archived, name):
    before = archived.run(until="vocab").concordance("old", topn=None)
    archived.write("corpus/a.txt", "other words\n")
    bad = archived.write("corpus/c.jsonl", '{"text": "a"}\n{"text": \n')
    with pytest.raises(tallyvec.InputError) as refusal:
        archived.run({"name": name}, until="vocab")
    assert hits(archived) == before
    assert not upkeep.verify(archived.store)["damaged"]
    assert states(archived) == {"2020": "finished", name: "refused"}
    assert upkeep.status(archived.store)["refusal"] == str(refusal.value)

    bad.unlink()
    with dying_at(lambda _, key: key.startswith("vocab/")):
        archived.run({"name": name}, until="vocab")
    assert states(archived)[name] == "interrupted"
    assert hits(archived) == before


def test_a_damaged_plan_costs_no_earlier_model_its_text(archived):
    before = archived.run(until="vocab").concordance("old", topn=None)
    archived.stored("tokenize/*/plan.json")[0].write_bytes(b"")
    archived.write("corpus/a.txt", "other words\n")
    archived.run({"name": "2021"}, until="vocab")
    assert hits(archived) == before


def test_damage_to_an_earlier_models_text_is_mended_by_running_it_again(archived):
    archived.write("other.txt", "other words\n")
    before = archived.run(until="vocab").concordance("old", topn=None)
    chunk = archived.stored("tokenize/*/bundles/*.blob")[0]
    archived.run({"name": "other", "corpus.paths": "other.txt"}, until="vocab")
    chunk.unlink()
    archived.run(until="vocab")
    assert hits(archived) == before
    assert len(named(archived, "other").concordance("words")) == 1


def test_clean_frees_an_earlier_text_beside_one_that_it_keeps(archived):
    archived.run(until="vocab")
    for name, text in (("first", "one\n"), ("second", "one two\n")):
        archived.write(f"{name}.txt", text)
        archived.run({"name": name, "corpus.paths": f"{name}.txt"}, until="tokenize")
    upkeep.clean(archived.store)
    assert len(archived.stored("tokenize/*/bundles/*.blob")) == 2
    assert not upkeep.verify(archived.store)["damaged"]


def test_a_replaced_model_stays_until_the_next_replacement_or_clean(archived, capsys):
    def run(**options):
        model = tallyvec.run(archived.config(), **options)
        return counted(model) if not options else None, "is kept as 2020~" in capsys.readouterr().err

    first, is_said = run()
    text = hits(archived)
    assert [is_said, run()[1], run(until="tokenize")[1]] == [False] * 3
    archived.write("corpus/c.txt", "old news\n")
    assert run(until="tokenize")[1]
    second, _ = run()
    assert not run()[1]
    assert (counted(named(archived, "2020~")), hits(archived, "2020~")) == (first, text)
    assert counted(archived.open()) == second != first
    assert upkeep.status(archived.store, "2020~")["name"] == "2020~"
    with pytest.raises(tallyvec.ConfigError, match="Choose another name"):
        archived.run({"name": "2020~"})

    archived.write("corpus/c.txt", "older news\n")
    third, is_said = run()
    assert is_said
    assert counted(named(archived, "2020~")) == second
    assert upkeep.clean(archived.store)["dropped"] == ["2020~"]
    assert (states(archived), counted(archived.open())) == ({"2020": "finished"}, third)
    assert len(archived.stored("vectors/*/result.json")) == 1


def test_a_users_own_name_may_end_in_a_tilde(archived):
    for name, least in (("2020~", 1), ("2020", 2), ("2020", 3)):
        archived.run({"name": name, "vocab.min_count": least}, until="vocab")
    assert [named(archived, name).config["vocab"]["min_count"] for name in ("2020~", "2020~~", "2020")] == [1, 2, 3]
    assert upkeep.clean(archived.store)["dropped"] == ["2020~~"]


def test_clean_frees_a_full_disk_before_it_writes_the_manifest(archived):
    for least in (1, 2):
        archived.run({"vocab.min_count": least}, until="vocab")

    def sync(descriptor):
        if archived.stored("tokenize/**/*"):
            raise OSError(errno.ENOSPC, "No space left on device")

    with mock.patch.object(os, "fsync", sync):
        assert upkeep.clean(archived.store)["dropped"] == ["2020~"]


def test_a_run_does_not_write_over_the_names_in_a_damaged_manifest(archived):
    archived.run(until="vocab")
    manifest = archived.output / "tallyvec-run.json"
    manifest.write_text(manifest.read_text().replace("started", "starred"))
    with pytest.raises(tallyvec.TallyvecError, match="only it lists the named runs"):
        archived.run({"name": "2021"}, until="vocab")
    assert list(json.loads(manifest.read_text())["named"]) == ["2020"]
