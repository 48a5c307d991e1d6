"""The settings of a process hold while it computes, and are put back afterwards."""

import os
import platform
import subprocess
import sys
from unittest import mock

import pytest
import scipy.linalg  # noqa: F401 - loads its BLAS before the tests count the threads
from threadpoolctl import threadpool_info, threadpool_limits

from tallyvec.engine.jobs.session import SessionSettings, close_session, open_session
from tallyvec.stages.vocab.stage import Vocab
from tallyvec.store.folder import Store

PAGE_FAULTS = """
import resource
from tallyvec.engine.jobs.tuning import tuned

def faults():
    bytearray(2 << 20)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        bytearray(2 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with tuned():
    print(faults())
print(faults())
"""


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_runs_leave_blas_as_it_was(tmp_path):
    first, second = (SessionSettings(Store(str(tmp_path / name)), name, 1, 0) for name in "ab")
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        open_session(first)
        open_session(second)
        close_session(first.store.url)
        assert blas_threads() == {1}
        close_session(second.store.url)
        assert blas_threads() == before


def test_the_driver_has_one_blas_thread_before_any_task_runs_in_it(project):
    project.write("corpus/a.txt", "a b")
    seen = []
    execute = Vocab.execute

    def watched(*arguments):
        seen.append(blas_threads())
        return execute(*arguments)

    with threadpool_limits(2, "blas"), mock.patch.object(Vocab, "execute", watched):
        project.run(until="vocab")
    assert seen == [{1}]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is a setting of glibc")
def test_a_dask_worker_reuses_freed_memory_only_while_it_computes():
    as_dask_sets_it = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    during, after = map(int, subprocess.check_output([sys.executable, "-c", PAGE_FAULTS], env=as_dask_sets_it).split())
    assert during < 100 <= after
