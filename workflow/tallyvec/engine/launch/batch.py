"""Batch systems. dask-jobqueue writes the job scripts, and knows the commands that submit and cancel them.

Its cluster classes are not used: they do not notice a job that ends before its worker connects, and a submission that
fails there is only logged.
"""

import os
import shlex
import shutil
import sys
import tempfile
from typing import Any
from unittest import mock

import dask
from distributed import Security

from tallyvec.config import ClusterConfig, Config
from tallyvec.engine.encryption import is_loopback
from tallyvec.engine.launch.options import checked_options
from tallyvec.engine.launch.shape import Shape
from tallyvec.engine.launch.sites import (
    NO_SCHEDULER_DASHBOARD,
    NO_WORKER_DASHBOARD,
    SAFE_PATH,
    tls_arguments,
    write_private,
)
from tallyvec.engine.launch.systems import SYSTEMS, sge_requests
from tallyvec.errors import ConfigError, import_extra, warn


class BatchSite:
    def __init__(self, config: Config, cluster: ClusterConfig, shape: Shape) -> None:
        """Checks the options, and writes nothing."""
        purpose = f"compute.cluster.kind: {cluster.kind}"
        system = self._system = SYSTEMS[cluster.kind]
        self._config = config
        self._kind = cluster.kind
        self._job_class = job_class_of(cluster.kind)
        self._options = checked_options(cluster, self._job_class)
        self._options |= {"cores": cluster.cores, "memory": cluster.memory, "processes": shape.processes}
        self._config_section = f"jobqueue.{self._options.get('config_name', self._kind)}"
        self._options["python"] = f"{self._take('python') or shlex.quote(sys.executable)} {SAFE_PATH}"
        self._walltime = self._site_walltime()
        if cluster.kind == "sge":
            self._ask_sge_for_resources()

        self._parent = self._take_path("shared_temp_directory")
        self.log_directory = self._take_path("log_directory")
        self._worker_arguments = [*NO_WORKER_DASHBOARD, *(self._take("worker_extra_args") or ())]
        self.scheduler_options = self._scheduler_options()
        self._uses_tls = self._wants_tls()
        self._protocol = self.scheduler_options["protocol"] = "tls" if self._uses_tls else "tcp"
        self.security = Security.temporary() if self._uses_tls else Security(require_encryption=False)

        job = self._job("scheduler", "name", None, [])
        self.commands: dict[str, Any] | None = {
            "listing": self._listing(job),
            "cancel": shlex.split(job.cancel_command),
            "id_pattern": system.id_pattern,
            "error_pattern": system.error_pattern,
            "details": system.details and system.details.split(),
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
        keys = tls_arguments(self.security, folder) if self._uses_tls else []
        job = self._job(scheduler, name, self.log_directory or folder, list(map(shlex.quote, keys)))
        script = write_private(folder, "job.sh", job.job_script())  # a batch system copies it at submission
        command = [*shlex.split(job.submit_command), *self._system.submit_options]
        return (command, script) if getattr(job, "use_stdin", False) else ([*command, script], None)

    def _job(self, scheduler: str, name: str, logs: str | None, keys: list[str]) -> Any:
        arguments = [*self._worker_arguments, *keys]
        ours = {"name": name, "protocol": self._protocol, "log_directory": logs, "worker_extra_args": arguments}
        try:
            with dask.config.set({f"{self._config_section}.walltime": self._walltime}):
                return self._job_class(scheduler, **self._options, **ours)
        except (ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"compute.cluster: dask-jobqueue refuses its options: {error}") from None

    def _site_walltime(self) -> str | None:
        """The one in Dask's configuration, but not dask-jobqueue's own 30 minutes. None leaves it to the queue."""
        key = f"{self._config_section}.walltime"
        walltime = dask.config.get(key, None)
        if walltime == dask.config.get(key, None, config=dask.config.merge(*dask.config.defaults)):
            return dask.config.get(key, None, config=dask.config.collect())  # files and variables alone
        return walltime

    def _ask_sge_for_resources(self) -> None:
        directives = list(self._take("job_extra_directives") or ())
        resources = self._options.get("resource_spec") or self._site_default("resource_spec") or ""
        requests = sge_requests(self._options["cores"], self._options["memory"], [resources, *directives])
        self._options["job_extra_directives"] = [*directives, *requests]

    def _listing(self, job: Any) -> list[str]:
        """The command that lists the queue to which the jobs go."""
        if {"-name", "-remote", "-pool", "-addr"}.intersection(job.submit_command.split()):
            raise ConfigError(
                "compute.cluster.submit_command_extra: jobs in another schedd's queue cannot be followed or "
                "cancelled. Remove that option, and run this on the machine of that schedd."
            )
        _, at, server = str(self._options.get("queue") or self._site_default("queue")).partition("@")
        return shlex.split(self._system.listing) + ([f"@{server}"] if at and self._kind == "pbs" else [])

    def _scheduler_options(self) -> dict[str, Any]:
        options: dict[str, Any] = NO_SCHEDULER_DASHBOARD | (self._take("scheduler_options") or {})
        if not is_loopback(str(options["dashboard_address"])):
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
        if is_loopback(str(self.scheduler_options.get("host"))):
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
        return dask.config.get(f"{self._config_section}.{key}", None)


def job_class_of(kind: str) -> type:
    """dask-jobqueue's import sets a handler by which Ctrl-C exits with 0, and so fails off the main thread."""
    with mock.patch("signal.signal"):
        module = import_extra(f"dask_jobqueue.{kind}", "jobqueue", f"compute.cluster.kind: {kind}")
    return getattr(module, SYSTEMS[kind].job_class)
