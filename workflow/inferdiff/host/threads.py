"""Where the threads of a timed process run."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

_MOST_ELSEWHERE = 0.2  # of the CPU time


def run_times(pid: int) -> dict[int, int]:
    """The nanoseconds that each thread has run. A thread that has just ended, or a sandbox's, is left out."""
    times = {}
    for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            times[int(path.parent.name)] = int(path.read_bytes().split()[0])
    return times


def spread(pid: int, earlier: dict[int, int], cores: Sequence[int]) -> None:
    """Gives each thread that has worked since `earlier` a core of its own.

    Threads that wake together beside a busy neighbour often land on one core, and stay there for a whole round.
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
