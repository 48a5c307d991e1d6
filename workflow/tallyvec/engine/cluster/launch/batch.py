"""For SLURM, PBS, SGE, LSF and HTCondor, `compute.cluster` becomes a dask-jobqueue cluster."""

import os
import re
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask
from distributed import SpecCluster

from tallyvec.config.keys import ClusterConfig, Config
from tallyvec.engine.cluster.encryption import is_loopback
from tallyvec.engine.cluster.launch.batch_job import watched_job_class
from tallyvec.engine.cluster.launch.options import checked_options
from tallyvec.engine.cluster.launch.scheduler import (
    NO_SCHEDULER_DASHBOARD,
    NO_WORKER_DASHBOARD,
    SAFE_PATH,
    UniqueJobNames,
    is_configured,
    temporary_security,
)
from tallyvec.engine.cluster.launch.shape import ClusterShape
from tallyvec.engine.cluster.launch.systems import QUEUES, Queue, sge_requests
from tallyvec.engine.cluster.launch.watchdog import Watchdog
from tallyvec.errors import ConfigError, import_extra, warn

_CLUSTER_CLASSES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "htcondor": "HTCondorCluster",
}
_PLAIN_PATH = re.compile(r"[\w@+=:,./-]+")  # dask-jobqueue quotes no path in a job script
_NO_WALLTIME = "no-walltime"


def cluster_class_of(kind: str) -> Any:
    """Import dask-jobqueue, and return its cluster class for a batch system.

    The import sets a SIGINT handler that makes Ctrl-C exit with 0, and there is no switch for that. Restoring ours
    afterwards is not enough, as off the main thread the import itself would fail. So that one call is skipped.
    """
    set_handler = signal.signal

    def unless_from_jobqueue(number: int, handler: Any) -> Any:
        return None if getattr(handler, "__module__", "") == "dask_jobqueue.runner" else set_handler(number, handler)

    signal.signal = unless_from_jobqueue  # type: ignore[assignment]
    try:
        module = import_extra("dask_jobqueue", "jobqueue", f"compute.cluster.kind: {kind}")
    finally:
        signal.signal = set_handler
    return getattr(module, _CLUSTER_CLASSES[kind])


class BatchSpec:
    """A spec makes one kind of cluster, and lists its live jobs. This one submits them to a batch system."""

    def __init__(self, config: Config, cluster: ClusterConfig, shape: ClusterShape) -> None:
        """Check the options, and write nothing."""
        self._config = config
        self._kind = cluster.kind
        self._cluster_class = cluster_class_of(cluster.kind)
        options = self._options = checked_options(cluster, self._cluster_class.job_cls)
        self._config_section = f"jobqueue.{options.get('config_name', self._kind)}"
        options |= {"cores": cluster.cores, "memory": cluster.memory, "processes": shape.processes}
        options["python"] = f"{self._take('python') or shlex.quote(sys.executable)} {SAFE_PATH}"
        options["worker_extra_args"] = [*NO_WORKER_DASHBOARD, *(self._take("worker_extra_args") or ())]
        if cluster.kind != "htcondor":
            self._leave_walltime_to_the_queue()
        if cluster.kind == "sge":
            self._ask_sge_for_resources()
        self._parent = self._shared_directory()
        self.log_directory = self._take_path("log_directory")
        self.scheduler_options = self._scheduler_options()
        self._uses_tls = self._wants_tls()

        try:
            job = self._cluster_class.job_cls("scheduler", "name", **options)
        except (ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"compute.cluster: dask-jobqueue refuses its options: {error}") from None
        self.queue = self._queue(job)
        for program in (job.submit_command.split()[0], self.queue.cancel[0], self.queue.listing[0]):
            if not shutil.which(program):
                raise ConfigError(
                    f"compute.cluster.kind: {cluster.kind} needs {program}, which is not on the PATH. "
                    "Run this on a machine that can submit jobs, or run here with --set compute.cluster=null."
                )

    def make_folder(self) -> str:
        """Make a folder for the cluster, which only this user can read and which the jobs see."""
        try:
            os.makedirs(self.log_directory or self._parent, exist_ok=True)
            os.makedirs(self._parent, exist_ok=True)
            return tempfile.mkdtemp(prefix=".tallyvec-cluster-", dir=self._parent)
        except OSError as error:
            raise ConfigError(
                f"compute.cluster: cannot write {error.filename} ({error.strerror}). "
                "Set shared_temp_directory and log_directory to folders that you can write and the jobs see."
            ) from None

    def make_cluster(self, watchdog: Watchdog, scheduler_options: dict[str, Any], **options: Any) -> SpecCluster:
        cluster_class = type(self._cluster_class.__name__, (UniqueJobNames, self._cluster_class), {})
        return cluster_class(
            job_cls=watched_job_class(self._cluster_class.job_cls, self.queue, watchdog),
            scheduler_options=scheduler_options,
            protocol="tls" if self._uses_tls else "tcp",
            security=temporary_security(watchdog.folder) if self._uses_tls else None,
            log_directory=self.log_directory or watchdog.folder,
            **self._options,
            **options,
        )

    def listed(self, jobs: Sequence[Any]) -> dict[str, str | None]:
        """Return the ids of those jobs that are waiting or running, each with its error, if it has one."""
        listed = self.queue.listed(job.full_id for job in jobs)
        for job in jobs:
            job.has_left_queue = job.full_id not in listed
        return {job.job_id: listed[job.full_id] for job in jobs if job.full_id in listed}

    def _leave_walltime_to_the_queue(self) -> None:
        """Skip the directive unless the user gives a wall time: dask-jobqueue would ask for 30 minutes."""
        if "walltime" not in self._options and not is_configured(f"{self._config_section}.walltime"):
            skipped = self._take("job_directives_skip") or self._take("header_skip") or ()
            self._options |= {"walltime": _NO_WALLTIME, "job_directives_skip": [*skipped, _NO_WALLTIME]}

    def _ask_sge_for_resources(self) -> None:
        directives = list(self._take("job_extra_directives") or ())
        resources = self._options.get("resource_spec") or self._configured("resource_spec") or ""
        requests = sge_requests(self._options["cores"], self._options["memory"], [resources, *directives])
        self._options["job_extra_directives"] = [*directives, *requests]

    def _queue(self, job: Any) -> Queue:
        """Return the commands for the queue to which the jobs go."""
        if {"-name", "-remote", "-pool", "-addr"}.intersection(job.submit_command.split()):
            raise ConfigError(
                "compute.cluster.submit_command_extra: jobs in another schedd's queue cannot be followed or "
                "cancelled. Remove that option, and run this on the machine of that schedd."
            )
        queue = replace(QUEUES[self._kind], cancel=shlex.split(job.cancel_command))
        _, at, server = str(self._options.get("queue") or self._configured("queue")).partition("@")
        return replace(queue, listing=[*queue.listing, f"@{server}"]) if at and self._kind == "pbs" else queue

    def _scheduler_options(self) -> dict[str, Any]:
        options: dict[str, Any] = NO_SCHEDULER_DASHBOARD | (self._take("scheduler_options") or {})
        if not is_loopback(str(options["dashboard_address"])):
            warn(
                "compute.cluster.scheduler_options.dashboard_address is open to the network, without a password. "
                "Prefer 127.0.0.1:8787 and an SSH tunnel."
            )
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

    def _shared_directory(self) -> str:
        base = self._config.base
        default = base if os.access(base, os.W_OK) and _PLAIN_PATH.fullmatch(base) else os.path.expanduser("~")
        path = self._take_path("shared_temp_directory") or default
        if not _PLAIN_PATH.fullmatch(path):
            raise ConfigError(
                f"compute.cluster: a job script cannot name the folder {path}. "
                "Set shared_temp_directory to a path without spaces, quotes or brackets."
            )
        return path

    def _take(self, key: str) -> Any:
        """Remove an option from those that pass through, and return its value or else its configured default."""
        return self._options.pop(key) if key in self._options else self._configured(key)

    def _take_path(self, key: str) -> str | None:
        path = self._take(key)
        return self._config.locate(os.path.expandvars(path)) if path else None

    def _configured(self, key: str) -> Any:
        """Return an option's value in Dask's configuration, such as jobqueue.yaml."""
        return dask.config.get(f"{self._config_section}.{key}", None)
