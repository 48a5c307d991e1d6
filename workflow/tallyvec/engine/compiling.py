"""A run that has to compile kernels says so, and has a second process compile those of its later stages."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator

from tallyvec.engine.budget import PROCESS_MEMORY, USABLE, Budget, LocalBudget
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.progress.display import Progress
from tallyvec.kernels.jit import on_compiling

# Its input ends when this process does, however that happens.
_PROGRAM = """
import gc, os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
gc.set_threshold(100_000)
from tallyvec.kernels.warm import warm_matrix_kernels
warm_matrix_kernels()
"""
_LEAST_LIMIT = 2 * PROCESS_MEMORY / (1 - USABLE)  # the second process then takes half of what no task plans to use


@contextlib.contextmanager
def watch_compiling(executor: Executor, progress: Progress) -> Iterator[None]:
    """Act when the first kernel is not found in the cache.

    Numba compiles one function at a time in a process, so the other cores would be idle. The second process only fills
    the cache. Nothing waits for it, and whatever it has not finished is compiled here.
    """
    first = threading.Lock()

    def begin() -> None:
        if not first.acquire(blocking=False):
            return
        progress.say("compiling for this machine, which takes a few seconds; later runs reuse the code")
        if not executor.is_cluster and _has_room(executor.budget):
            with contextlib.suppress(OSError):
                process = stack.enter_context(_start_compiler())
                stack.callback(process.kill)

    with contextlib.ExitStack() as stack, on_compiling(begin):
        yield


def _has_room(budget: Budget) -> bool:
    return isinstance(budget, LocalBudget) and budget.workers > 1 and budget.limit >= _LEAST_LIMIT


def _start_compiler() -> subprocess.Popen[bytes]:
    """Start a Python that finds the modules that this one finds. -P keeps the working directory from hiding any."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    null = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM], env=environment, stdin=subprocess.PIPE, stdout=null, stderr=null
    )
