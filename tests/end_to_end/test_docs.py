"""The code in the docs and the notebooks runs, and gives what they say."""

import contextlib
import re
import shutil

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

from helpers import ROOT, constants, topic_corpus

NOTEBOOKS = {
    "1-method": "equals PPMI: True",
    "2-corpus": "twice as good: True",
    "3-cluster": "to the bit: True",
    "4-change": "largest: ['mouse']",
}


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def printed_by(notebook):
    return "".join(output.get("text", "") for output in outputs_of(notebook))


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = topic_corpus().splitlines()
    labels = [number % 2 for number in range(len(texts))]
    found = {"table": pd.DataFrame({"text": texts, "label": labels})}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(code.replace("100", "4"), found)  # the dimensions: this corpus has few words
    assert found["rows"].shape == (len(texts), 4)
    assert found["classifier"].predict(texts[:3]).shape == (3,)


def test_the_format_page_reads_a_run_with_zarr_and_xarray(project):
    project.write("corpus/a.txt", topic_corpus() + "차 배\n")
    bands = {"stages.reduce.LARGEST_BAND": 4000, "stages.ppmi.BAND_CELLS": 300}
    with constants(bands | {"store.arrays.CHUNK_BYTES": 1000}):
        model = project.run({"output": "runs/sample", "svd.dims": 12})
    [code], found = re.findall(r"```python\n(.*?)```", (ROOT / "docs/format.md").read_text(), re.DOTALL), {}
    with contextlib.chdir(project.folder):
        exec(code, found)
        assert found["words"] == model.words
        assert np.array_equal(found["vectors"][:], model.vectors)
        assert np.array_equal(found["svd"].u.sel(word="차"), model.u[model.words.index("차")])
        assert np.array_equal(found["svd"].singular_values, model.singular_values)
    for name in ("counts", "ppmi"):
        assert (found[name] != getattr(model, name).to_scipy()).nnz == 0


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            assert not heading or f"# {heading.replace('-', ' ')}\n" in path.read_text().lower(), (page.name, heading)


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook(name, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(shutil.copy(ROOT / f"notebooks/{name}.ipynb", tmp_path), as_version=4)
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
