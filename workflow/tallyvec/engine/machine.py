"""What this machine allows, and keeping a process's memory to what it really holds."""

import contextlib
import ctypes
import logging
import os
import sys
from pathlib import Path

import psutil

from tallyvec.sizes import format_size

AUTO_SHARE = 0.6  # of the machine's memory; of all of it, not the free part, so that a rerun makes the same plan
LIMIT_SHARE = 0.85  # of a limit that is set for this job
_SLURM_UNIT = 1 << 20  # bytes in what SLURM calls a megabyte

logger = logging.getLogger(__name__)


def auto_memory(root: Path = Path("/")) -> int:
    candidates = [
        (AUTO_SHARE, psutil.virtual_memory().total, "the machine's memory"),
        *((LIMIT_SHARE, limit, "a cgroup's limit") for limit in _cgroup_limits(root)),
        *((LIMIT_SHARE, limit, "the SLURM job's memory") for limit in _slurm_limits()),
    ]
    share, whole, source = min(candidates, key=lambda candidate: candidate[0] * candidate[1])
    logger.info("compute.memory: auto is %s, %.0f%% of %s", format_size(share * whole), 100 * share, source)
    return int(share * whole)


def _slurm_limits() -> list[int]:
    """What SLURM gave this job on this node. Not every cluster enforces that with a cgroup."""
    cpus = _slurm_number("SLURM_CPUS_ON_NODE") or _slurm_number("SLURM_CPUS_PER_TASK") or 1
    given = (_slurm_number("SLURM_MEM_PER_NODE"), _slurm_number("SLURM_MEM_PER_CPU") * cpus)
    return [size * _SLURM_UNIT for size in given if size]  # 0 stands for all of the node's memory


def _slurm_number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _cgroup_limits(root: Path) -> list[int]:
    """The limits of this process's control group and of those above it, in either version of cgroups."""
    limits = []
    with contextlib.suppress(OSError):
        for entry in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = entry.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount = root / "sys/fs/cgroup" / ("memory" if controllers else "")
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                    with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                        limits.append(int((mount / folder / name).read_text()))
    return limits


def auto_workers() -> int:
    from dask.system import cpu_count

    logger.info("compute.workers: auto is %d, the cores that this process may use", cpu_count())
    return cpu_count()


def return_free_memory(above: int = 0) -> None:
    """glibc keeps freed memory for each thread, where it still counts against the limit."""
    if sys.platform == "linux" and psutil.Process().memory_info().rss > above:
        with contextlib.suppress(AttributeError):  # another C library
            ctypes.CDLL(None).malloc_trim(0)
