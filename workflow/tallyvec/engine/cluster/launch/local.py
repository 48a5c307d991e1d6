"""A cluster of `kind: local` is a `SpecCluster` of `dask worker` commands on this machine.

`LocalCluster` would run the user's script again in each worker, and `SubprocessCluster` has no TLS.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from distributed import Scheduler, SpecCluster
from distributed.deploy import ProcessInterface

from tallyvec.engine.cluster.launch.scheduler import (
    LOOPBACK,
    NO_SCHEDULER_DASHBOARD,
    NO_WORKER_DASHBOARD,
    SAFE_PATH,
    UniqueJobNames,
    temporary_security,
)
from tallyvec.engine.cluster.launch.shape import ClusterShape
from tallyvec.engine.cluster.launch.watchdog import Watchdog

_CONNECT_SECONDS = 60


class LocalJob(ProcessInterface):
    def __init__(self, scheduler: str, name: str, arguments: list[str], watchdog: Watchdog) -> None:
        super().__init__()
        self.job_id = name.removeprefix("job")
        self.rejection: str | None = None
        self.process: subprocess.Popen[bytes] | None = None
        self._command = [sys.executable, SAFE_PATH, "-m", "distributed.cli.dask_worker", scheduler, "--name", name]
        self._command += arguments
        self._watchdog = watchdog

    async def start(self) -> None:
        try:
            with open(os.path.join(self._watchdog.folder, f"worker-{self.job_id}.log"), "wb") as log:
                self.process = subprocess.Popen(
                    self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=self._watchdog.pid
                )
        except OSError as error:
            self.rejection = str(error)
        await super().start()

    async def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        await super().close()


class _LocalCluster(UniqueJobNames, SpecCluster):
    pass


class LocalSpec:
    """A spec makes one kind of cluster, and lists its live jobs. This one has the same methods as `BatchSpec`."""

    queue = None
    log_directory = None

    def __init__(self, shape: ClusterShape) -> None:
        self._shape = shape
        self.scheduler_options: dict[str, Any] = {"host": LOOPBACK, "protocol": "tls", **NO_SCHEDULER_DASHBOARD}

    def make_folder(self) -> str:
        return tempfile.mkdtemp(prefix="tallyvec-cluster-")

    def make_cluster(self, watchdog: Watchdog, scheduler_options: dict[str, Any], **options: Any) -> SpecCluster:
        security = temporary_security(watchdog.folder)  # every user of a machine can reach its loopback ports
        keys = security.get_tls_config_for_role("worker")
        worker = {
            "host": LOOPBACK,
            "protocol": "tls",
            "nthreads": self._shape.threads,
            "memory-limit": self._shape.memory,
            "death-timeout": _CONNECT_SECONDS,
            "local-directory": watchdog.folder,
            "tls-ca-file": keys["ca_file"],
            "tls-cert": keys["cert"],
            "tls-key": keys["key"],
        }
        arguments = ["--no-nanny", *NO_WORKER_DASHBOARD, *(f"--{option}={value}" for option, value in worker.items())]
        return _LocalCluster(
            scheduler={"cls": Scheduler, "options": scheduler_options | {"security": security}},
            worker={"cls": LocalJob, "options": {"arguments": arguments, "watchdog": watchdog}},
            security=security,
            **options,
        )

    def listed(self, jobs: Sequence[LocalJob]) -> dict[str, str | None]:
        return {job.job_id: None for job in jobs if job.process and job.process.poll() is None}
