"""`compute.cluster` without a cluster: its settings and its job scripts."""

import re
import stat
import subprocess
import sys
from pathlib import Path

import dask
import pytest

from helpers import topic_corpus
from tallyvec.api.planning import plan
from tallyvec.config.file import load_config
from tallyvec.engine.budget import PROCESS_MEMORY
from tallyvec.engine.cluster.launch.batch import BatchSpec
from tallyvec.engine.cluster.launch.launcher import Launcher
from tallyvec.engine.cluster.launch.shape import ClusterShape, shape_of
from tallyvec.engine.cluster.launch.watchdog import Watchdog
from tallyvec.errors import ConfigError, TallyvecWarning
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
def spec(project, load, monkeypatch):
    """A batch system whose commands do nothing."""
    for name in COMMANDS.split():
        project.write(f"bin/{name}", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder / "bin"))

    def spec(cluster):
        config = load(cluster)
        return BatchSpec(config, config.compute.cluster, shape_of(config.compute.cluster, config.compute, False, 0))

    return spec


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
def test_job_scripts_pass_options_through_and_use_tls(spec, kind, options, lines):
    script = script_of(spec(f"{{kind: {kind}, {JOB}, {options}}}"))
    ours = ["tls://127.0.0.1:", "--nthreads 8", "--protocol tls", "/key.pem", "--dashboard-address 127.0.0.1:0"]
    assert [line for line in (*lines, *ours) if line not in script] == []
    assert " -P -m distributed" in script
    assert "PRIVATE KEY" not in script


def script_of(spec):
    folder = Path(spec.make_folder())
    watchdog = Watchdog(str(folder), spec.queue)
    try:
        with spec.make_cluster(watchdog, spec.scheduler_options | {"host": "127.0.0.1"}) as cluster:
            assert cluster.security.require_encryption
            assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *folder.iterdir()))
            return cluster.job_script()
    finally:
        watchdog.close()


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "lsf"])
def test_the_wall_time_is_the_queues_unless_the_user_or_dasks_config_sets_one(spec, kind, monkeypatch):
    cluster = f"{{kind: {kind}, {JOB}}}"
    assert not re.search(r"SBATCH -t|walltime=|h_rt=|BSUB -W", script_of(spec(cluster)))
    with dask.config.set({f"jobqueue.{kind}.walltime": "12:34"}):
        assert "12:34" in script_of(spec(cluster))
    same_as_dasks = dask.config.get(f"jobqueue.{kind}.walltime")
    monkeypatch.setenv(f"DASK_JOBQUEUE__{kind.upper()}__WALLTIME", same_as_dasks)
    assert same_as_dasks in script_of(spec(cluster))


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
def test_sge_is_asked_for_cores_and_memory_once(spec, options, requests):
    script = script_of(spec(f"{{kind: sge, memory: 32GiB, {options}}}"))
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
        (f"{{kind: slurm, {JOB}, shared_temp_directory: a b}}", "a path without spaces"),
        (f"{{kind: sge, {JOB}, resource_spec: h_vmem=32G}}", "not for the 8 cores.*-pe smp 8"),
        (f"{{kind: htcondor, {JOB}, disk: 1GB, submit_command_extra: [-name, other]}}", "another schedd"),
        ("{kind: local}\n  wait: 5m", "compute.wait: must be a number of seconds"),
        (f"{{kind: htcondor, {JOB}}}", "how much disk"),
        (f"{{kind: htcondor, {JOB}, walltime: 1:00}}", "htcondor has none"),
    ],
)
def test_mistakes(spec, cluster, message):
    with pytest.raises(ConfigError, match=message) as error:
        spec(cluster)
    assert "hunter2" not in str(error.value)


def test_a_walltime_that_became_a_number_is_refused():
    cluster = {"kind": "slurm", "cores": 1, "memory": "1GB", "walltime": 14400}
    with pytest.raises(ConfigError, match="walltime: must be text in quotes"):
        load_config({"corpus": {"paths": "a"}, "output": "b", "compute": {"cluster": cluster}})


@pytest.mark.parametrize("address", [":8787", "127.0.0.1:8787,:8788"])
def test_an_open_dashboard_is_warned_of(spec, address):
    with pytest.warns(TallyvecWarning, match="without a password"):
        spec(f"{{kind: slurm, {JOB}, scheduler_options: {{dashboard_address: '{address}'}}}}")


def test_what_is_missing_is_named(spec, project, monkeypatch):
    (project.folder / "bin/sbatch").unlink()
    with pytest.raises(ConfigError, match="needs sbatch, which is not on the PATH"):
        spec(f"{{kind: slurm, {JOB}}}")
    monkeypatch.setitem(sys.modules, "dask_jobqueue", None)
    with pytest.raises(ConfigError, match=r"pip install '.\[jobqueue\]'"):
        spec(f"{{kind: slurm, {JOB}}}")


def test_set_replaces_or_removes_the_cluster(load):
    slurm = f"{{kind: slurm, {JOB}, queue: long}}"
    assert load(slurm, "compute.cluster=null").compute.cluster is None
    assert load(slurm, "compute.cluster={kind: local}").compute.cluster.options == {}
    assert load(slurm, "compute.cluster.jobs=3").compute.cluster.options == {"queue": "long"}


@pytest.mark.parametrize(
    ("cluster", "holds_gil", "shape"),
    [
        (f"{{kind: slurm, {JOB}}}", False, ClusterShape(1, 1, 8, 32 * GB)),
        (f"{{kind: slurm, {JOB}}}", True, ClusterShape(1, 8, 1, 4 * GB)),
        (f"{{kind: slurm, {JOB}, processes: 2}}", True, ClusterShape(1, 2, 4, 16 * GB)),
        ("{kind: slurm, cores: 8, memory: 10GB}", True, ClusterShape(1, 4, 2, 2.5 * GB)),
        ("{kind: local, jobs: 2}", True, ClusterShape(2, 1, 3, (4 * GB - PROCESS_MEMORY) // 2)),
    ],
)
def test_shape(load, cluster, holds_gil, shape):
    compute = load(cluster, "compute.memory=4GB", "compute.workers=6").compute
    assert shape_of(compute.cluster, compute, holds_gil, reserved=0) == shape


def test_a_plan_and_a_finished_run_start_nothing_and_store_no_option(project, load, monkeypatch):
    monkeypatch.setattr(Launcher, "start", None)
    project.write("corpus/a.txt", topic_corpus())
    config = load(f"{{kind: pbs, jobs: 3, {JOB}, job_script_prologue: export KEY=hunter2}}")
    assert re.search(r"\b24 \w+ on a pbs cluster, within 32 GB", plan(config, None)["runs_on"])
    assert "hunter2" not in repr(config)

    project.count()
    model = project.count({"compute.cluster": config.compute.cluster.model_dump()})
    assert project.computed == {}
    assert model.config["compute"]["cluster"]["jobs"] == 3
    assert not any(b"hunter2" in path.read_bytes() for path in project.stored())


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


IMPORTS = """
import importlib, signal
from concurrent.futures import ThreadPoolExecutor
from tallyvec.engine.cluster.launch.batch import cluster_class_of

signal.signal(signal.SIGINT, signal.default_int_handler)
ThreadPoolExecutor().submit(cluster_class_of, "slurm").result()
print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
importlib.reload(importlib.import_module("dask_jobqueue.runner"))
print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_dask_jobqueue_takes_over_ctrl_c_unless_tallyvec_imports_it_which_works_in_any_thread():
    assert subprocess.check_output([sys.executable, "-c", IMPORTS], text=True).split() == ["True", "False"]
