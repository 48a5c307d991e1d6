"""A run says when it compiles, and starts a second process to compile too where there is room for one."""

import runpy

import psutil
import pytest

from tallyvec.engine import compiling
from tallyvec.engine.budget import LocalBudget
from tallyvec.engine.compiling import watch_compiling
from tallyvec.engine.local import Threads
from tallyvec.engine.progress.display import LineProgress

SOURCE = """
from tallyvec.kernels.jit import helper, kernel, uint64

@helper
def two():
    return uint64(2)

@kernel
def double(number):
    return two() * number
"""
GB = 10**9


def compilers():
    return [child for child in psutil.Process().children() if "warm_matrix_kernels" in " ".join(command_of(child))]


def command_of(process):
    return [] if process.status() == psutil.STATUS_ZOMBIE else process.cmdline()


@pytest.fixture
def load_kernel(project):
    source = project.write("doubling.py", SOURCE)
    return lambda: runpy.run_path(str(source), run_name=__name__)["double"]


@pytest.mark.parametrize(("memory", "workers", "started"), [(8 * GB, 2, 1), (8 * GB, 1, 0), (GB, 2, 0)])
def test_compiling_is_shown_once_and_shared_where_there_is_room(
    load_kernel, capsys, monkeypatch, memory, workers, started
):
    # With its kernels in the cache, the second process could end before it is looked for.
    monkeypatch.setattr(compiling, "_PROGRAM", f"import time; time.sleep(600)\n{compiling._PROGRAM}")
    double = load_kernel()
    with watch_compiling(Threads(LocalBudget(memory, workers)), LineProgress()):
        assert not compilers()
        assert (double(2), double(0.25)) == (4, 0.5)
        running = compilers()
    assert len(running) == started
    assert not any(process.is_running() for process in running)
    assert capsys.readouterr().err.count("compiling") == 1


def test_loading_from_the_cache_is_not_shown(load_kernel, capsys):
    load_kernel()(2)
    with watch_compiling(Threads(LocalBudget(8 * GB, 2)), LineProgress()):
        assert load_kernel()(2) == 4
        assert not compilers()
    assert not capsys.readouterr().err


def test_a_helper_is_compiled_once_for_all_constants_and_refuses_python(project):
    source = SOURCE.replace("two():", "two(unused):").replace("two() *", "two(0) * two(1) *")
    defined = runpy.run_path(str(project.write("doubling.py", source)), run_name=__name__)
    assert defined["double"](1) == 4
    assert len(defined["two"].signatures) == 1
    with pytest.raises(TypeError, match="only a kernel"):
        defined["two"](0)
