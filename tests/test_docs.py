"""The code in the docs and the notebooks runs, and gives what they say."""

import contextlib
import re
import shutil

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from helpers import ROOT, constants, topic_corpus

NOTEBOOKS = {"1-method": "equals PPMI: True", "2-corpus": "reduce   reused", "3-cluster": "to the bit: True"}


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
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    assert NOTEBOOKS[name] in printed
