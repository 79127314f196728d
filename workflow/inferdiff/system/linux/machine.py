"""The CPUs and the memory, and what cgroups grant of them."""

import os
import platform
import re
from functools import cache
from pathlib import Path

import psutil

from inferdiff.errors import UserError
from inferdiff.system import common

_CGROUPS = Path("/sys/fs/cgroup")


_KERNEL_CHOOSING_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile", "sve")


def set_up() -> None:
    common.print_in_utf8()
    library, version = platform.libc_ver()
    if library != "glibc" or tuple(map(int, version.split(".")[:2])) < (2, 28):
        raise UserError("this Linux is not supported. Use one with glibc 2.28 or later.")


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


def memory_limits() -> list[int]:
    return list(_memory_limits().values())


def room_within_limits() -> list[int]:
    rooms = []
    for folder, limit in _memory_limits().items():
        counters = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
        rooms.append(limit - sum(int(counters.get(name, 0)) for name in ("anon", "shmem", "total_rss", "total_shmem")))
    return rooms


def description() -> str:
    return f"Linux {platform.release()}, glibc {platform.libc_ver()[1]}"


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0)


def physical_core(core: int) -> str:
    return _read(Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")) or str(core)


def resets_peaks() -> bool:
    return os.access("/proc/self/clear_refs", os.W_OK)


def cpu_use() -> tuple[float, float, float]:
    allowed = allowed_cores()
    cores = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in allowed]
    own_s = sum(os.times()[:4])  # with that of children that have ended
    return sum(one.user + one.nice + one.system for one in cores), sum(one.steal for one in cores), own_s


def swapped_bytes() -> int:
    swap = psutil.swap_memory()
    return swap.sin + swap.sout
