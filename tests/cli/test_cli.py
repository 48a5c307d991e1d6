import gzip
import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from helpers import STAGES, topic_corpus
from tallyvec import ConfigError
from tallyvec.cli import app

needs_gensim = pytest.mark.skipif(not importlib.util.find_spec("gensim"), reason="gensim is not installed")


def imported(project, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "tallyvec", *arguments]
    lines = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.slow
def test_help_and_queries_import_little(topics):
    assert imported(topics, "--help") & {"typer", "numpy", "pydantic", "dask"} == {"typer"}
    assert imported(topics, "neighbors", "out", "the") & {"numpy", "numba", "scipy", "dask"} == {"numpy"}


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("neighbors out t0w0 --space ppmi -n 3", "t0w"),
        ("similarity out the the", "1.0"),
        ("analogy out t0w0 t0w1 t1w0 --method 3cosmul", "t1w"),
        ("pair out t0w0 t0w1", "total"),
        ("collocates out 차 --measure npmi --min-count 2", "배"),
        pytest.param("evaluate out wordsim353", "353", marks=needs_gensim),
        ("export out v.txt --format word2vec", "v.txt"),
        ("status out", "finished"),
    ],
)
def test_each_command_prints_a_table_or_json(topics, arguments, shown):
    assert shown in topics.cli(*arguments.split()).stdout
    assert shown in json.dumps(json.loads(topics.cli(*arguments.split(), "--json").stdout), ensure_ascii=False)


@pytest.mark.slow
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
        ("export out c.csv --word the --word=차", "--word takes one value, and was given 2: 'the', '차'"),
    ],
)
def test_a_mistake_exits_with_2_and_no_traceback(topics, arguments, message):
    done = topics.cli(*arguments.split(), code=2)
    assert (done.stdout, message in done.stderr) == ("", True)


@pytest.mark.slow
def test_verify_names_the_damage(project):
    project.write("corpus/a.txt", "a b \x1b[31m")
    project.count({"tokenize.tokenizer": "whitespace"})
    assert "\\x1b[31m" in project.cli("collocates", "out", "a").stdout
    assert "0 damaged" in project.cli("verify", "out").stdout
    project.stored("reduce/**/data/c.0")[0].unlink()
    assert "data/c.0 (it is missing)" in project.cli("verify", "out", code=1).stdout
    assert "tallyvec verify" in project.cli("collocates", "out", "a", code=1).stderr


@pytest.mark.slow
def test_kernels_compile_where_no_cache_can_be_written(project):
    project.write("corpus/a.txt", "a b")
    project.config()
    no_folder = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"
    }  # finds no place for a file's kernel
    assert "tokens" in project.cli("run", "--until", "tokenize", env=no_folder).stdout


def invoke(*arguments):
    """Run a command in this process. An error is raised, not printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_no_option_of_any_command_drops_a_value(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    refused = set()
    for name, command in typer.main.get_command(app).commands.items():
        arguments = ["x" for parameter in command.params if parameter.required]
        for option in command.params:
            if option.param_type_name == "option" and not (option.is_flag or option.count or option.multiple):
                with pytest.raises(ConfigError, match=f"{option.opts[0]}.* takes one value.*'1', '2'"):
                    invoke(name, *arguments, option.opts[0], 1, option.opts[-1], 2)
                refused.add(option.opts[0])
    assert refused >= {"--word", "--topn", "--until", "--format", "--min-count"}


def test_a_repeat_that_loses_nothing_passes(topics):
    once = invoke("neighbors", topics.output, "the", "-n", 3, "--json")
    assert invoke("neighbors", topics.output, "the", "-n3", "--topn=3", "--json", "--json") == once


@pytest.mark.slow
def test_repeated_words_of_a_report_are_joined(topics, tmp_path):
    invoke("report", topics.output, tmp_path / "once.html", "--words", "the 차 배")
    invoke("report", topics.output, tmp_path / "twice.html", "--words", "the 차", "--words", "배")
    assert (tmp_path / "twice.html").read_text() == (tmp_path / "once.html").read_text()


def test_export_follows_the_files_name(topics, tmp_path):
    invoke("export", topics.output, tmp_path / "v.npy")
    assert np.array_equal(np.load(tmp_path / "v.npy"), topics.model.vectors)
    invoke("export", topics.output, tmp_path / "v.txt.gz")
    assert gzip.decompress((tmp_path / "v.txt.gz").read_bytes()).startswith(b"%d 12\n" % len(topics.model))
