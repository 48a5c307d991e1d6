"""What a run takes from its surroundings: SLURM's limits, worker processes and Dask's TLS."""

import contextlib
import json
import subprocess
import sys
import threading

import dask
import psutil
import pytest
from distributed import LocalCluster, Security

import tallyvec
from helpers import wait_until
from tallyvec.engine.machine import auto_memory

FOLLOWER = """
import os, sys, time
from tallyvec.engine.local import _follow_parent
os.getppid = lambda: int(sys.argv[1])  # as on Windows
_follow_parent(os.getppid())
print(flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize(
    ("variables", "mebibytes"),
    [
        ({"MEM_PER_NODE": "1000"}, 1000),
        ({"MEM_PER_CPU": "250", "CPUS_ON_NODE": "4"}, 1000),
        ({"MEM_PER_CPU": "250"}, 250),
        ({"MEM_PER_NODE": "0"}, None),
        ({"MEM_PER_NODE": "plenty"}, None),
    ],
)
def test_auto_respects_slurm(tmp_path, monkeypatch, variables, mebibytes):
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE", "CPUS_PER_TASK"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    unlimited = auto_memory(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert auto_memory(tmp_path) == (int(0.85 * mebibytes * 2**20) if mebibytes else unlimited)


@pytest.mark.slow
def test_a_worker_ends_with_its_parent_where_getppid_does_not_change():
    with contextlib.ExitStack() as stack:
        parent = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        stack.callback(parent.wait)
        stack.callback(parent.kill)
        worker = psutil.Popen([sys.executable, "-c", FOLLOWER, str(parent.pid)], stdout=subprocess.PIPE)
        stack.enter_context(worker)
        worker.stdout.readline()
        assert worker.poll() is None
        parent.kill()
        wait_until(lambda: worker.poll() is not None, seconds=10)


@pytest.mark.slow
def test_processes_leave_no_semaphores(project):
    project.write("corpus/a.txt", "a b")
    project.config({"compute.scheduler": "processes"})
    assert "leaked" not in project.cli("run", "--until", "tokenize").stderr


@pytest.mark.parametrize("by_file", [False, True])
def test_tls_without_certificates_says_what_is_missing(project, by_file):
    address = "tls://127.0.0.1:1"
    project.write("corpus/a.txt", "a b")
    project.write("scheduler.json", json.dumps({"address": address}))
    earlier = set(threading.enumerate())
    with pytest.raises(tallyvec.ConfigError, match=r"no certificate.*distributed\.comm\.tls\.ca-file"):
        project.count({"compute.scheduler": "scheduler.json" if by_file else address})
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - earlier]


@pytest.mark.slow
def test_tls_works_with_dasks_configuration(project):
    project.write("corpus/a.txt", "a b")
    security = Security.temporary()
    settings = {
        "distributed.comm.tls.ca-file": str(project.write("ca.pem", security.tls_ca_file)),
        "distributed.comm.tls.client.cert": str(project.write("cert.pem", security.tls_client_cert)),
        "distributed.comm.tls.client.key": str(project.write("key.pem", security.tls_client_key)),
    }
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    size = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": "2GB"}
    with LocalCluster(protocol="tls://", security=security, **loopback, **size) as cluster, dask.config.set(settings):
        assert project.count({"compute.scheduler": cluster.scheduler_address}).words == ["a", "b"]
