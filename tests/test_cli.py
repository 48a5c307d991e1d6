import json
import os
import subprocess
import sys

import pytest

from helpers import topic_corpus
from tallyvec.store.records import STAGES


def imported(project, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "tallyvec", *arguments]
    lines = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_queries_import_little(topics):
    assert imported(topics, "--help") & {"typer", "numpy", "pydantic", "dask"} == {"typer"}
    assert imported(topics, "neighbors", "out", "the") & {"numpy", "numba", "scipy", "dask"} == {"numpy"}


def test_from_init_to_neighbors_in_the_c_locale(project):
    project.write("글/a.txt", topic_corpus().replace("t0w0", "차"))
    project.cli("init", "mine/run.yaml", "--corpus", "글")
    assert "File exists" in project.cli("init", "mine/run.yaml", code=2).stderr
    locale = os.environ | {"LC_ALL": "C", "LANG": "C"}
    done = project.cli("run", "mine/run.yaml", "--set", "svd.dims=6", "--json", env=locale)
    stages = json.loads(done.stdout)["stages"]
    assert [list(stage) for stage in stages] == [["name", "tasks", "computed", "seconds"]] * 7
    assert [stage["name"] for stage in stages if stage["computed"]] == list(STAGES)
    assert "svd" in done.stderr
    assert "t0w" in project.cli("neighbors", "mine/runs/first", "차", env=locale).stdout


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("neighbors out t0w0 --space ppmi -n 3", "t0w"),
        ("similarity out the the", "1.0"),
        ("analogy out t0w0 t0w1 t1w0 --method 3cosmul", "t1w"),
        ("pair out t0w0 t0w1", "total"),
        ("collocates out 차 --measure npmi --min-count 2", "배"),
        ("evaluate out wordsim353", "353"),
        ("export out v.txt --format word2vec", "v.txt"),
        ("status out", "finished"),
    ],
)
def test_each_command_prints_a_table_or_json(topics, arguments, shown):
    assert shown in topics.cli(*arguments.split()).stdout
    assert shown in json.dumps(json.loads(topics.cli(*arguments.split(), "--json").stdout), ensure_ascii=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.yaml", "tallyvec init"),
        ("run --set svd.dimz=3", "Did you mean svd.dims"),
        ("run --until counts", "not a stage"),
        ("run --set compute.scheduler=thread", "compute.scheduler"),
        ("neighbors nowhere the", "holds no run"),
        ("neighbors out teh", "Near spellings: the"),
        ("collocates out the --measure dice", "logdice"),
    ],
)
def test_a_mistake_exits_with_2_and_no_traceback(topics, arguments, message):
    done = topics.cli(*arguments.split(), code=2)
    assert (done.stdout, message in done.stderr) == ("", True)


def test_verify_names_the_damage(project):
    project.write("corpus/a.txt", "a b \x1b[31m")
    project.count({"tokenize.tokenizer": "whitespace"})
    assert "\\x1b[31m" in project.cli("collocates", "out", "a").stdout
    assert "0 damaged" in project.cli("verify", "out").stdout
    project.stored("reduce/**/data/c.0")[0].unlink()
    assert "data/c.0 (it is missing)" in project.cli("verify", "out", code=1).stdout
    assert "tallyvec verify" in project.cli("collocates", "out", "a", code=1).stderr


def test_kernels_compile_where_no_cache_can_be_written(project):
    project.write("corpus/a.txt", "a b")
    project.config()
    no_folder = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"
    }  # finds no place for a file's kernel
    assert "tokens" in project.cli("run", "--until", "tokenize", env=no_folder).stdout
