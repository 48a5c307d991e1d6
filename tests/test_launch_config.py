"""`compute.cluster` without a cluster: its settings, its job scripts, and when it replaces a job."""

import os
import re
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import dask
import pytest

from helpers import constants, topic_corpus
from tallyvec.api.planning import plan
from tallyvec.config_file import load_config
from tallyvec.engine.budget import PROCESS_MEMORY
from tallyvec.engine.launch.batch import BatchSite
from tallyvec.engine.launch.fleet import Fleet, Roll
from tallyvec.engine.launch.keeper import Keeper, RefusedError
from tallyvec.engine.launch.shape import Shape, shape_of
from tallyvec.errors import ConfigError, TallyvecError, TallyvecWarning
from tallyvec.sizes import GB

JOB = "cores: 8, memory: 32GB"
COMMANDS = "sbatch scancel squeue qsub qdel qstat bsub bkill bjobs condor_submit condor_rm condor_q"


@pytest.fixture
def load(project):
    def load(cluster, *overrides):
        text = f"corpus: {{paths: corpus}}\noutput: out\ncompute:\n  cluster: {cluster}\n"
        return load_config(project.write("config.yaml", text), overrides)

    return load


@pytest.fixture
def site(project, load, monkeypatch):
    """A batch system whose commands do nothing. No scheduler is started."""
    for name in COMMANDS.split():
        project.write(f"bin/{name}", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder / "bin"))

    def site(cluster):
        config = load(cluster)
        return BatchSite(config, config.compute.cluster, shape_of(config.compute.cluster, config.compute, False, 0))

    return site


@pytest.mark.parametrize(
    ("kind", "options", "lines"),
    [
        ("slurm", "walltime: 4:00:00, job_cpu: 9, account: 007", ["-t 4:00:00", "--cpus-per-task=9", "-A 007"]),
        ("pbs", "walltime: 4:00:00, queue: long", ["walltime=4:00:00", "ncpus=8:mem=30GB", "#PBS -q long"]),
        ("sge", "resource_spec: arch=lx-amd64, nanny: false", ["#$ -l arch=lx-amd64", "--no-nanny"]),
        ("lsf", "walltime: 4:00, job_script_prologue: module load a", ["#BSUB -W 4:00", "\nmodule load a\n"]),
        ("htcondor", "disk: 1GB, job_extra_directives: {+MaxRuntime: 60}", ["Cores = 8", "+MaxRuntime = 60"]),
    ],
)
def test_job_scripts_pass_options_through_and_use_tls(site, kind, options, lines):
    batch = site(f"{{kind: {kind}, {JOB}, {options}}}")
    folder = Path(batch.make_folder())
    command, stdin = batch.submission(str(folder), "tls://127.0.0.1:1", "job1")
    script = Path(stdin or command[-1]).read_text()
    ours = ["--nthreads 8", "--protocol tls", f"--tls-key {folder}/key.pem", "--dashboard-address 127.0.0.1:0"]
    assert [line for line in (*lines, *ours) if line not in script] == []
    assert " -P -m distributed" in script
    assert "PRIVATE KEY" not in script
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *folder.iterdir()))
    assert batch.security.require_encryption
    assert batch.scheduler_options["protocol"] == "tls"
    assert batch.scheduler_options["dashboard_address"] == "127.0.0.1:0"


def script_of(batch):
    command, stdin = batch.submission(batch.make_folder(), "tls://127.0.0.1:1", "job1")
    return Path(stdin or command[-1]).read_text()


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "lsf"])
def test_the_wall_time_is_the_queues_unless_the_user_or_the_site_sets_one(site, kind, monkeypatch):
    cluster = f"{{kind: {kind}, {JOB}}}"
    assert not re.search(r"SBATCH -t|walltime=|h_rt=|BSUB -W", script_of(site(cluster)))
    with dask.config.set({f"jobqueue.{kind}.walltime": "12:34"}):
        assert "12:34" in script_of(site(cluster))
    same_as_dasks = dask.config.get(f"jobqueue.{kind}.walltime")
    monkeypatch.setenv(f"DASK_JOBQUEUE__{kind.upper()}__WALLTIME", same_as_dasks)
    assert same_as_dasks in script_of(site(cluster))


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ("cores: 8", ["-pe smp 8", "-l mem_free=4096M"]),
        ("cores: 1", ["-l mem_free=32768M"]),
        ("cores: 8, job_extra_directives: -pe threads 8", ["-pe threads 8", "-l mem_free=4096M"]),
        ("cores: 8, job_extra_directives: [-pe omp 8, -l h_vmem=4G]", ["-pe omp 8", "-l h_vmem=4G"]),
        ("cores: 8, resource_spec: 'num_proc=8,m_mem_free=32G'", ["-l num_proc=8,m_mem_free=32G"]),
    ],
)
def test_sge_is_asked_for_cores_and_memory_once(site, options, requests):
    script = script_of(site(f"{{kind: sge, memory: 32GiB, {options}}}"))
    assert re.findall(r"#\$ (-(?:pe|l) .*)", script) == requests


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("slurm", "is a section with a kind"),
        ("{jobs: 2}", "is a section with a kind"),
        ("{kind: slurn}", "compute.cluster.kind: must be 'slurm'"),
        ("{kind: slurm}", "needs the cores and memory"),
        ("{kind: local, jobs: 0}", "compute.cluster.jobs: must be greater"),
        ("{kind: local, interface: eth0}", "Remove interface"),
        ("{kind: local}\n  scheduler: threads", "compute.scheduler names another"),
        (f"{{kind: slurm, {JOB}, processes: 3}}", "evenly"),
        (f"{{kind: slurm, {JOB}, acount: hunter2}}", "Did you mean compute.cluster.account"),
        (f"{{kind: slurm, {JOB}, n_workers: 2}}", "Did you mean compute.cluster.jobs"),
        (f"{{kind: slurm, {JOB}, scheduler_options: {{hots: a}}}}", "scheduler_options.host"),
        (f"{{kind: slurm, {JOB}, job_cpu: hunter2}}", "whole number"),
        (f"{{kind: slurm, {JOB}, security: false}}", "without TLS"),
        (f"{{kind: slurm, {JOB}, log_directory: [a]}}", "log_directory: must be one path"),
        (f"{{kind: sge, {JOB}, resource_spec: h_vmem=32G}}", "not for the 8 cores.*-pe smp 8"),
        (f"{{kind: htcondor, {JOB}, disk: 1GB, submit_command_extra: [-name, other]}}", "another schedd"),
        ("{kind: local}\n  wait: 5m", "compute.wait: must be a number of seconds"),
        (f"{{kind: htcondor, {JOB}}}", "how much disk"),
        (f"{{kind: htcondor, {JOB}, walltime: 1:00}}", "htcondor has none"),
    ],
)
def test_mistakes(site, cluster, message):
    with pytest.raises(ConfigError, match=message) as error:
        site(cluster)
    assert "hunter2" not in str(error.value)


def test_a_walltime_that_became_a_number_is_refused():
    cluster = {"kind": "slurm", "cores": 1, "memory": "1GB", "walltime": 14400}
    with pytest.raises(ConfigError, match="walltime: must be text in quotes"):
        load_config({"corpus": {"paths": "a"}, "output": "b", "compute": {"cluster": cluster}})


@pytest.mark.parametrize("address", [":8787", "127.0.0.1:8787,:8788"])
def test_an_open_dashboard_is_warned_of(site, address):
    with pytest.warns(TallyvecWarning, match="without a password"):
        site(f"{{kind: slurm, {JOB}, scheduler_options: {{dashboard_address: '{address}'}}}}")


def test_what_is_missing_is_named(site, project, monkeypatch):
    (project.folder / "bin/sbatch").unlink()
    with pytest.raises(ConfigError, match="needs sbatch, which is not on the PATH"):
        site(f"{{kind: slurm, {JOB}}}")
    monkeypatch.setitem(sys.modules, "dask_jobqueue.slurm", None)
    with pytest.raises(ConfigError, match=r"pip install '.\[jobqueue\]'"):
        site(f"{{kind: slurm, {JOB}}}")


def test_set_replaces_or_removes_the_cluster(load):
    slurm = f"{{kind: slurm, {JOB}, queue: long}}"
    assert load(slurm, "compute.cluster=null").compute.cluster is None
    assert load(slurm, "compute.cluster={kind: local}").compute.cluster.options == {}
    assert load(slurm, "compute.cluster.jobs=3").compute.cluster.options == {"queue": "long"}


@pytest.mark.parametrize(
    ("cluster", "holds_gil", "shape"),
    [
        (f"{{kind: slurm, {JOB}}}", False, Shape(1, 1, 8, 32 * GB)),
        (f"{{kind: slurm, {JOB}}}", True, Shape(1, 8, 1, 4 * GB)),
        (f"{{kind: slurm, {JOB}, processes: 2}}", True, Shape(1, 2, 4, 16 * GB)),
        ("{kind: slurm, cores: 8, memory: 10GB}", True, Shape(1, 4, 2, 2.5 * GB)),
        ("{kind: local, jobs: 2}", True, Shape(2, 1, 3, (4 * GB - PROCESS_MEMORY) // 2)),
    ],
)
def test_shape(load, cluster, holds_gil, shape):
    compute = load(cluster, "compute.memory=4GB", "compute.workers=6").compute
    assert shape_of(compute.cluster, compute, holds_gil, reserved=0) == shape


def test_a_plan_and_a_finished_run_start_nothing_and_store_no_option(project, load, monkeypatch):
    monkeypatch.setattr("tallyvec.engine.launch.launcher.Launcher.start", None)
    project.write("corpus/a.txt", topic_corpus())
    config = load(f"{{kind: pbs, jobs: 3, {JOB}, job_script_prologue: export KEY=hunter2}}")
    assert plan(config, None)["runs_on"].startswith("24 workers on a pbs cluster, within 32 GB")
    assert "hunter2" not in repr(config)

    project.count()
    model = project.count({"compute.cluster": config.compute.cluster.model_dump()})
    assert project.computed == {}
    assert model.config["compute"]["cluster"]["jobs"] == 3
    assert not any(b"hunter2" in path.read_bytes() for path in project.stored())


def test_a_job_that_is_being_submitted_at_the_end_is_cancelled(project):
    cancelled = project.folder / "cancelled"
    folder = project.write("cluster/key.pem", "").parent
    cancel = ["sh", "-c", f'echo "$@" > {cancelled}', "cancel"]
    keeper = Keeper(str(folder), {"listing": ["true"], "cancel": cancel, "id_pattern": r"(\d+)"})
    os.write(keeper._process.stdin.fileno(), b'["submit", ["sh", "-c", "sleep 0.2; echo 7"], null]\n')
    keeper.close()
    assert cancelled.read_text() == "7\n"
    assert not folder.exists()


@pytest.mark.parametrize(("listing", "warned"), [("echo 7", True), ("false", True), ("true", False)])
def test_a_job_that_cannot_be_cancelled_is_named(tmp_path, capfd, listing, warned):
    keeper = Keeper(str(tmp_path), {"listing": listing.split(), "cancel": ["false"], "id_pattern": r"(\d+)"})
    keeper.submit(["echo", "7"], None)
    keeper.close()
    assert ("could not be cancelled. Run: false 7" in capfd.readouterr().err) == warned


@pytest.mark.parametrize(
    ("cluster", "key"),
    [
        ("{kind: local, jobs: 2}", "compute.memory"),
        ("{kind: local, jobs: 2}", "compute.cluster.memory"),
        (f"{{kind: slurm, {JOB}, processes: 2}}", "compute.memory"),
        (f"{{kind: slurm, {JOB}, processes: 2}}", "compute.cluster.memory"),
    ],
)
def test_too_little_memory_is_refused_with_the_key_and_a_size_that_does(project, load, cluster, key):
    project.write("corpus/a.txt", topic_corpus())
    with pytest.raises(ConfigError, match=f"^{key} is too small") as error:
        plan(load(cluster, f"{key}=250MB"), None)
    least = re.search(r"would do is (\w+)", str(error.value))[1]
    assert plan(load(cluster, f"{key}={least}"), None)["stages"]


def test_a_plan_finds_a_misspelt_option(project, load):
    project.write("corpus/a.txt", topic_corpus())
    with pytest.raises(ConfigError, match=r"Did you mean compute\.cluster\.queue"):
        plan(load(f"{{kind: slurm, {JOB}, qeue: long}}"), None)


class Queue:
    """A batch system in memory, with a fleet of one job."""

    def __init__(self, logs):
        self.jobs, self.submitted, self.is_down = [], 0, False
        self.roll = Roll()
        self.fleet = Fleet(1, self, self.roll, lambda name: ([name], None), logs, str)

    def submit(self, command, stdin):
        if self.is_down:
            raise RefusedError("no controller")
        self.submitted += 1
        self.jobs.append(str(self.submitted))
        return self.jobs[-1]

    def listed(self):
        if self.is_down:
            raise RefusedError("no controller")
        return dict.fromkeys(self.jobs)

    def cancel(self, jobs):
        self.jobs = [job for job in self.jobs if job not in jobs]

    def tend(self, times=2):
        for _ in range(times):
            self.fleet.tend(print)

    def work_and_leave(self):
        scheduler = SimpleNamespace(workers={"a": SimpleNamespace(name=f"job{self.submitted}-0")})
        self.roll.add_worker(scheduler, "a")
        self.roll.remove_worker(scheduler, "a")


@pytest.fixture
def queue(tmp_path):
    with constants({"engine.launch.fleet.QUICKEST_LOOK": 0, "engine.launch.fleet.RETRY_SECONDS": 0}):
        queue = Queue(tmp_path)
        queue.tend()
        yield queue


def test_a_waiting_job_and_a_silent_queue_are_no_failure(queue):
    queue.tend(20)
    queue.is_down = True
    queue.tend(20)
    assert queue.submitted == 1


def test_jobs_that_worked_are_replaced_without_end(queue):
    for _ in range(10):
        queue.work_and_leave()
        queue.jobs.clear()
        queue.tend()
    assert queue.jobs == ["11"]


def test_a_job_that_outlives_its_worker_is_cancelled(queue):
    queue.work_and_leave()
    with constants({"engine.launch.fleet.LOST_SECONDS": -1}):
        queue.tend()
    assert queue.jobs == ["2"]


def test_jobs_that_vanish_are_not_submitted_for_ever(queue):
    with pytest.raises(TallyvecError, match="left no log"):
        for _ in range(10):
            queue.jobs.clear()
            queue.tend()
    assert queue.submitted == 3


@pytest.mark.parametrize("name", ["dask-worker-1.err", "1.server.ER", "dask-worker.o1", "worker-1.0.err"])
def test_each_system_s_log_is_found(queue, tmp_path, name):
    (tmp_path / name).write_text("no python here")
    (tmp_path / name.replace("1", "11")).write_text("another job")
    queue.jobs.clear()
    with pytest.raises(TallyvecError, match="Its log ends:\n  no python here\nCheck"):
        queue.tend()
