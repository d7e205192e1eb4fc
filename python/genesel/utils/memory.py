"""The memory that this process may still allocate."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_LIST = Path("/proc/self/cgroup")


def get_available_bytes() -> int:
    """Return the minimum over the machine, cgroups, the SLURM job and resource limits."""
    import psutil

    process = psutil.Process()
    usage = process.memory_info()
    available = [psutil.virtual_memory().available]
    for path in _iterate_cgroup_limit_paths():
        with suppress(OSError, ValueError):
            available.append(int(path.read_bytes()) - usage.rss)
    if slurm_limit := _get_slurm_limit_bytes():
        available.append(slurm_limit - usage.rss)
    if psutil.LINUX:
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            limit = process.rlimit(resource)[0]
            if limit != psutil.RLIM_INFINITY:
                available.append(limit - used)
    return min(available)


def _iterate_cgroup_limit_paths() -> Iterator[Path]:
    """Yield the memory limit files of this process's cgroup and its ancestors, in v1 and v2."""
    groups = {Path("/")}
    with suppress(OSError):
        for line in _CGROUP_LIST.read_bytes().splitlines():
            _, controllers, group = os.fsdecode(line).split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                groups.update([Path(group), *Path(group).parents])
    for directory in (group.relative_to("/") for group in groups):
        yield _CGROUP_ROOT / directory / "memory.max"
        yield _CGROUP_ROOT / "memory" / directory / "memory.limit_in_bytes"


def _get_slurm_limit_bytes() -> int:
    """Return 0 for no limit. Some sites enforce the limit by polling instead of by a cgroup."""
    per_node, per_cpu, cpu_count = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (per_node or per_cpu * cpu_count) << 20
