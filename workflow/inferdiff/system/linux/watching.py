"""What another process uses, and where its threads run."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import psutil

_MOST_ELSEWHERE = 0.2  # of the CPU time
_LIBRARY = re.compile(r"\.so(\.\d+)*$|/bin/python[^/]*$")


def run_times(pid: int) -> dict[int, int]:
    """A thread that has just ended, or a sandbox's, is left out."""
    times = {}
    for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            times[int(path.parent.name)] = int(path.read_bytes().split()[0])
    return times


def spread(pid: int, earlier: dict[int, int], cores: Sequence[int]) -> None:
    """Threads that wake together beside a busy neighbour often land on one core, and stay there for a whole round.
    Nothing is done where more threads work than there are cores, or where the framework has placed them itself.
    """
    worked = {thread: total - earlier.get(thread, 0) for thread, total in run_times(pid).items()}
    busiest = sorted(worked, key=worked.__getitem__, reverse=True)[: len(cores)]
    if len(busiest) < len(cores) or sum(map(worked.__getitem__, busiest)) < (1 - _MOST_ELSEWHERE) * sum(
        worked.values()
    ):
        return
    with contextlib.suppress(ProcessLookupError):
        if all(os.sched_getaffinity(thread) == set(cores) for thread in busiest):
            for thread, core in zip(sorted(busiest), cores, strict=True):
                os.sched_setaffinity(thread, [core])


def confine(pid: int, cores: Sequence[int]) -> None:
    """Each thread has an affinity of its own, and later ones inherit it."""
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            os.sched_setaffinity(int(thread), cores)


def waited_for_core_s(pid: int) -> float:
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/schedstat").read_bytes().split()[1]) / 1e9
    return 0


def private_bytes(pid: int) -> tuple[int, int]:
    with contextlib.suppress(OSError, KeyError):  # it has ended, or a sandbox does not tell
        kib = dict(re.findall(rb"(VmHWM|VmRSS|RssFile):\s*(\d+)", Path(f"/proc/{pid}/status").read_bytes()))
        mapped = int(kib[b"RssFile"])
        return (int(kib[b"VmRSS"]) - mapped) << 10, (int(kib[b"VmHWM"]) - mapped) << 10
    return 0, 0


def library_bytes(pid: int) -> int:
    with contextlib.suppress(psutil.Error, OSError):  # some sandboxes don't list mappings
        return sum(one.rss for one in psutil.Process(pid).memory_maps() if _LIBRARY.search(one.path))
    return 0


def major_faults(pid: int) -> int:
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[9])
    return 0
