"""Clusters that a config starts: local workers, and jobs on a real SLURM. Everything is on 127.0.0.1."""

import contextlib
import json
import logging
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import tallyvec
from disturbed_svd import SvdProject
from helpers import topic_corpus, wait_until
from slurm import ask, one_node_slurm, queued
from tallyvec.engine.cluster.launch.monitor import JobMonitor
from tallyvec.engine.progress.display import Progress

pytestmark = pytest.mark.slow

LOCAL = {"kind": "local", "cores": 1, "memory": "1GiB"}
SLURM = LOCAL | {
    "kind": "slurm",
    "walltime": "00:10:00",
    "scheduler_options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    "worker_extra_args": ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
}
HELD = SLURM | {"jobs": 2, "job_extra_directives": ["--hold"]}
SCRIPT = """
import tallyvec
print("once")
tallyvec.run("config.yaml", until="vocab")
"""


@pytest.fixture(scope="module")
def slurm():
    with one_node_slurm():
        yield


@pytest.fixture
def project(project):
    project.write("corpus/a.txt", topic_corpus(topics=3, words=8, lines=100))
    project.settings |= {"svd.dims": 4, "compute.workers": "auto"}
    return project


@pytest.fixture
def start(project):
    started = []

    def start(cluster):
        started.append(project.start("run", project.config({"compute.cluster": cluster})))
        return started[-1]

    yield start
    for driver in started:
        driver.kill()
        driver.communicate()


def cluster_folders(project):
    return list(project.folder.glob(".tallyvec-cluster-*"))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_jobs_cancelled_in_the_svd_are_replaced_and_change_no_bit(slurm, tmp_path_factory, caplog):
    svd = SvdProject(tmp_path_factory.mktemp("svd"))
    project = svd.project

    def cancel():
        [folder] = cluster_folders(project)
        assert "tls://127.0.0.1" in "".join(log.read_text() for log in folder.glob("*.err"))
        ask("scancel", *queued())
        wait_until(lambda: not ask("squeue", "--noheader"))

    caplog.set_level(logging.INFO, "tallyvec")
    vectors = svd.run(midway=cancel, changes={"compute.cluster": SLURM | {"jobs": 2}})
    assert caplog.text.count("submitted job") >= 3
    tracebacks = [record for record in caplog.records if record.exc_info]
    assert not [record for record in tracebacks if record.levelno > logging.INFO or "tallyvec" in record.name]
    assert queued() == cluster_folders(project) == []
    assert vectors == svd.on_threads()


def test_local_workers_do_not_run_a_script_without_a_main_guard_again(project):
    project.config({"compute.cluster": LOCAL})
    script = project.write("script.py", SCRIPT)
    done = subprocess.run([sys.executable, script], cwd=project.folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "once\n"), done.stderr


@pytest.mark.parametrize(("number", "code"), [(signal.SIGHUP, 130), (signal.SIGKILL, -9)])  # SIGINT is sent below
def test_waiting_jobs_are_cancelled_however_the_driver_ends(slurm, project, start, number, code):
    driver = start(HELD)
    wait_until(queued)  # the second may be on its way
    driver.send_signal(number)
    said = driver.communicate(timeout=60)[1]
    assert driver.returncode == code
    assert "Traceback" not in said
    assert queued() == cluster_folders(project) == []


def test_a_run_gives_up_on_jobs_that_never_leave_the_queue(slurm, project):
    with pytest.raises(tallyvec.TallyvecError, match=r"No worker for 1 s \(compute.wait\).*for a worker to join"):
        project.run({"compute.cluster": HELD, "compute.wait": 1})
    assert queued() == cluster_folders(project) == []


def test_a_banner_names_no_job_and_the_queue_sets_the_wall_time(slurm, project, start, monkeypatch):
    *_, other = ask("sbatch", "--hold", "--output=/dev/null", "--wrap=true")
    wrapper = f'#!/bin/sh\necho "Welcome to node {other}"\nexec {shutil.which("sbatch")} "$@"\n'
    project.write("bin/sbatch", wrapper).chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=os.pathsep)
    try:
        driver = start(HELD | {"jobs": 1, "walltime": None})
        wait_until(lambda: len(queued()) == 2)
        assert ask("squeue", "--noheader", "--format=%l") == ["UNLIMITED"] * 2
        driver.send_signal(signal.SIGINT)
        assert "Traceback" not in driver.communicate(timeout=60)[1]
        assert (driver.returncode, queued(), cluster_folders(project)) == (130, [other], [])
    finally:
        ask("scancel", other)


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"queue": "nowhere"}, "(?s)could not be submitted.*invalid partition"),
        ({"job_script_prologue": ["echo no such module >&2", "exit 3"]}, "(?s)before its worker.*no such module"),
    ],
)
def test_a_job_that_cannot_start_ends_the_run(slurm, project, change, shown):
    with pytest.raises(tallyvec.TallyvecError, match=shown):
        project.run({"compute.cluster": SLURM | change})
    assert queued() == cluster_folders(project) == []


def workers_of(pid):
    found = []
    for child in psutil.Process(pid).children():
        with contextlib.suppress(psutil.Error):
            found += [child] * ("distributed.cli.dask_worker" in child.cmdline())
    return found


def test_a_sweep_starts_one_cluster_and_a_finished_one_none(project, monkeypatch):
    said, workers = [], set()
    monkeypatch.setattr(Progress, "say", lambda _, message: said.append(message))
    check = JobMonitor.check
    monkeypatch.setattr(JobMonitor, "check", lambda *given: (check(*given), workers.update(workers_of(os.getpid()))))
    earlier = set(workers_of(os.getpid()))
    config = project.config({"compute.cluster": {"kind": "local", "jobs": 2}, "compute.memory": "2GB"})
    for _ in range(2):
        rows = tallyvec.sweep(config, {"vectors.power": [0, 1]}, progress=False)
    assert "error" not in json.dumps(rows)
    assert said.count("starting 2 local jobs") == 1
    assert len(workers - earlier) == 2
    assert all(map(has_ended, workers - earlier))


def test_even_a_frozen_local_worker_ends_with_a_killed_driver(start):
    driver = start(LOCAL)
    wait_until(lambda: workers_of(driver.pid), seconds=90)
    [worker] = workers_of(driver.pid)
    worker.suspend()
    driver.kill()
    wait_until(lambda: has_ended(worker))
