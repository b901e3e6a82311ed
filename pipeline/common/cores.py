"""How many cores this process was given, and how much memory there is."""

import os


def available_cores() -> int:
    """The CPU affinity, narrowed by a batch allocation or by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"))
    return max(1, min([cores or 1, *(int(limit) for limit in limits if limit.isdigit())]))


def machine_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
