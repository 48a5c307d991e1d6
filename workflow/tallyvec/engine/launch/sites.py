"""Where jobs run: what the scheduler and the keeper need to know of a place, and the place that is this machine."""

import os
import sys
import tempfile
from typing import Any, Protocol

from distributed import Security

from tallyvec.engine.launch.shape import Shape

LOOPBACK = "127.0.0.1"
# Dask serves HTTP without authentication even where it has no dashboard, by default on every interface.
PRIVATE_HTTP = f"{LOOPBACK}:0"
NO_SCHEDULER_DASHBOARD = {"dashboard": False, "dashboard_address": PRIVATE_HTTP}
NO_WORKER_DASHBOARD = ["--no-dashboard", "--dashboard-address", PRIVATE_HTTP]
SAFE_PATH = "-P"  # else a file in the user's folder, such as tokenize.py, would hide Python's own
_CONNECT_SECONDS = 60


class Site(Protocol):
    scheduler_options: dict[str, Any]
    security: Security
    commands: dict[str, Any] | None  # for the keeper
    log_directory: str | None  # where the logs are not in the cluster's folder

    def make_folder(self) -> str:
        """A new folder for the cluster, that only this user can read and that the jobs see."""

    def submission(self, folder: str, scheduler: str, name: str) -> tuple[list[str], str | None]:
        """The command that starts a job with a worker of this name, and the file for its stdin."""


class LocalSite:
    """Workers are commands, not children of `multiprocessing`, which would run the user's script again."""

    commands: dict[str, Any] | None = None
    log_directory: str | None = None

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.security = Security.temporary()  # every user of a machine can reach its loopback ports
        self.scheduler_options = {"host": LOOPBACK, "protocol": "tls", **NO_SCHEDULER_DASHBOARD}

    def make_folder(self) -> str:
        return tempfile.mkdtemp(prefix="tallyvec-cluster-")

    def submission(self, folder: str, scheduler: str, name: str) -> tuple[list[str], str | None]:
        options = {
            "name": name,
            "host": LOOPBACK,
            "protocol": "tls",
            "nthreads": self._shape.threads,
            "memory-limit": self._shape.memory,
            "death-timeout": _CONNECT_SECONDS,
            "local-directory": folder,
        }
        worker = [
            sys.executable,
            SAFE_PATH,
            "-m",
            "distributed.cli.dask_worker",
            scheduler,
            "--no-nanny",
            *NO_WORKER_DASHBOARD,
            *tls_arguments(self.security, folder),
        ]
        return [*worker, *(f"--{option}={value}" for option, value in options.items())], None


def tls_arguments(security: Security, folder: str) -> list[str]:
    """A worker's options for TLS. The keys go in files, as others may see a job's script and its command line."""
    keys = security.get_tls_config_for_role("worker")
    arguments = []
    for role in ("ca_file", "cert", "key"):
        path = os.path.join(folder, f"{role}.pem")
        if not os.path.exists(path):
            write_private(folder, f"{role}.pem", keys[role])
        arguments += [f"--tls-{role.replace('_', '-')}", path]
    return arguments


def write_private(folder: str, name: str, text: str) -> str:
    path = os.path.join(folder, name)
    with open(path, "w", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        file.write(text)
    return path
