"""Real `dask scheduler` and `dask worker` processes on 127.0.0.1."""

import os
import subprocess
import sys

from distributed import Client

from helpers import wait_until


class DaskProcesses:
    def __init__(self, folder, **environment):
        self.environment = os.environ | environment
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self._start("scheduler", "--port", "0")
        self.scheduler = self.processes[0]
        wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.client = Client(scheduler_file=str(self.file), set_as_default=False)

    @property
    def workers(self):
        return [process for process in self.processes[1:] if process.poll() is None]

    def add_worker(self, memory="1GB", wait=True, **environment):
        known = len(self.client.nthreads())
        self._start("worker", "--no-nanny", "--nthreads", "1", "--memory-limit", memory, **environment)
        if wait:
            self.client.wait_for_workers(known + 1, timeout=90)
        return self.processes[-1]

    def remove(self, worker):
        known = len(self.client.nthreads())
        worker.kill()
        worker.wait()
        wait_until(lambda: len(self.client.nthreads()) < known)

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def _start(self, role, *arguments, **environment):
        loopback = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
        command = [sys.executable, "-m", "dask", role, *loopback, "--scheduler-file", self.file, *arguments]
        environment = self.environment | environment
        with (self.folder / "log").open("a") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=environment, stderr=log))
