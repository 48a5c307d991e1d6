"""A folder with a corpus and a config, as a user has it, and ways to make small runs use many blocks."""

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np

import tallyvec
from tallyvec.api.running import run_config
from tallyvec.config.file import load_config
from tallyvec.linalg import dense, panels
from tallyvec.linalg.lanczos import blocks
from tallyvec.stages import ppmi, reduce
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.arrays import matrices
from tallyvec.store.backends.local import LocalBackend

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
SUPPORT = Path(__file__).parent
STAGES = ("tokenize", "vocab", "count", "reduce", "ppmi", "svd", "vectors")
COMMAND = [sys.executable, "-m", "tallyvec"]


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.output = self.folder / "out"
        self.settings = {"corpus.paths": "corpus", "output": "out", "vocab.min_count": 1, "compute.workers": 2}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def config(self, changes=None):
        nested = {}
        for key, value in (self.settings | (changes or {})).items():
            section, _, name = key.partition(".")
            nested[section] = nested.get(section, {}) | {name: value} if name else value
        return self.write("config.yaml", json.dumps(nested, ensure_ascii=False))

    def run(self, changes=None, until=None, client=None):
        model, reports = run_config(load_config(self.config(changes)), until, client, shown=False)
        self.computed = {report.name: report.computed for report in reports if report.computed}
        self.tasks = {report.name: report.tasks for report in reports}
        return model

    def count(self, changes=None):
        return self.run(changes, until="reduce")

    def open(self):
        return tallyvec.open(self.output)

    def cli(self, *arguments, code=0, **options):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)], cwd=self.folder, capture_output=True, text=True, **options
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*COMMAND, *arguments], cwd=self.folder, text=True, **pipes)

    def stored(self, pattern="**/*"):
        return sorted(path for path in self.output.glob(pattern) if path.is_file() and path.suffix != ".lock")


@contextlib.contextmanager
def temporary_project():
    with tempfile.TemporaryDirectory() as folder:
        yield Project(folder)


class Killed(BaseException):
    pass


@contextlib.contextmanager
def dying_at(when):
    """From the first write for which `when(number, key)` holds, nothing reaches the disk. Yields those before."""
    written, dead, guard = [], [], threading.Lock()
    write, delete = LocalBackend.write, LocalBackend.delete

    def dying_write(backend, key, *arguments, **options):
        with guard:
            if dead or when(len(written), key):
                dead.append(key)
                raise Killed
            written.append(key)
        write(backend, key, *arguments, **options)

    with (
        mock.patch.multiple(LocalBackend, write=dying_write, delete=lambda *a: dead or delete(*a)),
        contextlib.suppress(Killed),
    ):
        yield written


@contextlib.contextmanager
def small_blocks(rows):
    """Make bands, tiles, panels and chunks of about this many rows."""
    with (
        mock.patch.object(arrays, "CHUNK_BYTES", 1024 * rows),
        mock.patch.object(matrices, "SCAN_CELLS", 10 * rows),
        mock.patch.object(reduce, "LARGEST_BAND", 400 * rows),
        mock.patch.object(ppmi, "BAND_CELLS", 20 * rows),
        mock.patch.object(panels, "TILE_ROWS", rows + 1),
        mock.patch.multiple(blocks, TILE_ROWS=rows, LARGEST_BAND=600 * rows),
        mock.patch.object(dense, "DENSE_BLOCK", 64 * rows),
    ):
        yield


def topic_corpus(topics=6, words=12, lines=900, seed=0):
    """Each line draws its words, named like `t3w7`, from one topic, and has `the` in it."""
    draw = random.Random(seed)
    chosen = ([f"t{line % topics}w{draw.randrange(words)}" for _ in range(7)] for line in range(lines))
    return "".join(" ".join(draw.sample([*line, "the"], 8)) + "\n" for line in chosen)


def cells(model):
    matrix = model.counts.to_scipy().tocoo()
    return {(model.words[i], model.words[j]): value for i, j, value in zip(*matrix.coords, matrix.data, strict=True)}


def counted(model):
    return model.words, model.word_counts.tolist(), cells(model)


def results(model):
    """Everything that a run gives, in a form that `==` compares to the bit."""
    arrays = (model.ppmi.to_scipy().toarray(), model.singular_values, model.u, model.vectors)
    return counted(model), [np.asarray(array).tobytes() for array in arrays]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
