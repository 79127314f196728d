"""What a probe needs of its system. Where that is not Linux, the supervisor measures most things from outside."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from typing import Iterator

IS_PORTABLE = sys.platform != "linux" or os.environ.get("INFERDIFF_SYSTEM") == "portable"
HAS_CPU_CLOCK = sys.platform != "win32"  # There it moves in ticks of 16 ms.


def libc() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@contextlib.contextmanager
def inside(folder: str | None) -> Iterator[None]:
    away = os.getcwd()
    os.chdir(folder or away)
    try:
        yield
    finally:
        os.chdir(away)


def take_streams(greeting: str) -> tuple[int, int]:
    """Keeps standard input and output for the supervisor alone, since frameworks and programs use them too."""
    sys.stdout.flush()
    commands, answers = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.write(answers, f"{greeting}{os.getpid()}\n".encode())
    return commands, answers


if sys.platform == "win32":

    def peak_bytes() -> int:
        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS, whose second word is the peak working set
        ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return int(counters[1])

    def children_s() -> float:
        return 0

else:
    import resource

    def peak_bytes() -> int:
        """The most resident memory since the process began."""
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << (0 if sys.platform == "darwin" else 10)

    def children_s() -> float:
        """The CPU time of those that have ended."""
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
