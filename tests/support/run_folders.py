"""Helpers for tests that share one finished run, and each change a copy of it."""

import json
import shutil

import zarr
from typer.testing import CliRunner

from helpers import Project, cells
from tallyvec.api import upkeep
from tallyvec.cli import app
from tallyvec.store.folder import Store


def copy_of(original, folder):
    """Return a project with the same files, settings and further attributes."""
    project = Project(shutil.copytree(original.folder, folder / "copy"))
    vars(project).update(vars(original) | {"folder": project.folder, "output": project.output})
    project.settings = dict(original.settings)
    project.store = Store(str(project.output))
    return project


def damaged_files(folder):
    return [found["file"] for found in upkeep.verify(Store(str(folder)))["damaged"]]


def command(*arguments):
    """Run a command in this process."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def find(project, pattern):
    return min(project.output.glob(pattern))


def key_of(project, path):
    return path.relative_to(project.output).as_posix()


def annotate_everything(output):
    for path in output.glob("**/zarr.json"):
        zarr.open(path.parent, mode="r+").attrs["출처"] = {"place": "서울"}


def write_sliced_corpus(project, records):
    project.write("corpus/a.jsonl", "".join(json.dumps({"by": by, "text": text}) + "\n" for by, text in records))
    project.settings |= {"slices.by": "by"}


def slice_figures(model):
    """All that is counted for the slices, in a form that `==` compares to the bit."""
    found = [model.slice(name) for name in model.slices]
    return [(each.word_counts.tolist(), cells(each), each.ppmi.to_scipy().toarray().tobytes()) for each in found]
