"""`status` says what `clean` would free, and `clean --outdated` keeps what the next update needs."""

import pytest

from commands import invoke, json_of
from helpers import counted, topic_corpus
from tallyvec.sizes import format_size

SETTINGS = {"svd.dims": 4, "name": "weekly"}


def updated(project, week, settings=SETTINGS):
    project.write(f"corpus/week-{week}.txt", topic_corpus(lines=60, seed=week))
    return project.run(settings)


def on_disk(project):
    return sum(path.stat().st_size for path in project.stored("*/*/**/*"))


def test_outdated_files_alone_are_freed_and_their_size_is_foretold(project):
    updated(project, 0)
    assert json_of("status", project.output)["outdated_bytes"] == 0
    updated(project, 1)
    (project.folder / "corpus/week-0.txt").unlink()
    model = updated(project, 2)
    told, before = json_of("status", project.output), on_disk(project)
    assert 0 < told["outdated_bytes"] < told["freeable_bytes"]
    for said in (invoke("status", project.output).stdout, invoke("run", project.config(SETTINGS)).stderr):
        assert f"would free {format_size(told['freeable_bytes'])}" in said
        assert f"--outdated it frees {format_size(told['outdated_bytes'])}" in said

    freed = json_of("clean", project.output, "--outdated")
    assert freed["freed_bytes"] == told["outdated_bytes"] == before - on_disk(project)
    assert freed["dropped"] == ["weekly~"]
    assert len(project.stored("vectors/*/result.json")) == 1
    assert json_of("verify", project.output)["damaged"] == []
    assert json_of("status", project.output)["outdated_bytes"] == 0
    assert counted(project.open()) == counted(model)
    assert project.open().concordance("the")[0].file == "corpus/week-1.txt"

    updated(project, 3)
    assert project.computed["tokenize"] == 1
    told = json_of("status", project.output)["freeable_bytes"]
    assert 0 < told - json_of("clean", project.output)["freed_bytes"] < 200  # it records the tokens' SHA-256
    assert json_of("status", project.output)["freeable_bytes"] == 0


def test_a_groups_arrays_stay_until_their_model_is_outdated(project):
    settings = SETTINGS | {"corpus.fields": ["side"]}
    project.write("corpus/a.csv", "text,side\n" + topic_corpus(lines=60).replace("\n", ",left\n"))
    project.run(settings).where(side="left").counts.to_scipy()
    stored = project.stored("groups/**/*")
    invoke("clean", project.output, "--outdated")
    assert project.stored("groups/**/*") == stored != []
    project.run(settings | {"count.window": 1})
    invoke("clean", project.output, "--outdated")
    assert project.stored("groups/**/*") == []


@pytest.mark.parametrize(("name", "target", "dropped"), [("weekly", "weekly", ["weekly~"]), ("other", "weekly~", [])])
def test_the_run_that_align_to_names_is_kept(project, name, target, dropped):
    updated(project, 0)
    updated(project, 1)
    settings = SETTINGS | {"name": name, "vectors.align_to": target}
    updated(project, 2, settings)
    assert json_of("clean", project.output, "--outdated")["dropped"] == dropped
    assert json_of("verify", project.output)["damaged"] == []
    project.run(settings)
    assert not project.computed


def test_an_update_after_it_counts_only_the_new_file(project):
    settings = {"vocab.words": ["the", "t0w0", "t0w1", "t1w0"], "corpus.duplicates": "drop"}
    for week in range(3):
        project.write(f"corpus/week-{week}.txt", topic_corpus(lines=60, seed=week) + "the t0w0\n")
        model = project.count(settings)
        assert (project.computed["tokenize"], project.computed["count"]) == (1, 1)
        assert model.summary["duplicate_documents"] == week
        invoke("clean", project.output, "--outdated")
    assert json_of("verify", project.output)["damaged"] == []
    assert counted(model) == counted(project.count(settings | {"output": "fresh"}))
