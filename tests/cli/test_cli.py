"""The command line's own work: parsing, printing, exit codes and a quick start."""

import gzip
import importlib.util
import json
import logging
import os
import subprocess
import sys

import numpy as np
import pytest
import typer

from commands import invoke, json_of
from helpers import STAGES, topic_corpus
from reports import data_of
from tallyvec import ConfigError, DamagedError, TallyvecError, __version__
from tallyvec.cli import app

C_LOCALE = {"LC_ALL": "C", "LANG": "C"}
COMMANDS = typer.main.get_command(app).commands
needs_gensim = pytest.mark.skipif(not importlib.util.find_spec("gensim"), reason="gensim is not installed")


@pytest.fixture
def in_topics(topics, monkeypatch):
    monkeypatch.chdir(topics.folder)


def started(project, *arguments):
    """Run a command in a new process in the C locale, and return it with the names of the modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "tallyvec", *arguments]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, env=os.environ | C_LOCALE)
    return done, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.slow
def test_help_imports_little(topics):
    done, modules = started(topics, "--help")
    assert "neighbors" in done.stdout
    assert modules & {"typer", "numpy", "pydantic", "dask", "sklearn"} == {"typer"}


@pytest.mark.slow
def test_a_run_with_nothing_to_do_imports_little(project):
    project.write("corpus/a.txt", "a b c a c b")
    project.run({"compute.workers": "auto", "svd.dims": 2})
    done, modules = started(project, "run")
    assert done.stderr.count(" reused") == len(project.tasks)
    computing = {"numba", "llvmlite", "scipy", "dask", "distributed", "zarr", "numcodecs", "psutil"}
    reading = {"lxml", "pyarrow", "fsspec", "aiohttp", "charset_normalizer", "dateutil"}
    assert modules & {"numpy", *computing, *reading} == {"numpy"}


@pytest.mark.slow
def test_a_query_imports_little_and_its_error_has_no_traceback(topics):
    done, modules = started(topics, "neighbors", "out", "t0w0")
    assert "t0w1" in done.stdout
    assert modules & {"numpy", "numba", "scipy", "dask"} == {"numpy"}
    done = topics.cli("neighbors", "out", "teh", code=2)
    assert (done.stdout, done.stderr[:7]) == ("", "Error: ")


@pytest.mark.slow
def test_from_init_to_neighbors_in_the_c_locale(project, monkeypatch):
    project.write("글/a.txt", topic_corpus().replace("t0w0", "차"))
    monkeypatch.chdir(project.folder)
    invoke("init", "mine/run.yaml", "--corpus", "글")
    with pytest.raises(ConfigError, match="File exists"):
        invoke("init", "mine/run.yaml")
    done = project.cli("run", "mine/run.yaml", "--set", "svd.dims=6", "--json", env=os.environ | C_LOCALE)
    stages = json.loads(done.stdout)["stages"]
    assert [list(stage) for stage in stages] == [["name", "tasks", "computed", "seconds"]] * 7
    assert [stage["name"] for stage in stages if stage["computed"]] == list(STAGES)
    assert "svd" in done.stderr
    assert "t0w" in project.cli("neighbors", "mine/runs/first", "차", env=os.environ | C_LOCALE).stdout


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
def test_each_command_prints_a_table_or_json(in_topics, arguments, shown):
    assert shown in invoke(*arguments.split()).stdout
    assert shown in json.dumps(json_of(*arguments.split()), ensure_ascii=False)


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
def test_a_mistake_is_named_and_has_exit_code_2(in_topics, arguments, message):
    with pytest.raises(TallyvecError, match=message) as caught:
        invoke(*arguments.split())
    assert caught.value.exit_code == 2


def test_verify_names_the_damage(project):
    project.write("corpus/a.txt", "a b \x1b[31m")
    project.count({"tokenize.tokenizer": "whitespace"})
    assert "\\x1b[31m" in invoke("collocates", project.output, "a").stdout
    assert "0 damaged" in invoke("verify", project.output).stdout
    project.stored("reduce/**/data/c.0")[0].unlink()
    assert "data/c.0 (it is missing)" in invoke("verify", project.output, code=1).stdout
    with pytest.raises(DamagedError, match="tallyvec verify") as caught:
        invoke("collocates", project.output, "a")
    assert caught.value.exit_code == 1


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("neighbors out the", logging.NOTSET),
        ("-v neighbors out the", logging.INFO),
        ("neighbors -v out the", logging.INFO),
        ("neighbors out --verbose the", logging.INFO),
        ("neighbors out the -n 3 -vv", logging.DEBUG),
        ("-v status out -v", logging.DEBUG),
    ],
)
def test_verbose_may_stand_anywhere(in_topics, monkeypatch, request, line, level):
    logger = logging.getLogger("tallyvec")
    monkeypatch.setattr(logger, "handlers", [])
    request.addfinalizer(lambda: logger.setLevel(logging.NOTSET))
    logger.setLevel(logging.NOTSET)
    assert invoke(*line.split()).stdout
    assert (logger.level, len(logger.handlers)) == (level, bool(level))


def test_version():
    assert invoke("--version").stdout == f"tallyvec {__version__}\n"


def test_every_command_and_option_has_a_sentence_of_help():
    for name, command in COMMANDS.items():
        for each in (command, *command.params):
            assert each.help[0].isupper() and each.help.endswith("."), (name, each.name)


def test_no_option_of_any_command_drops_a_value(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    group, refused = typer.main.get_command(app), set()
    for name, command in COMMANDS.items():
        arguments = ["x" for parameter in command.params if parameter.required]
        for option in command.params:
            if option.param_type_name == "option" and not (option.is_flag or option.multiple):
                twice = [option.opts[0], *["1"] * option.nargs, option.opts[-1], *["2"] * option.nargs]
                with pytest.raises(ConfigError, match=f"{option.opts[0]}.* takes one value.*'1'.*'2'"):
                    group.main([name, *arguments, *twice])
                refused.add(option.opts[0])
    assert refused >= {"--word", "--topn", "--until", "--format", "--min-count"}


def test_a_repeat_that_loses_nothing_passes(topics):
    once = json_of("neighbors", topics.output, "the", "-n", 3)
    assert json_of("neighbors", topics.output, "the", "-n3", "--topn=3", "--json") == once


@pytest.mark.slow
def test_repeated_words_of_a_report_are_joined(topics, tmp_path):
    invoke("report", topics.output, tmp_path / "page.html", "--words", "the 차", "--words", "배")
    assert data_of(tmp_path / "page.html")["heat"]["words"] == ["the", "차", "배"]


def test_export_follows_the_files_name(topics, tmp_path):
    invoke("export", topics.output, tmp_path / "v.npy")
    assert np.array_equal(np.load(tmp_path / "v.npy"), topics.model.vectors)
    invoke("export", topics.output, tmp_path / "v.txt.gz")
    assert gzip.decompress((tmp_path / "v.txt.gz").read_bytes()).startswith(b"%d 12\n" % len(topics.model))
