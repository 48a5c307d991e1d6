"""Following and cancelling jobs, against scripts that print what each batch system does."""

import os

import pytest

from tallyvec import TallyvecError
from tallyvec.config_file import load_config
from tallyvec.engine.launch.batch import BatchSite
from tallyvec.engine.launch.keeper import Keeper
from tallyvec.engine.launch.shape import shape_of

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


def submit_list_and_cancel(project, settings):
    config = load_config(project.config(settings))
    site = BatchSite(config, config.compute.cluster, shape_of(config.compute.cluster, config.compute, False, 0))
    folder = site.make_folder()
    keeper = Keeper(folder, site.commands)
    try:
        keeper.submit(*site.submission(folder, "tls://127.0.0.1:1", "job1"))
        return list(keeper.listed().values())
    finally:
        keeper.close()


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
    assert submit_list_and_cancel(project, install(kind, submitted, listing)) == [None]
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
    assert submit_list_and_cancel(project, install(kind, submitted, listing)) == [listing]


@pytest.mark.slow
def test_a_job_in_sges_error_state_ends_the_run_with_the_reason(project, install):
    project.write("corpus/a.txt", "a b")
    settings = install("sge", SGE_SUBMITTED, SGE_LISTING.format("Eqw") + "\nerror reason    1: can't chdir to /home")
    with pytest.raises(TallyvecError, match=r"Job 42 is in an error state.*\nerror reason.*can't chdir to /home"):
        project.run(settings | {"compute.wait": 30})
    assert calls(project)[-2:] == ["qstat -j 42", "qdel 42"]
