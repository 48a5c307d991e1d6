"""Every command that prints a table also writes it as CSV, with all its rows."""

import csv
import random

import pytest
import typer

from commands import invoke, json_of
from helpers import Project
from tallyvec.cli import app
from tallyvec.model.collocations import queries

WITHOUT_A_TABLE = {"init", "verify", "clean", "similarity", "export", "document-terms", "report", "methods"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project, draw = Project(tmp_path_factory.mktemp("study")), random.Random(0)
    words = ["=sum", "영화", *(f"w{number}" for number in range(40))]
    lines = (f"{party},{' '.join(draw.choices(words, k=12))}" for party in "ab" * 100)
    project.write("corpus/a.csv", "\n".join(["party,text", *lines]))
    project.write("pairs.txt", "w1 w2 9\nw1 w3 6\nw2 w4 1\n")
    project.model = project.run({"slices.by": "party", "svd.dims": 6, "tokenize.tokenizer": "whitespace"})
    return project


def table(study, monkeypatch, line):
    monkeypatch.chdir(study.folder)
    assert invoke(*line.split(), "--csv", "table.csv").stdout == "table.csv\n"
    with open("table.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_no_command_with_a_table_lacks_the_option():
    commands = typer.main.get_command(app).commands
    with_csv = {name for name, command in commands.items() if any("--csv" in each.opts for each in command.params)}
    assert commands.keys() - with_csv <= WITHOUT_A_TABLE


@pytest.mark.parametrize(
    ("line", "first_column"),
    [
        ("neighbors config.yaml w1", "word"),
        ("analogy config.yaml w1 w2 w3", "word"),
        ("collocates config.yaml w1", "word"),
        ("collocations config.yaml", "first"),
        ("keywords config.yaml a b", "word"),
        ("changes config.yaml a b", "word"),
    ],
)
def test_a_ranking_is_written_whole_unless_its_length_is_given(study, monkeypatch, line, first_column):
    rows = table(study, monkeypatch, line)
    expected = json_of(*line.split(), "-n", 10_000)
    assert len(rows) == len(expected) > 10
    for row, printed in zip(rows, expected, strict=True):
        assert row[first_column] == printed[first_column].replace("=sum", "'=sum")
        assert all(float(row[key]) == value for key, value in printed.items() if isinstance(value, float))
    assert table(study, monkeypatch, f"{line} -n 3") == rows[:3]


@pytest.mark.parametrize(
    ("line", "column", "value"),
    [
        ("run", "figure", "tokens"),
        ("plan", "name", "svd"),
        ("status config.yaml", "name", "svd"),
        ("sweep --grid svd.dims=3,4", "svd.dims", "4"),
        ("changes config.yaml a b --words w1,w2", "word", "w2"),
        ("slices config.yaml", "documents", "100"),
        ("trend config.yaml 영화", "word", "영화"),
        ("trend config.yaml w1 w2", "other", "w2"),
        ("evaluate config.yaml pairs.txt", "covered", "3"),
        ("pair config.yaml w1 w2", "shared context", None),
    ],
)
def test_the_other_tables_are_written(study, monkeypatch, line, column, value):
    cells = [row[column] for row in table(study, monkeypatch, line)]
    assert value in cells if value else cells


@pytest.mark.parametrize("measure", ["count", "logdice"])
def test_collocations_that_are_ranked_in_several_passes_keep_their_order(study, monkeypatch, measure):
    monkeypatch.setattr(queries, "RANKED_AT_ONCE", 7)
    assert list(study.model.iter_collocations(measure)) == study.model.collocations(measure, topn=None)
