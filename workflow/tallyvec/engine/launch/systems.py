"""What differs between batch systems, beyond what dask-jobqueue knows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tallyvec.errors import ConfigError

_MIB = 2**20
_SGE_MEMORY = re.compile(r"\b(\w*(mem|rss|ram)\w*|[hs]_data|virtual_free|vf|mf)=", re.IGNORECASE)
_SGE_CORES = re.compile(r"\b(num_proc|slots|\w*threads?|\w*cores?|n?cpus?)=", re.IGNORECASE)


@dataclass(frozen=True)
class System:
    """The patterns match at the start of a line."""

    job_class: str
    listing: str  # prints a line for each waiting or running job, which starts with its number
    id_pattern: str  # the id and any cluster's name, in what a submission prints among the lines of a site's banner
    submit_options: tuple[str, ...] = ()
    error_pattern: str | None = None  # in the listing, a job that failed to start and stays queued
    details: str | None = None  # given a job's id, prints the reason for its error


SYSTEMS = {
    "slurm": System(
        "SLURMJob",
        "squeue --me --all --noheader '--format=%i %r'",
        r"(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?\s*$",
        submit_options=("--parsable",),
        error_pattern=r".* launch failed requeued held",
    ),
    "pbs": System("PBSJob", "qstat", r"(\d+(?:\[\])?(?:\.[\w.@:-]+)?)\s*$"),
    "sge": System(
        "SGEJob",
        "qstat",
        r"(?:Your job(?:-array)? |(?=\d+$))(\d+)",  # the number stands alone with -terse
        error_pattern=r"\s*(\S+\s+){4}E",  # the state follows the number, priority, name and user
        details="qstat -j",
    ),
    "lsf": System("LSFJob", "bjobs", r"Job <(\d+)> is submitted"),
    "htcondor": System(
        "HTCondorJob",
        "condor_q -af ClusterId JobStatus HoldReasonCode HoldReason",
        r".*submitted to cluster (\d+)",
        error_pattern=r"\d+ 5 (?!(1|15|16) )",  # held, but not by the user or while its input is spooled
    ),
}


def sge_requests(cores: int, memory: int, given: Sequence[str]) -> list[str]:
    """Directives that ask SGE for a job's cores and memory, unless the `given` requests do.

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
