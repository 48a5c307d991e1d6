"""These additions to dask-jobqueue's `Job` let the monitor and the watchdog follow it."""

import asyncio
import contextlib
import logging
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from distributed import Status

from tallyvec.engine.cluster.launch.systems import COMMAND_SECONDS, Queue, split_id
from tallyvec.engine.cluster.launch.watchdog import Watchdog

logger = logging.getLogger(__name__)


def watched_job_class(base: Any, queue: Queue, watchdog: Watchdog) -> type:
    class WatchedJob(base):
        job_id: str
        job_id_regexp = queue.job_id_regexp
        full_id = ""  # with the name of any other SLURM cluster to which the job went
        rejection: str | None = None
        has_left_queue = False

        @contextlib.contextmanager
        def job_file(self) -> Iterator[str]:
            """Write the script so that only this user can read it, as a prologue may hold a secret."""
            with tempfile.NamedTemporaryFile("w", suffix=".sh") as file:
                file.write(self.job_script())
                file.flush()
                yield file.name

        async def start(self) -> None:
            """Submit the job, and keep any failure for the monitor. The cluster would only log it."""
            errors = Path(watchdog.folder, f"{self.name}.errors")
            command: str = self.submit_command
            parsable = " --parsable" if command == "sbatch" else ""
            self.submit_command: str = watchdog.recording(command + parsable, self.name, errors)
            try:
                await asyncio.wait_for(super().start(), COMMAND_SECONDS)
            except TimeoutError:
                self.rejection = f"{command} gave no answer in {COMMAND_SECONDS} s."
            except (RuntimeError, ValueError, OSError) as error:
                self.rejection = (errors.exists() and errors.read_text(errors="replace")) or str(error)
            else:
                self.full_id = self.job_id
                self.job_id, options = split_id(self.full_id)
                self.cancel_command += f" {shlex.join(options)}"
                logger.info("submitted job %s, as %s", self.job_id, self.name)
            self.status = Status.running

        async def close(self) -> None:
            record = watchdog.record_of(self.name)
            if record.exists():  # else the watchdog has cancelled the job
                with contextlib.suppress(TimeoutError, OSError):
                    await asyncio.wait_for(super().close(), COMMAND_SECONDS)
            if self.has_left_queue:  # any other keeps its record, as dask-jobqueue ignores a failure to cancel
                record.unlink(missing_ok=True)
            self.status = Status.closed

    return WatchedJob
