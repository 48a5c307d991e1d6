"""The manual is current: its examples run, its links lead somewhere, and its generated pages match the code."""

import contextlib
import json
import random
import re
import runpy
import shlex
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import typer
import yaml
from nbclient import NotebookClient
from typer.testing import CliRunner

from helpers import ROOT, small_blocks, topic_corpus
from tallyvec.api import pipeline
from tallyvec.cli import app
from tallyvec.config.file import load_config
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.engine.graph import Graph

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
TOPICS = ["car truck bus drive road", "king queen man woman child", "bread cheese milk eat", "energy oil atomic vigor"]
NOTEBOOKS = {
    "1-method": "equals PPMI: True",
    "2-corpus": "twice as good: True",
    "3-cluster": "within 0.3%: True",
    "4-change": "matters for energy: True",
}


def examples_in(page, *languages):
    """Return the (language, code) of each fenced block of these languages, in order."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in blocks if language in languages]


def commands_in(code):
    return [shlex.split(line, comments=True) for line in re.findall(r"^(?:\$ )?tallyvec (.*)", code, re.MULTILINE)]


def follow(page, **names):
    """Do what a page says, in the current folder: save its configs, and run its commands and its Python."""
    for language, code in examples_in(page, "yaml", "sh", "console", "python"):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path(code.split()[1]).write_text(code)  # its first line is a comment with its name
        for arguments in commands_in(code):
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, (arguments, result.output)
    return names


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Texts with the words that the pages ask for, and an empty current folder."""
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    texts = [" ".join(["the", *draw.choices(TOPICS[number % 4].split(), k=7)]) for number in range(300)]
    return pd.DataFrame({"text": texts, "label": [0, 1, 2, 3] * 75, "year": np.repeat([1800, 1920, 2000], 100)})


@pytest.mark.filterwarnings("ignore:svd.dims is lowered")
def test_a_first_model(table):
    Path("texts").mkdir()
    Path("texts/a.txt").write_text("\n".join(table["text"]))
    Path("pairs.tsv").write_text("car\ttruck\t9\ncar\tbread\t1\nking\tqueen\t8\noil\tchild\t2\n")
    names = follow("docs/first-model.md", table=table)
    assert names["rows"].shape == (len(table), 10)
    assert names["classifier"].score(table["text"], table["label"]) == 1
    assert all(map(Path.exists, map(Path, ["report.html", "words.png", "vectors.bin", "runs/reviews"])))


@pytest.mark.filterwarnings("ignore:svd.dims is lowered")
def test_a_study_of_periods(table):
    table["name"] = [f"president {number // 10}" for number in range(len(table))]
    table["party"] = np.where(table.index // 10 % 2, "Democratic", "Republican")
    poles = ["she her home family children", "he his business office salary soldiers"]
    table["text"] += [" ".join(["", *random.Random(row).sample(poles[row % 2].split(), 5)]) for row in table.index]
    table.to_json("addresses.jsonl", orient="records", lines=True)
    names = follow("docs/periods-and-groups.md")
    assert {row.word for row in names["rows"]} == set(names["model"].words)
    assert all(map(Path.exists, map(Path, ["report.html", "energy.png", "energy.csv", "usages.csv"])))
    follow("docs/axes.md", model=names["model"])
    follow("docs/publishing.md")
    assert all(map(Path.exists, map(Path, ["axis.png", "axis.csv"])))


@pytest.mark.parametrize(("page", "numbers"), [("docs/textbook.md", 4), ("docs/quickstart-ko.md", 2)])
def test_the_textbook_pages_give_the_numbers_that_they_show(page, numbers):
    [(_, code)], names = examples_in(page, "python"), {}
    exec(code, names)
    shown = re.findall(r"^(.*)  # (\d\.\d+)$", code, re.MULTILINE)
    assert len(shown) == numbers
    assert [f"{eval(line, names):.{len(number) - 2}f}" for line, number in shown] == [number for _, number in shown]


def test_the_run_folder_is_read_with_zarr_and_xarray(project):
    project.write("corpus/a.txt", topic_corpus(lines=200) + "차 배\n")
    with small_blocks(10):
        model = project.run({"output": "runs/sample", "svd.dims": 12})
    with contextlib.chdir(project.folder):
        names = follow("docs/reference/run-folder.md")
        assert names["words"] == model.words
        assert np.array_equal(names["vectors"][:], model.vectors)
        assert np.array_equal(names["svd"].u.sel(word="차"), model.u[model.words.index("차")])
        assert np.array_equal(names["svd"].singular_values, model.singular_values)
    for name in ("counts", "ppmi"):
        assert len(list(project.folder.glob(f"runs/sample/*/*/data.zarr/{name}/rows-*"))) > 1
        assert (names[name] != getattr(model, name).to_scipy()).nnz == 0


@pytest.fixture(scope="module")
def contributed():
    """The names that the examples in CONTRIBUTING.md define."""
    return follow("CONTRIBUTING.md", __name__=__name__)


def test_the_contributed_format_reads_texts_numbers_and_fields(contributed):
    context = ReadContext("a.quotes", CorpusConfig(paths="a", on_bad_record="skip"), fields=("speaker",))
    [batch] = contributed["QUOTES"].read([b"Ann: hello\nno speaker\nBo: \xff\nCy: good", b"bye\n"], context)
    assert batch == (["hello", "goodbye"], [1, 4], [["Ann", "Cy"]])
    assert context.notes.skips.count == 2


def test_the_contributed_stage_runs(contributed, project, monkeypatch):
    build_graph = pipeline.build_graph
    monkeypatch.setattr(
        pipeline, "build_graph", lambda config: Graph(contributed["Logs"](build_graph(config)["vocab"]))
    )
    project.write("corpus/a.txt", "a a b")
    project.run()
    [result] = project.stored("logs/*/result.json")
    assert json.loads(result.read_text())["facts"] == {"highest": pytest.approx(np.log(2))}


def test_the_contributed_query_answers(contributed, project):
    project.write("corpus/a.txt", "a b c\nd a\n")
    stored = project.count()._stored
    assert [contributed["context_count"](stored, word) for word in "abd"] == [3, 2, 1]


def test_every_command_shown_is_valid():
    program = typer.main.get_command(app)
    shown = [line for page in PAGES for _, code in examples_in(page, "sh", "console") for line in commands_in(code)]
    assert len(shown) > 40
    for name, *arguments in shown:
        program.commands[name].make_context(name, arguments)


def test_every_config_shown_is_valid():
    shown = [code for page in PAGES for _, code in examples_in(page, "yaml")]
    shown += [line for page in PAGES for line in re.findall(r"`(slices: \{.*?\})`", page.read_text())]
    shown += [f"corpus: {line}" for page in PAGES for line in re.findall(r"`(\{paths: .*?\})`", page.read_text())]
    shown += [f"slices: {line}" for page in PAGES for line in re.findall(r"`(\{by: .*?\})`", page.read_text())]
    assert len(shown) > 20
    for code in shown:
        load_config({"corpus": {"paths": "a"}, "output": "b"} | yaml.safe_load(code))


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "run `make docs`"


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("notebooks/*.ipynb")]:
        for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in anchors_of(path)):
                broken.append((page.name, target, anchor))
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_pages_that_the_source_names_exist():
    sources = [
        *ROOT.glob("workflow/**/*.py"),
        *ROOT.glob("benchmarks/*.py"),
        ROOT / "config.yaml",
        ROOT / "pyproject.toml",
    ]
    named = {page for source in sources for page in re.findall(r"docs/[\w/-]+\.md", source.read_text())}
    assert named
    assert [page for page in sorted(named) if not (ROOT / page).exists()] == []


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def printed_by(notebook):
    return "".join(output.get("text", "") for output in outputs_of(notebook))


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook(name, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(shutil.copy(ROOT / f"notebooks/{name}.ipynb", tmp_path), as_version=4)
    for cell in notebook.cells:  # further placebos only repeat the same code
        cell.source = cell.source.replace("for number in range(19)]", "for number in range(1)]")
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert NOTEBOOKS[name] in printed_by(notebook)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_stored_as_it_ran(name):
    """`make notebooks` mends a failure."""
    path = ROOT / f"notebooks/{name}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell.outputs for cell in cells[1:])  # the first may only set things up
    assert NOTEBOOKS[name] in printed_by(notebook)
    for output in outputs_of(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        assert not re.search(r"(?<![\w<.])/\w+/", output.get("text", "") + output.get("data", {}).get("text/plain", ""))
    assert path.stat().st_size < 200_000
