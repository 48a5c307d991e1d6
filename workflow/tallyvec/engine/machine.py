"""These functions find this machine's limits on memory and cores, and return freed memory to the system."""

import contextlib
import ctypes
import logging
import os
import sys
from pathlib import Path

from tallyvec.sizes import format_size

AUTO_SHARE = 0.6  # of the machine's memory; of all of it, not the free part, so that a rerun makes the same plan
LIMIT_SHARE = 0.85  # of a limit that is set for this job
_CGROUP_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")
_SLURM_UNIT = 1 << 20  # bytes in what SLURM calls a megabyte

logger = logging.getLogger(__name__)


def auto_memory(root: Path = Path("/")) -> int:
    """Return the limit for `compute.memory: auto`, from the machine's memory and any cgroup or SLURM limit."""
    import psutil

    cgroup_limits = [limit for folder in _cgroup_folders(root) for limit in _numbers_in(folder, _CGROUP_LIMITS)]
    candidates = [
        (AUTO_SHARE, psutil.virtual_memory().total, "the machine's memory"),
        *((LIMIT_SHARE, limit, "a cgroup's limit") for limit in cgroup_limits),
        *((LIMIT_SHARE, limit, "the SLURM job's memory") for limit in _slurm_limits()),
    ]
    share, whole, source = min(candidates, key=lambda candidate: candidate[0] * candidate[1])
    logger.info("compute.memory: auto is %s, %.0f%% of %s", format_size(share * whole), 100 * share, source)
    return int(share * whole)


def _slurm_limits() -> list[int]:
    """Return the memory that SLURM gave this job on this node. Not every site enforces it with a cgroup."""
    cpus = _slurm_number("SLURM_CPUS_ON_NODE") or _slurm_number("SLURM_CPUS_PER_TASK") or 1
    given = (_slurm_number("SLURM_MEM_PER_NODE"), _slurm_number("SLURM_MEM_PER_CPU") * cpus)
    return [size * _SLURM_UNIT for size in given if size]  # 0 stands for all of the node's memory


def _slurm_number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def available_memory(root: Path = Path("/")) -> int:
    """Return the bytes that this process could take now, without swapping or passing a limit."""
    import psutil

    own = resident_memory()
    spare = [psutil.virtual_memory().available, *(limit - own for limit in _slurm_limits())]
    for folder in _cgroup_folders(root):
        spare += [limit - max(own, _cgroup_use(folder)) for limit in _numbers_in(folder, _CGROUP_LIMITS)]
    return max(0, min(spare))


def _cgroup_folders(root: Path) -> list[Path]:
    """List this process's control group and its ancestors, in either version of cgroups.

    Dask reads only the root's limit, and so misses that of a batch job or a systemd unit.
    """
    folders = []
    with contextlib.suppress(OSError):
        for entry in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = entry.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount = root / "sys/fs/cgroup" / ("memory" if controllers else "")
            own = Path(group.lstrip("/"))
            folders += [mount / folder for folder in (own, *own.parents)]
    return folders


def _cgroup_use(folder: Path) -> int:
    """Return a control group's memory use without its page cache, which the kernel gives up on demand."""
    used = sum(_numbers_in(folder, ("memory.current", "memory.usage_in_bytes")))
    with contextlib.suppress(OSError, ValueError):
        figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        for name in ("active_file", "inactive_file"):
            used -= int(figures.get(f"total_{name}", figures.get(name, 0)))  # in version 1, total_ has the subgroups
    return used


def _numbers_in(folder: Path, names: tuple[str, ...]) -> list[int]:
    numbers = []
    for name in names:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            numbers.append(int((folder / name).read_text()))
    return numbers


def auto_workers() -> int:
    from dask.system import cpu_count

    logger.info("compute.workers: auto is %d, the cores that this process may use", cpu_count())
    return cpu_count()


def resident_memory() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def return_free_memory(above: int = 0) -> None:
    """Return freed memory to the system if the RSS exceeds `above`. Otherwise glibc keeps it for each thread."""
    if sys.platform == "linux" and resident_memory() > above:
        with contextlib.suppress(AttributeError):  # another C library
            ctypes.CDLL(None).malloc_trim(0)
