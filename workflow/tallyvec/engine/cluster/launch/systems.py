"""dask-jobqueue cannot ask a batch system for a job's state, and may misread a job's id. This module mends both."""

import contextlib
import math
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tallyvec.errors import ConfigError

COMMAND_SECONDS = 120  # for a busy batch system to answer
_EMPTY_LSF_QUEUE = "No unfinished job found"  # bjobs may count that as a failure
_MIB = 2**20
_SGE_MEMORY = re.compile(r"\b(\w*(mem|rss|ram)\w*|[hs]_data|virtual_free|vf|mf)=", re.IGNORECASE)
_SGE_CORES = re.compile(r"\b(num_proc|slots|\w*threads?|\w*cores?|n?cpus?)=", re.IGNORECASE)
_LAST_LINE = r"(?ms).*^"  # the last that matches: a login banner may come first, and hold numbers


class CommandError(Exception):
    """A batch system's command failed. The message is what it printed."""


@dataclass(frozen=True)
class Queue:
    """A queue has one batch system's commands, and the patterns that read their output."""

    job_id_regexp: str  # for dask-jobqueue's Job, whose own takes the first number that a submission prints
    listing: Sequence[str]  # prints a line for each waiting or running job, which starts with its number
    error_pattern: str | None = None  # the line of a job that failed to start and stays queued
    details: Sequence[str] = ()  # given a job's id, prints the reason for its error
    cancel: Sequence[str] = ()  # taken from dask-jobqueue's Job

    def id_in(self, printed: str) -> str | None:
        found = re.search(self.job_id_regexp, printed)
        return found["job_id"] if found else None

    def listed(self, jobs: Iterable[str]) -> dict[str, str | None]:
        """Return the jobs that are waiting or running, each with the error that keeps it from starting, if any."""
        listed: dict[str, str | None] = {}
        for options, group in _by_cluster(jobs).items():
            try:
                printed = call([*self.listing, *options])
            except CommandError as error:
                if _EMPTY_LSF_QUEUE not in str(error):
                    raise
                printed = ""
            lines = {number_of(line): line for line in printed.splitlines()}
            listed |= {job: self._error(job, lines[number_of(job)]) for job in group if number_of(job) in lines}
        return listed

    def cancel_commands(self, jobs: Iterable[str]) -> list[list[str]]:
        groups = _by_cluster(jobs).items()
        return [[*self.cancel, *options, *(split_id(job)[0] for job in group)] for options, group in groups]

    def _error(self, job: str, line: str) -> str | None:
        if not self.error_pattern or not re.match(self.error_pattern, line):
            return None
        reasons = []
        if self.details:
            with contextlib.suppress(CommandError):
                reasons = re.findall("^error reason.*", call([*self.details, job]), re.MULTILINE)
        return "\n".join(reasons) or line.strip()


QUEUES = {
    "slurm": Queue(
        _LAST_LINE + r"(?:Submitted batch job )?(?P<job_id>\d+(?:(?:;| on cluster )\S+)?)\s*$",
        ("squeue", "--me", "--all", "--noheader", "--format=%i %r"),
        error_pattern=r".* launch failed requeued held",
    ),
    "pbs": Queue(_LAST_LINE + r"(?P<job_id>\d+(?:\[\])?(?:\.[\w.@:-]+)?)\s*$", ("qstat",)),
    "sge": Queue(
        _LAST_LINE + r"(?:Your job(?:-array)? |(?=\d+$))(?P<job_id>\d+)",  # the number stands alone with -terse
        ("qstat",),
        error_pattern=r"\s*(\S+\s+){4}E",  # the state follows the number, priority, name and user
        details=("qstat", "-j"),
    ),
    "lsf": Queue(_LAST_LINE + r"Job <(?P<job_id>\d+)> is submitted", ("bjobs",)),
    "htcondor": Queue(
        r"submitted to cluster (?P<job_id>\d+)",
        ("condor_q", "-af", "ClusterId", "JobStatus", "HoldReasonCode", "HoldReason"),
        error_pattern=r"\d+ 5 (?!(1|15|16) )",  # held, but not by the user or while its input is spooled
    ),
}


def call(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommandError(str(error)) from None
    if done.returncode:
        raise CommandError((done.stdout + done.stderr).decode(errors="replace"))
    return done.stdout.decode(errors="replace")


def number_of(text: str) -> str:
    """Return the number that starts a job's id or a line of the queue's listing, or an empty string."""
    found = re.match(r"\s*(\d+)", text)
    return found[1] if found else ""


def split_id(job: str) -> tuple[str, tuple[str, ...]]:
    """Separate an id from the options that direct a command to its cluster, which SLURM names after --clusters."""
    bare, *cluster = re.split(";| on cluster ", job)
    return bare, tuple(f"--clusters={name}" for name in cluster)


def _by_cluster(jobs: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    groups: dict[tuple[str, ...], list[str]] = {}
    for job in sorted(jobs):
        groups.setdefault(split_id(job)[1], []).append(job)
    return groups


def sge_requests(cores: int, memory: int, given: Sequence[str]) -> list[str]:
    """Return directives that ask SGE for a job's cores and memory, unless the `given` ones do.

    Each site names its own resources. `smp` and `mem_free` are the usual names, and memory is asked for per slot.
    """
    requests = " ".join(given)
    has_slots = "-pe" in requests.split()
    adds_slots = cores > 1 and not has_slots and not _SGE_CORES.search(requests)
    directives = [f"-pe smp {cores}"] if adds_slots else []
    if not _SGE_MEMORY.search(requests):
        slots = cores if has_slots or adds_slots else 1
        return [*directives, f"-l mem_free={math.ceil(memory / slots / _MIB)}M"]
    if adds_slots:
        raise ConfigError(
            f"compute.cluster: SGE is asked for memory, but not for the {cores} cores. Add job_extra_directives: "
            f"['-pe smp {cores}'], with a name that `qconf -spl` lists, and give the memory of one core: "
            "SGE multiplies it by their number."
        )
    return []
