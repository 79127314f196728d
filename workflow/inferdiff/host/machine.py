"""This machine's CPUs and memory, or the share of them that a container or SLURM grants."""

import errno
import os
import platform
import re
import shutil
from functools import cache
from pathlib import Path

import psutil

from inferdiff.errors import UserError
from inferdiff.records.hardware import Card, Host

MIB = 1 << 20
_CGROUPS = Path("/sys/fs/cgroup")
_KERNEL_CHOOSING_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile", "sve")


def check_platform() -> None:
    library, version = platform.libc_ver()
    if platform.system() != "Linux" or library != "glibc" or tuple(map(int, version.split(".")[:2])) < (2, 28):
        raise UserError("this system is not supported. Use Linux with glibc 2.28 or later; on Windows, WSL2.")


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


@cache
def cpu() -> str:
    info = _read(Path("/proc/cpuinfo")).split("\n\n")[0]
    name = re.search(r"^(?:model name|CPU part)\s*: (.*)", info, re.MULTILINE)
    flags = [flag for flag in _KERNEL_CHOOSING_FLAGS if flag in info.split()]
    return f"{name[1] if name else platform.machine()} ({', '.join(flags) or platform.machine()})"


def in_slurm_job() -> bool:
    return "SLURM_JOB_ID" in os.environ


def cores() -> int:
    allowed = len(os.sched_getaffinity(0))
    granted = os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(allowed, int(granted)) if granted.isdigit() else allowed


def idlest_cores(count: int) -> list[int]:
    """Takes a core's second hardware thread only when there are not enough cores."""
    load = psutil.cpu_percent(0.04, percpu=True)
    ranked = sorted(os.sched_getaffinity(0), key=lambda core: (load[core] if core < len(load) else 0, -core))
    first: dict[str, int] = {}
    for core in ranked:
        siblings = _read(Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list"))
        first.setdefault(siblings or str(core), core)
    return list(dict.fromkeys([*first.values(), *ranked]))[: min(count, cores())]


@cache
def _cgroups(controller: str) -> list[Path]:
    """Ours and its ancestors, in either version of cgroups."""
    folders = []
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            folders += [_CGROUPS / controllers / part for part in (own, *own.parents)]
    return [folder for folder in folders if folder.is_dir()]


def cpu_quota() -> float | None:
    """In cores."""
    quotas = []
    for folder in _cgroups("cpu"):
        pair = _read(folder / "cpu.max").split() or [_read(folder / f"cpu.cfs_{x}_us") for x in ("quota", "period")]
        if all(number.isdigit() for number in pair):
            quotas.append(int(pair[0]) / int(pair[1]))
    return min(quotas, default=None)


@cache
def _memory_limits() -> dict[Path, int]:
    total = psutil.virtual_memory().total
    texts = {one: _read(one / "memory.max") or _read(one / "memory.limit_in_bytes") for one in _cgroups("memory")}
    return {folder: int(text) for folder, text in texts.items() if text.isdigit() and int(text) < total}


def granted_bytes() -> int | None:
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        return megabytes * MIB
    return int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * cores() * MIB or None


def memory_bytes() -> int:
    total = int(psutil.virtual_memory().total)
    return min(total, *_memory_limits().values(), granted_bytes() or total)


def free_bytes() -> int:
    """What can still be taken without swapping or a kill."""
    free = [psutil.virtual_memory().available]
    for folder, limit in _memory_limits().items():
        counters = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
        held = (counters.get(name, 0) for name in ("anon", "shmem", "total_rss", "total_shmem"))
        free.append(limit - sum(map(int, held)))
    return int(min(free))


@cache
def host(card: Card | None = None) -> Host:
    system = f"Linux {platform.release()}, glibc {platform.libc_ver()[1]}"
    return Host(platform.node(), cpu(), cores(), memory_bytes(), system, card)


def check_scratch() -> None:
    """A framework that cannot write a temporary file fails in many ways, none of which is the model's fault."""
    folder = os.environ.get("TMPDIR", "/tmp")
    if os.path.isdir(folder) and shutil.disk_usage(folder).free < MIB:
        raise OSError(errno.ENOSPC, "", folder)
