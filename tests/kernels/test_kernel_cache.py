"""Compiled kernels on disk. Each `load_kernel()` stands for a new process that finds what earlier ones left."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from tallyvec.kernels import jit
from tallyvec.kernels.warm import warm_kernels

SOURCE = """
from tallyvec.kernels.jit import kernel

@kernel
def double(number):
    return 2 * number
"""

LINK_ALL = """
import pickle, sys
from pathlib import Path
import numpy as np
from numba.core.compiler import CompileResult
from tallyvec.kernels.counting import tally

tally(np.zeros(1, np.int32), np.zeros(1, np.int64))
print("numba.np.linalg" in sys.modules)
stored = [pickle.loads(path.read_bytes()[16:]) for path in Path(tally.stats.cache_path).glob("*.nbc")]
own = [code for (_, cpu, _), code in stored if cpu == tally.targetctx.codegen().magic_tuple()]
print(len([CompileResult._rebuild(tally.targetctx, *code) for code in own]))
"""


@pytest.fixture
def source(project):
    return project.write("doubling.py", SOURCE)


@pytest.fixture
def load_kernel(source, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load():
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.double

    return load


def contents(kernel):
    return {path: path.read_bytes() for path in Path(kernel.stats.cache_path).iterdir()}


def flip_a_byte(content):
    at = content.find(b"\x7fELF") + 100  # in the machine code, where unpickling notices nothing
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


def test_numba_stores_and_loads_code_through_the_private_names_that_we_use(load_kernel):
    """If this fails under a new Numba, `Dispatcher._cache`, `Cache._cache_file` or `_load_overload` has changed."""
    first = load_kernel()
    assert first(2) == 4
    [stored] = contents(first)  # Numba's own cache would also write an index
    assert stored.name.startswith("doubling.double.")
    again = load_kernel()
    assert again(2) == 4
    assert again.stats.cache_hits


@pytest.mark.slow
def test_every_cached_kernel_links_in_a_process_that_has_not_imported_the_compiler():
    """A kernel that needed a symbol which only the compiler registers would abort the process."""
    warm_kernels()
    has_compiler, linked = subprocess.check_output([sys.executable, "-c", LINK_ALL], text=True).split()
    assert int(linked) > 10
    assert has_compiler == "False"


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[: len(content) // 2], flip_a_byte])
def test_a_damaged_file_is_compiled_again_and_mended(load_kernel, damage):
    first = load_kernel()
    first(2)
    for path, content in contents(first).items():
        path.write_bytes(damage(content))
    second = load_kernel()
    assert second(2) == 4
    assert not second.stats.cache_hits
    third = load_kernel()
    assert third(2) == 4
    assert third.stats.cache_hits


def test_a_file_that_can_be_neither_read_nor_written_is_done_without(load_kernel):
    first = load_kernel()
    first(2)
    for path in contents(first):
        path.unlink()
        path.mkdir()  # permissions would not stop root
    assert load_kernel()(2) == 4


def test_a_folder_that_is_lost_before_the_write_is_done_without(load_kernel):
    double = load_kernel()
    folder = Path(double.stats.cache_path)
    folder.rmdir()
    folder.touch()
    assert double(2) == 4


def test_a_kernel_compiles_where_numba_finds_no_cache_folder(load_kernel, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "IPythonCacheLocator")  # it has no place for a file
    double = load_kernel()
    assert double(2) == 4
    assert double.stats.cache_path is None


def test_two_writers_that_race_never_swap_their_code(load_kernel):
    for_integers = load_kernel()
    for_integers(2)
    written_first = contents(for_integers)
    for path in written_first:
        path.unlink()  # the second writer looked before the first had written
    load_kernel()(0.25)
    for path, content in written_first.items():
        if path.suffix == ".nbc":  # and the first one's code landed last
            path.write_bytes(content)
    assert load_kernel()(0.25) == 0.5


@pytest.mark.slow
def test_unlike_cpus_share_no_file(load_kernel, source):
    double = load_kernel()
    double(2)
    ours = contents(double)
    command = [sys.executable, "-B", "-c", "import doubling; assert doubling.double(2) == 4"]
    subprocess.run(command, cwd=source.parent, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
    assert contents(double).items() > ours.items()


@pytest.mark.slow
def test_a_change_to_a_helper_in_another_file_replaces_the_compiled_code(tmp_path):
    kernels = tmp_path / "tallyvec" / "kernels"
    shutil.copytree(Path(jit.__file__).parent, kernels, ignore=shutil.ignore_patterns("__pycache__"))
    (kernels.parent / "__init__.py").touch()
    (kernels / "doubling.py").write_text("from .factors import factor" + SOURCE.replace("2 *", "factor() *"))
    program = "from tallyvec.kernels.doubling import double; print(double(2), double.stats.cache_path)"

    def run(factor):
        (kernels / "factors.py").write_text(f"from .jit import helper\n@helper\ndef factor():\n    return {factor}\n")
        output = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, text=True)
        result, folder = output.split(maxsplit=1)
        return int(result), len(list(Path(folder.strip()).glob("*.nbc")))

    assert run(factor=2) == (4, 1)
    assert run(factor=30) == (60, 1)
