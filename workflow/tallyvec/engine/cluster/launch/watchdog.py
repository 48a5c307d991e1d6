"""The watchdog is a process that cancels a cluster's jobs and removes its folder, however the driver ends.

The end of its input tells it that the driver has gone. It finds batch jobs in the folder, where each submission leaves
its output. Local workers are in its process group.
"""

import contextlib
import dataclasses
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from tallyvec.engine.cluster.launch.systems import COMMAND_SECONDS, CommandError, Queue, call

_SUBMITTED = "submitted"
_CANCEL_PAUSES = (0, 0.5, 1)  # seconds before each try
_CLOSE_SECONDS = 30  # after which the watchdog finishes by itself
# This script wraps each submission. It outlives the driver, so a job that is submitted as that dies is recorded too.
_RECORDING = """
trap '' INT TERM HUP
record=$1 errors=$2; shift 2
if "$@" >"$record.part" 2>"$errors"; then cat "$record.part"; mv "$record.part" "$record"
else cat "$record.part" >>"$errors"; rm "$record.part"; exit 1; fi
"""


class Watchdog:
    def __init__(self, folder: str, queue: Queue | None) -> None:
        self.folder = folder
        Path(folder, _SUBMITTED).mkdir(0o700)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, folder, json.dumps(queue and dataclasses.asdict(queue))],
            stdin=subprocess.PIPE,
            process_group=0,  # out of reach of Ctrl-C
        )
        self.pid = self._process.pid

    def record_of(self, name: str) -> Path:
        """Return the file with the output of a job's submission. At the end, each job with such a file is cancelled."""
        return Path(self.folder, _SUBMITTED, name)

    def recording(self, command: str, name: str, errors: Path) -> str:
        """Wrap a job's submit command, so that it leaves its record, or else its output in `errors`."""
        return f"{shlex.join(['/bin/sh', '-c', _RECORDING, 'sh', str(self.record_of(name)), str(errors)])} {command}"

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(b"\n", _CLOSE_SECONDS)  # a forked child may hold the pipe open


def _cancel_submitted(records: Path, queue: Queue) -> None:
    """Cancel recorded jobs until their folder is empty and removed, after which no job can be submitted."""
    deadline = time.monotonic() + COMMAND_SECONDS
    while records.exists() and time.monotonic() < deadline:
        jobs = set()
        for path in records.iterdir():
            if path.suffix != ".part":
                with contextlib.suppress(FileNotFoundError):  # the driver removes that of a job that has ended
                    jobs.add(queue.id_in(path.read_text(errors="replace")))
                    path.unlink()
        _cancel(set(filter(None, jobs)), queue)
        try:
            records.rmdir()
        except OSError:
            time.sleep(0.1)


def _cancel(jobs: set[str], queue: Queue) -> None:
    for pause in _CANCEL_PAUSES:
        time.sleep(pause)
        refused = False
        for command in queue.cancel_commands(jobs):
            try:
                call(command)
            except CommandError:
                refused = True
        with contextlib.suppress(CommandError):  # some systems complain of a job that has ended
            jobs = set(queue.listed(jobs) if refused else ())
        if not jobs:
            return
    commands = "; ".join(map(shlex.join, queue.cancel_commands(jobs)))
    with contextlib.suppress(OSError):  # the terminal may have gone
        print(f"warning: Some jobs could not be cancelled. Run: {commands}", file=sys.stderr, flush=True)


def _main(folder: str, queue: Queue | None) -> None:
    # A batch system signals all the processes of a driver that is itself a job. Children would inherit SIG_IGN.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    sys.stdin.readline()
    if queue:
        _cancel_submitted(Path(folder, _SUBMITTED), queue)
    shutil.rmtree(folder, ignore_errors=True)
    if not queue and hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    fields = json.loads(sys.argv[2])
    _main(sys.argv[1], fields and Queue(**fields))
