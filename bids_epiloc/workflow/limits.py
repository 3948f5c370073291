"""The CPUs and memory that this process may use: by its affinity, and by its control groups, v1 or v2.

Slurm and systemd set their limits on a nested group. joblib and Dask read only the topmost, so they would miss them.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    """Read a kernel file's words. There are none on a system that lacks it."""
    try:
        return path.read_text().split()
    except OSError:
        return []


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it, since the limits of all of them hold."""
    for line in _words(MEMBERSHIP):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        mount = CGROUPS / controller if controllers else CGROUPS  # v2 lists no controllers, and has one tree
        inside = Path(group.lstrip("/"))
        yield from (mount / folder for folder in (inside, *inside.parents))


def granted_cpus() -> int:
    """Count the CPUs to use, so that a job with 2 of a node's 128 cores counts 2."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        share = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(share) == 2 and share[0].isdecimal():  # "max" and -1 mean no limit
            counts.append(math.ceil(int(share[0]) / int(share[1])))
    return min(counts)


def memory_limit_mb() -> float:
    """Find the tightest memory limit of the control groups. It is infinite if there is none."""
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [word for group in _groups("memory") for name in names for word in _words(group / name)]
    return min((int(limit) // 2**20 for limit in limits if limit.isdecimal()), default=math.inf)


def installed_mb() -> int:
    """Give the machine's memory."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20
