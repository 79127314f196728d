"""Starts and ends programs, and puts bounds on our own process."""

import ctypes
import mmap
import resource
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


class _OutOfTime(BaseException):
    """Not an Exception, since the code that it interrupts may catch those."""


def die_with_parent() -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def start(command: Sequence[str | Path], apart: bool = False, **options: Any) -> subprocess.Popen[Any]:
    return subprocess.Popen(command, process_group=0 if apart else None, preexec_fn=die_with_parent, **options)


def _out_of_time(*_: object) -> None:
    raise _OutOfTime


@contextmanager
def within(room_bytes: int, cpu_s: float | None = None) -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_AS)
    mapped_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    most = min([mapped_bytes + room_bytes, *(limit for limit in limits if limit != resource.RLIM_INFINITY)])
    resource.setrlimit(resource.RLIMIT_AS, (most, limits[1]))
    handler = signal.signal(signal.SIGPROF, _out_of_time)
    try:
        try:
            signal.setitimer(signal.ITIMER_PROF, cpu_s or 0)
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except _OutOfTime:
        raise TimeoutError from None
    finally:
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def prime(size_bytes: int) -> None:
    with mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as area:
        with suppress(OSError):
            area.madvise(mmap.MADV_HUGEPAGE)
        area[:: mmap.PAGESIZE] = bytes(len(range(0, size_bytes, mmap.PAGESIZE)))


def filling_memory(byte: int) -> dict[str, str]:
    """glibc cannot fill with 255."""
    return {"GLIBC_TUNABLES": f"glibc.malloc.perturb={byte ^ 0xFF}:glibc.malloc.tcache_count=0"}
