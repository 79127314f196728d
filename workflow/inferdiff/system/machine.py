"""This machine's CPUs and memory, or the share of them that a container or SLURM grants."""

import errno
import os
import platform
import shutil
from functools import cache

import psutil

from inferdiff import locations
from inferdiff.records.hardware import Gpu, Host
from inferdiff.system import OS

MIB = 1 << 20


def cores() -> int:
    allowed = len(OS.allowed_cores())
    granted = os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(allowed, int(granted)) if granted.isdigit() else allowed


def idlest_cores(count: int) -> list[int]:
    """Takes a core's second hardware thread only when there are not enough cores."""
    load = psutil.cpu_percent(0.04, percpu=True)
    ranked = sorted(OS.allowed_cores(), key=lambda core: (load[core] if core < len(load) else 0, -core))
    first: dict[str, int] = {}
    for core in ranked:
        first.setdefault(OS.physical_core(core), core)
    return list(dict.fromkeys([*first.values(), *ranked]))[: min(count, cores())]


def granted_bytes() -> int | None:
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        return megabytes * MIB
    return int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * cores() * MIB or None


def memory_bytes() -> int:
    total = int(psutil.virtual_memory().total)
    return min(total, *OS.memory_limits(), granted_bytes() or total)


def free_bytes() -> int:
    """What can still be taken without swapping or a kill."""
    return int(min([psutil.virtual_memory().available, *OS.room_within_limits()]))


@cache
def host(gpu: Gpu | None = None) -> Host:
    return Host(platform.node(), OS.cpu(), cores(), memory_bytes(), OS.description(), gpu)


def check_scratch() -> None:
    """A framework that cannot write a temporary file fails in many ways, none of which is the model's fault."""
    folder = locations.scratch()
    if os.path.isdir(folder) and shutil.disk_usage(folder).free < MIB:
        raise OSError(errno.ENOSPC, "", folder)
