"""Batch systems. dask-jobqueue writes the job scripts, and knows the commands that submit and cancel them.

Its cluster classes are not used: they do not notice a job that ends before its worker connects, and a submission that
fails there is only logged.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from typing import Any
from unittest import mock

import dask
from distributed import Security

from tallyvec.config import ClusterConfig, Config
from tallyvec.engine.launch.options import checked_options
from tallyvec.engine.launch.shape import Shape
from tallyvec.engine.launch.sites import NO_SCHEDULER_DASHBOARD, NO_WORKER_DASHBOARD, SAFE_PATH
from tallyvec.errors import ConfigError, import_extra, warn


@dataclass(frozen=True)
class _System:
    job_class: str
    listing: str  # prints a line for each waiting or running job, that starts with its id
    id_pattern: str = r"(\d+)"  # in what a submission prints


_SYSTEMS = {
    "slurm": _System("SLURMJob", "squeue --me --all --noheader --format=%i"),
    "pbs": _System("PBSJob", "qstat"),
    "sge": _System("SGEJob", "qstat"),
    "lsf": _System("LSFJob", "bjobs"),
    "htcondor": _System("HTCondorJob", "condor_q -af ClusterId", r"submitted to cluster (\d+)"),
}
_LOOPBACK = re.compile(r"(\w+://)?(127(\.\d+){3}|localhost|\[::1\])(:\d+)?")


class BatchSite:
    def __init__(self, config: Config, cluster: ClusterConfig, shape: Shape) -> None:
        """Checks the options, and writes nothing."""
        purpose = f"compute.cluster.kind: {cluster.kind}"
        system = _SYSTEMS[cluster.kind]
        self._config = config
        self._kind = cluster.kind
        self._job_class = job_class_of(cluster.kind)
        self._options = checked_options(cluster, self._job_class)
        self._options |= {"cores": cluster.cores, "memory": cluster.memory, "processes": shape.processes}
        self._options["python"] = f"{self._take('python') or shlex.quote(sys.executable)} {SAFE_PATH}"

        self._parent = self._take_path("shared_temp_directory")
        self.log_directory = self._take_path("log_directory")
        self._worker_arguments = [*NO_WORKER_DASHBOARD, *(self._take("worker_extra_args") or ())]
        self.scheduler_options = self._scheduler_options()
        self._uses_tls = self._wants_tls()
        self._protocol = self.scheduler_options["protocol"] = "tls" if self._uses_tls else "tcp"
        if self._uses_tls:
            import_extra("cryptography", "jobqueue", purpose)
        self.security = Security.temporary() if self._uses_tls else Security(require_encryption=False)

        job = self._job("scheduler", "name", None, [])
        self.commands: dict[str, Any] | None = {
            "listing": system.listing.split(),
            "cancel": shlex.split(job.cancel_command),
            "id_pattern": system.id_pattern,
        }
        for command in (job.submit_command, job.cancel_command, system.listing):
            if not shutil.which(program := command.split()[0]):
                raise ConfigError(
                    f"{purpose} needs {program}, which is not on the PATH. Run this on a machine that can submit jobs, "
                    "or run here with --set compute.cluster=null."
                )

    def make_folder(self) -> str:
        parent = self._parent or self._default_parent()
        try:
            os.makedirs(self.log_directory or parent, exist_ok=True)
            os.makedirs(parent, exist_ok=True)
            return tempfile.mkdtemp(prefix=".tallyvec-cluster-", dir=parent)
        except OSError as error:
            raise ConfigError(
                f"compute.cluster: cannot write {error.filename} ({error.strerror}). "
                "Set shared_temp_directory and log_directory to folders that you can write and the jobs see."
            ) from None

    def submission(self, folder: str, scheduler: str, name: str) -> tuple[list[str], str | None]:
        job = self._job(scheduler, name, self.log_directory or folder, self._tls_arguments(folder))
        script = _write_private(folder, "job.sh", job.job_script())  # a batch system copies it at submission
        command = shlex.split(job.submit_command)
        return (command, script) if getattr(job, "use_stdin", False) else ([*command, script], None)

    def _job(self, scheduler: str, name: str, logs: str | None, tls_arguments: list[str]) -> Any:
        arguments = [*self._worker_arguments, *tls_arguments]
        ours = {"name": name, "protocol": self._protocol, "log_directory": logs, "worker_extra_args": arguments}
        try:
            return self._job_class(scheduler, **self._options, **ours)
        except (ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"compute.cluster: dask-jobqueue refuses its options: {error}") from None

    def _tls_arguments(self, folder: str) -> list[str]:
        """The keys go in files: others may see a job's script and its command line."""
        if not self._uses_tls:
            return []
        keys = self.security.get_tls_config_for_role("worker")
        arguments = []
        for role in ("ca_file", "cert", "key"):
            path = os.path.join(folder, f"{role}.pem")
            if not os.path.exists(path):
                _write_private(folder, f"{role}.pem", keys[role])
            arguments += [f"--tls-{role.replace('_', '-')}", shlex.quote(path)]
        return arguments

    def _scheduler_options(self) -> dict[str, Any]:
        options: dict[str, Any] = NO_SCHEDULER_DASHBOARD | (self._take("scheduler_options") or {})
        if not _LOOPBACK.fullmatch(str(options["dashboard_address"])):
            warn(
                "compute.cluster.scheduler_options.dashboard_address is open to the network, without a password. "
                "Prefer 127.0.0.1:8787 and an SSH tunnel."
            )
        if "host" not in options and "interface" not in options:
            options["interface"] = self._options.get("interface") or self._site_default("interface")
        return options

    def _wants_tls(self) -> bool:
        if self._options.pop("security", True):
            return True
        if _LOOPBACK.fullmatch(str(self.scheduler_options.get("host"))):
            return False
        raise ConfigError(
            "compute.cluster.security: without TLS, whoever reaches the cluster's ports can run code as you. "
            "Remove it, or set scheduler_options.host to 127.0.0.1."
        )

    def _default_parent(self) -> str:
        """Beside the config. dask-jobqueue does not quote the folder of the logs, so it can hold no space."""
        base = self._config.base
        is_usable = os.access(base, os.W_OK) and base.split() == [base]
        return base if is_usable else os.path.expanduser("~")

    def _take(self, key: str) -> Any:
        return self._options.pop(key) if key in self._options else self._site_default(key)

    def _take_path(self, key: str) -> str | None:
        path = self._take(key)
        return self._config.locate(os.path.expandvars(path)) if path else None

    def _site_default(self, key: str) -> Any:
        """From the user's or the site's jobqueue.yaml."""
        return dask.config.get(f"jobqueue.{self._options.get('config_name', self._kind)}.{key}", None)


def job_class_of(kind: str) -> type:
    """dask-jobqueue's import sets a handler by which Ctrl-C exits with 0, and so fails off the main thread."""
    with mock.patch("signal.signal"):
        module = import_extra(f"dask_jobqueue.{kind}", "jobqueue", f"compute.cluster.kind: {kind}")
    return getattr(module, _SYSTEMS[kind].job_class)


def _write_private(folder: str, name: str, text: str) -> str:
    path = os.path.join(folder, name)
    with open(path, "w", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        file.write(text)
    return path
