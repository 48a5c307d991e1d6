"""A real SLURM of one node on 127.0.0.1, with its own daemons, ports and folder."""

import contextlib
import getpass
import os
import random
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from helpers import wait_until

PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
CONF = """\
ClusterName=one
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
SlurmUser={user}
SlurmdUser={user}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/d.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def queued():
    """The ids of the jobs that wait or run."""
    return ask("squeue", "--noheader", "--format=%i", "--states=PENDING,RUNNING")


def _free_port():
    """Below those that the system hands out, which another test's socket may take before the daemon does."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextlib.contextmanager
def one_node_slurm():
    if missing := [program for program in PROGRAMS if not shutil.which(program, path=PATH)]:
        pytest.skip(f"SLURM is not installed (no {missing[0]}): apt install slurmctld slurmd slurm-client munge")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))  # a socket's path is short
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        host = socket.gethostname().partition(".")[0]
        conf = folder / "slurm.conf"
        conf.write_text(
            CONF.format(host=host, ports=(_free_port(), _free_port()), folder=folder, user=getpass.getuser())
        )
        stack.enter_context(mock.patch.dict(os.environ, SLURM_CONF=str(conf), PATH=PATH))
        log = stack.enter_context((folder / "log").open("w"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
            stack.callback(daemon.kill)

        def wait_for(condition):
            try:
                wait_until(condition, seconds=60)
            except AssertionError:
                pytest.fail(f"SLURM did not start:\n{(folder / 'log').read_text()}")

        files = {"key-file": "key", "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "seed"}
        start("munged", "-F", "-f", *(f"--{option}={folder / name}" for option, name in files.items()))
        wait_for(lambda: ask("munge", "--no-input", f"--socket={folder}/munge.sock"))
        start("slurmctld", "-D")
        wait_for(lambda: ask("sinfo", "--noheader"))  # the node must find its controller ready
        start("slurmd", "-D")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%T") == ["idle"])
        try:
            yield
        finally:
            ask("scancel", "--me")
            wait_until(lambda: not ask("squeue", "--noheader"))
