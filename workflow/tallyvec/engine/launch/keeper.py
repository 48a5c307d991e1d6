"""A small process that submits the jobs, and cancels them when the driver ends, however that ends.

It takes requests as lines of JSON. The end of its input tells it that the driver is gone, so no signal handler is
needed, and no job can be submitted without being remembered. It runs as a script, on the standard library alone.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import Any

COMMAND_SECONDS = 120  # for a busy batch system to answer
_EMPTY_LSF_QUEUE = "No unfinished job found"  # bjobs may count that as a failure
_CANCEL_TRIES = 3
_CANCEL_PAUSE = 0.5  # seconds, longer by as much each time
_CLOSE_SECONDS = 30  # after which the keeper finishes by itself


class RefusedError(Exception):
    """A command failed. The message is what it printed."""


class Keeper:
    """The driver's end. With `commands`, which are those of `_Queue`, jobs are batch jobs; else they are processes."""

    def __init__(self, folder: str, commands: dict[str, Any] | None) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, folder, json.dumps(commands)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # out of reach of the terminal's signals
        )

    def submit(self, command: list[str], stdin: str | None) -> str:
        """The id of the new job. `stdin` names a file."""
        return self._ask("submit", command, stdin)

    def listed(self) -> dict[str, str | None]:
        """The ids of the jobs that are queued or running, each with the error that keeps it from starting, if any."""
        return self._ask("listed")

    def cancel(self, jobs: list[str]) -> None:
        self._ask("cancel", jobs)

    def close(self) -> None:
        """Cancel every job, and remove the folder."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(b"\n", _CLOSE_SECONDS)  # a forked child may hold the pipe open

    def _ask(self, *request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            reply = json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            raise RefusedError("The process that submits the jobs was killed.") from None
        if "error" in reply:
            raise RefusedError(reply["error"])
        return reply["value"]


class _Queue:
    """A job's id starts with its number. SLURM adds `;name` where the job went to a cluster named by --clusters."""

    def __init__(
        self,
        listing: list[str],
        cancel: list[str],
        id_pattern: str,
        error_pattern: str | None = None,
        details: list[str] | None = None,
    ) -> None:
        self.jobs: set[str] = set()
        self._listing = listing
        self._cancel = cancel
        self._id_pattern = id_pattern
        self._error_pattern = error_pattern
        self._details = details

    def submit(self, command: list[str], stdin: str | None) -> str:
        printed = _call(command, stdin)
        found = list(re.finditer(f"^{self._id_pattern}", printed, re.MULTILINE))
        if not found:
            raise RefusedError(f"{command[0]} gave no job id: {printed}")
        job = ";".join(filter(None, found[-1].groups()))
        self.jobs.add(job)
        return job

    def listed(self) -> dict[str, str | None]:
        listed: dict[str, str | None] = {}
        for option, jobs in _by_cluster(self.jobs).items():
            try:
                printed = _call([*self._listing, *option])
            except RefusedError as error:
                if _EMPTY_LSF_QUEUE not in str(error):
                    raise
                printed = ""
            lines = {number_of(line): line for line in printed.splitlines()}
            listed |= {job: self._error(job, lines[number_of(job)]) for job in jobs if number_of(job) in lines}
        return listed

    def cancel(self, jobs: list[str]) -> None:
        """Jobs that may still be queued are remembered, and tried again at the end."""
        ended = set(jobs)
        for command in self._cancel_commands(jobs):
            try:
                _call(command)
            except RefusedError:  # some systems complain of a job that has ended
                ended -= self._listed_or_all()
        self.jobs -= ended

    def close(self) -> None:
        for attempt in range(_CANCEL_TRIES):
            if self.jobs:
                time.sleep(attempt * _CANCEL_PAUSE)
                self.cancel(sorted(self.jobs))
        if self.jobs:
            commands = "; ".join(map(shlex.join, self._cancel_commands(self.jobs)))
            with contextlib.suppress(OSError):  # the terminal may have gone
                print(f"warning: Some jobs could not be cancelled. Run: {commands}", file=sys.stderr, flush=True)

    def _cancel_commands(self, jobs: Iterable[str]) -> list[list[str]]:
        return [
            [*self._cancel, *option, *(job.partition(";")[0] for job in group)]
            for option, group in _by_cluster(jobs).items()
        ]

    def _error(self, job: str, line: str) -> str | None:
        if not self._error_pattern or not re.match(self._error_pattern, line):
            return None
        reasons = []
        if self._details:
            with contextlib.suppress(RefusedError):
                reasons = re.findall("^error reason.*", _call([*self._details, job]), re.MULTILINE)
        return "\n".join(reasons) or line.strip()

    def _listed_or_all(self) -> set[str]:
        try:
            return set(self.listed())
        except RefusedError:
            return self.jobs


def number_of(text: str) -> str:
    """The number that starts a job's id or a line of the queue's listing, or an empty string."""
    found = re.match(r"\s*(\d+)", text)
    return found[1] if found else ""


def _by_cluster(jobs: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """The jobs, grouped by the option that directs a command to their cluster."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for job in sorted(jobs):
        cluster = job.partition(";")[2]
        groups.setdefault((f"--clusters={cluster}",) if cluster else (), []).append(job)
    return groups


class _Children:
    def __init__(self, log_folder: str) -> None:
        self.jobs: dict[str, subprocess.Popen[bytes]] = {}
        self._log_folder = log_folder
        self._started = 0

    def submit(self, command: list[str], stdin: str | None) -> str:
        self._started += 1
        job = str(self._started)
        with open(os.path.join(self._log_folder, f"worker-{job}.log"), "wb") as log:
            self.jobs[job] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return job

    def listed(self) -> dict[str, str | None]:
        return {job: None for job, process in self.jobs.items() if process.poll() is None}

    def cancel(self, jobs: list[str]) -> None:
        processes = [self.jobs.pop(job) for job in jobs]
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()

    def close(self) -> None:
        self.cancel(list(self.jobs))


def _call(command: list[str], stdin: str | None = None) -> str:
    try:
        with open(stdin or os.devnull) as given:
            done = subprocess.run(command, stdin=given, capture_output=True, timeout=COMMAND_SECONDS)
    except subprocess.TimeoutExpired:
        raise RefusedError(f"{command[0]} gave no answer in {COMMAND_SECONDS} s.") from None
    except OSError as error:
        raise RefusedError(f"{command[0]}: {error.strerror}") from None
    if done.returncode:
        raise RefusedError((done.stdout + done.stderr).decode(errors="replace"))
    return done.stdout.decode(errors="replace")


def _serve(folder: str, commands: dict[str, Any] | None) -> None:
    # A batch system signals all the processes of a driver that is itself a job. Children would inherit SIG_IGN.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    jobs = _Queue(**commands) if commands else _Children(folder)
    try:
        while line := sys.stdin.readline().strip():
            action, *arguments = json.loads(line)
            try:
                reply = {"value": getattr(jobs, action)(*arguments)}
            except (RefusedError, OSError) as error:
                reply = {"error": str(error)}
            with contextlib.suppress(OSError):  # the driver has gone
                os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")
    finally:
        jobs.close()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(sys.argv[1], json.loads(sys.argv[2]))
