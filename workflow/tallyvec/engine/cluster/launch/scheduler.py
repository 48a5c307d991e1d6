"""Local and batch clusters share these settings: TLS, no open web pages, and names for the jobs."""

import itertools
import os
from typing import Any

import dask
from distributed import Security

LOOPBACK = "127.0.0.1"
# Dask serves HTTP without authentication even where it has no dashboard, by default on every interface.
NO_SCHEDULER_DASHBOARD = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
NO_WORKER_DASHBOARD = ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
SAFE_PATH = "-P"  # else a file in the user's folder, such as tokenize.py, would hide Python's own

_job_numbers = itertools.count(1)


class UniqueJobNames:
    """This mixin keeps a `SpecCluster` from giving a new job the name of the one that it replaces.

    Otherwise the loss of the old job's worker would cancel the new job, while that waits in the queue.
    """

    new_spec: Any

    def new_worker_spec(self) -> dict[str, Any]:
        return {f"job{next(_job_numbers)}": self.new_spec}


def temporary_security(folder: str) -> Security:
    """Make a key for one cluster. It goes in a file, as others may see a job's script and its command line."""
    keys = Security.temporary().get_tls_config_for_role("worker")
    files = {part: os.path.join(folder, f"{part}.pem") for part in ("cert", "key")}
    for part, path in files.items():
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(keys[part])
    roles = {f"tls_{role}_{part}": path for role in ("client", "scheduler", "worker") for part, path in files.items()}
    return Security(require_encryption=True, tls_ca_file=files["cert"], **roles)


def is_configured(key: str) -> bool:
    """Tell whether Dask's configuration has a value of the user's own for this key."""
    default = dask.config.get(key, None, config=dask.config.merge(*dask.config.defaults))
    in_files_or_variables = dask.config.get(key, None, config=dask.config.collect())
    return dask.config.get(key, None) != default or in_files_or_variables is not None
