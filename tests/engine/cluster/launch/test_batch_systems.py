"""Following and cancelling jobs, against scripts that print what each batch system does."""

import contextlib
import os
import re

import dask
import pytest

from helpers import wait_until
from tallyvec import TallyvecError
from tallyvec.config.file import load_config
from tallyvec.engine.cluster.launch import monitor
from tallyvec.engine.cluster.launch.batch import cluster_class_of
from tallyvec.engine.cluster.launch.launcher import Launcher

COMMANDS = {
    "slurm": ("sbatch", "squeue", "scancel"),
    "pbs": ("qsub", "qstat", "qdel"),
    "sge": ("qsub", "qstat", "qdel"),
    "lsf": ("bsub", "bjobs", "bkill"),
    "htcondor": ("condor_submit", "condor_q", "condor_rm"),
}
BANNER = "Welcome to node 17\n2048 hours are left\n{}\n3 jobs are ahead of you"
SGE_SUBMITTED = 'Your job 42 ("dask-worker") has been submitted'
SGE_LISTING = "job-ID prior name user state\n------\n     42 0.55500 dask-worke Eve {} 01/02/2026 10:00:00 1"
CONDOR_SUBMITTED = "Submitting job(s).\n1 job(s) submitted to cluster 42."


@pytest.fixture
def install(project, monkeypatch):
    """Writes a system's commands, and gives the config's settings for it."""
    monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=os.pathsep)

    def install(kind, submitted, listing, **options):
        for name, output in zip(COMMANDS[kind], (BANNER.format(submitted), listing, ""), strict=True):
            script = f"#!/bin/sh\necho {name} \"$@\" >> {project.folder}/calls\ncat <<'END'\n{output}\nEND\n"
            project.write(f"bin/{name}", script).chmod(0o755)
        cluster = {"kind": kind, "cores": 1, "memory": "1GB", "scheduler_options": {"host": "127.0.0.1"}}
        return {"compute.cluster": cluster | options | ({"disk": "1GB"} if kind == "htcondor" else {})}

    return install


def calls(project):
    return (project.folder / "calls").read_text().splitlines()


@contextlib.contextmanager
def launched(project, settings):
    """Gives a function that checks the jobs once, and tells whether a command has been called."""
    config = load_config(project.config(settings))
    launcher = Launcher(config)
    project.write("calls", "")
    with contextlib.closing(launcher):
        _, jobs = launcher.start(print)

        def has_called(command):
            jobs.check(print)
            return any(call.startswith(command) for call in calls(project))

        yield has_called
    assert not list(project.folder.glob(".tallyvec-cluster-*"))


def submit_list_and_cancel(project, settings):
    with launched(project, settings) as has_called:
        wait_until(lambda: has_called(COMMANDS[settings["compute.cluster"]["kind"]][1]))


def append(project, command, line):
    with (project.folder / "bin" / command).open("a") as script:
        print(line, file=script)


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(monitor, "QUICKEST_POLL", 0.05)


def test_dask_jobqueue_takes_a_banners_number_for_the_id_unless_given_a_regexp():
    assert re.search(cluster_class_of("slurm").job_cls.job_id_regexp, BANNER.format(42))["job_id"] == "17"


@pytest.mark.parametrize(
    ("kind", "submitted", "listing", "cancel"),
    [
        ("slurm", "42", "42 JobHeldUser", "scancel 42"),
        ("slurm", "42;east", "CLUSTER: east\n42 Priority", "scancel --clusters=east 42"),
        ("slurm", "Submitted batch job 42 on cluster east", "42 None", "scancel --clusters=east 42"),
        ("pbs", "42.pbs-01.site", "Job id Name\n-----\n42.pbs-01 dask-worker eve 0 Q long", "qdel 42.pbs-01.site"),
        ("sge", SGE_SUBMITTED, SGE_LISTING.format("hqw"), "qdel 42"),
        ("sge", "42", SGE_LISTING.format("r"), "qdel 42"),
        ("lsf", "Job <42> is submitted to default queue <normal>.", "JOBID USER STAT\n42 eve PEND", "bkill 42"),
        ("htcondor", CONDOR_SUBMITTED, "42 1 undefined undefined", "condor_rm 42"),
        ("htcondor", CONDOR_SUBMITTED, "42 5 16 Spooling input data files", "condor_rm 42"),
    ],
)
def test_the_job_that_was_submitted_is_followed_and_cancelled(project, install, kind, submitted, listing, cancel):
    submit_list_and_cancel(project, install(kind, submitted, listing))
    _, listed, cancelled = calls(project)
    assert cancelled == cancel
    assert ("--clusters=east" in listed) == ("east" in submitted)


def test_pbs_lists_the_server_of_its_queue(project, install):
    submit_list_and_cancel(project, install("pbs", "42.east", "", queue="long@east"))
    assert calls(project)[1:] == ["qstat @east", "qdel 42.east"]


@pytest.mark.parametrize(
    ("kind", "submitted", "listing"),
    [("slurm", "42", "42 launch failed requeued held"), ("htcondor", CONDOR_SUBMITTED, "42 5 14 Cannot access /home")],
)
def test_a_job_that_the_system_holds_after_an_error_is_noticed(project, install, kind, submitted, listing):
    with pytest.raises(TallyvecError, match=f"(?s)Job 42.* is in an error state.*{listing}"):
        submit_list_and_cancel(project, install(kind, submitted, listing))


@pytest.mark.parametrize(
    ("kind", "submitted", "cancel"),
    [("slurm", "42;east", "scancel --clusters=east 42"), ("htcondor", CONDOR_SUBMITTED, "condor_rm 42.0")],
)
def test_a_job_that_has_left_the_queue_is_replaced_and_then_forgotten(project, install, kind, submitted, cancel):
    submit, _, _ = COMMANDS[kind]
    with launched(project, install(kind, submitted, "")) as has_called:
        wait_until(lambda: has_called(COMMANDS[kind][1]))
        script = project.folder / "bin" / submit
        logging, _, printing = script.read_text().partition("cat <<")  # the folder's path may hold a 42 too
        script.write_text(f"{logging.replace(f'echo {submit}', 'echo again')}cat <<{printing.replace('42', '43')}")
        wait_until(lambda: has_called("again"))
    first, last = [call for call in calls(project) if call.startswith(cancel.split()[0])]
    assert (first, last) == (cancel, cancel.replace("42", "43").removesuffix(".0"))


@pytest.mark.parametrize("kind", ["pbs", "lsf"])
def test_a_rejected_job_is_reported_and_its_banner_cancels_nothing(project, install, kind):
    settings = install(kind, "7", "")
    append(project, COMMANDS[kind][0], "echo no such queue >&2; exit 1")
    with pytest.raises(TallyvecError, match="could not be submitted:\nno such queue"):
        submit_list_and_cancel(project, settings)
    assert len(calls(project)) == 1


def test_a_job_that_is_being_submitted_when_the_driver_is_killed_is_cancelled(project, install):
    project.write("corpus/a.txt", "a b")
    project.write("calls", "")
    config = project.config(install("slurm", "42", ""))
    append(project, "sbatch", f"until [ -e {project.folder}/killed ]; do sleep 0.05; done; sleep 0.3")
    driver = project.start("run", config)
    try:
        wait_until(lambda: calls(project), seconds=90)
    finally:
        driver.kill()
        project.write("killed", "")
        driver.communicate(timeout=60)
    assert calls(project)[1:] == ["scancel 42"]
    assert not list(project.folder.glob(".tallyvec-cluster-*"))


@pytest.mark.parametrize(("listing", "warned"), [("42 Priority", True), ("", False)])
def test_a_job_that_cannot_be_cancelled_is_named(project, install, capfd, listing, warned):
    settings = install("slurm", "42", listing)
    append(project, "scancel", "exit 1")
    submit_list_and_cancel(project, settings)
    assert ("could not be cancelled. Run: scancel 42" in capfd.readouterr().err) == warned


@pytest.mark.parametrize(("configured", "seconds"), [({}, 60), ({"distributed.scheduler.worker-ttl": "7s"}, 7)])
def test_a_frozen_worker_gets_a_minute_unless_dask_is_configured_otherwise(project, install, configured, seconds):
    config = load_config(project.config(install("slurm", "42", "")))
    launcher = Launcher(config)
    with dask.config.set(configured), contextlib.closing(launcher):
        client, _ = launcher.start(print)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.worker_ttl) == seconds
    assert dask.config.get("distributed.scheduler.worker-ttl") == "5 minutes"


@pytest.mark.slow
def test_a_job_in_sges_error_state_ends_the_run_with_the_reason(project, install):
    project.write("corpus/a.txt", "a b")
    settings = install("sge", SGE_SUBMITTED, SGE_LISTING.format("Eqw") + "\nerror reason    1: can't chdir to /home")
    with pytest.raises(TallyvecError, match=r"Job 42 is in an error state.*\nerror reason.*can't chdir to /home"):
        project.run(settings | {"compute.wait": 30})
    assert calls(project)[-2:] == ["qstat -j 42", "qdel 42"]
