"""Clusters that a config starts: local workers, and jobs on a real SLURM. Everything is on 127.0.0.1."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

import tallyvec
from dask_processes import TWO_WAY_CORPUS
from helpers import results, topic_corpus, wait_until
from slurm import ask, one_node_slurm, queued
from tallyvec.engine.launch.keeper import Keeper

pytestmark = pytest.mark.slow

LOCAL = {"kind": "local", "cores": 1, "memory": "1GiB"}
SLURM = LOCAL | {
    "kind": "slurm",
    "walltime": "00:10:00",
    "scheduler_options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    "worker_extra_args": ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
}
HELD = SLURM | {"jobs": 2, "job_extra_directives": ["--hold"]}


@pytest.fixture(scope="module")
def slurm():
    with one_node_slurm():
        yield


@pytest.fixture
def project(project):
    project.write("corpus/a.txt", topic_corpus(topics=20, words=30, lines=3000))
    project.settings |= {"svd.dims": 30, "compute.workers": "auto"}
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


def test_a_job_cancelled_in_the_svd_is_replaced_and_changes_no_bit(slurm, project, start):
    project.write("corpus/a.txt", topic_corpus(**TWO_WAY_CORPUS))
    project.settings |= {"svd.dims": 12, "svd.tolerance": 1e-4}
    driver = start(SLURM | {"jobs": 2})
    wait_until(lambda: project.stored("svd/*/progress.json") or driver.poll() is not None)
    driver.send_signal(signal.SIGSTOP)  # so that the SVD cannot end first
    assert not project.stored("svd/*/result.json")
    jobs = queued()
    [folder] = cluster_folders(project)
    assert "tls://127.0.0.1" in (folder / "job.sh").read_text()
    ask("scancel", *jobs)
    wait_until(lambda: not ask("squeue", "--noheader"))
    driver.send_signal(signal.SIGCONT)
    said = driver.communicate(timeout=120)[1]
    assert driver.returncode == 0, said
    assert "has ended: submitting another" in said
    assert "through the output folder" not in said
    assert "Traceback" not in said
    assert queued() == cluster_folders(project) == []

    # The same workers on this machine, from a script with no __main__ guard.
    config = project.config({"compute.cluster": LOCAL | {"jobs": 2}, "output": "undisturbed"})
    script = project.write("script.py", f"import tallyvec\nprint('once')\ntallyvec.run({str(config)!r})")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "once\n"), done.stderr
    assert results(project.open()) == results(tallyvec.open(project.folder / "undisturbed"))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -9)])
def test_waiting_jobs_are_cancelled_however_the_driver_ends(slurm, project, start, number, code):
    driver = start(HELD)
    wait_until(queued)  # the second may be on its way
    driver.send_signal(number)
    said = driver.communicate(timeout=60)[1]
    assert driver.returncode == code
    assert "Traceback" not in said
    assert queued() == cluster_folders(project) == []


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


def test_a_sweep_starts_one_cluster_and_a_finished_one_none(project, monkeypatch):
    started = []
    submit = Keeper.submit

    def watched(keeper, *arguments):
        job = submit(keeper, *arguments)
        started[:] = psutil.Process(keeper._process.pid).children()
        return job

    monkeypatch.setattr(Keeper, "submit", watched)
    said = []
    monkeypatch.setattr("tallyvec.engine.progress.Progress.say", lambda _, message: said.append(message))
    config = project.config({"compute.cluster": {"kind": "local", "jobs": 2}, "compute.memory": "2GB", "svd.dims": 4})
    for _ in range(2):
        rows = tallyvec.sweep(config, {"vectors.power": [0, 1]}, progress=False)
    assert "error" not in json.dumps(rows)
    assert said.count("starting 2 local jobs") == 1
    assert len(started) == 2
    assert all(map(has_ended, started))
