"""Times a call without the time that it waited for a core. A sleep, or a wait for a lock or a disk, counts."""

from __future__ import annotations

import contextlib
import os
import resource
import time
from typing import Any, Callable

_LEAST_OWN_SHARE = 0.4  # of a core's part of the work. A caller that does less has handed the work to other threads.


def _has_accounting() -> bool:
    """Sandboxes such as gVisor keep none, and their CPU clocks are too coarse to stand in for it."""
    with contextlib.suppress(OSError), open("/proc/self/schedstat") as file:
        return file.read().split()[2:] not in ([], ["0"])
    return False


def _thread_s(thread: int) -> float:
    """The clock of the whole process lags by a tick for the threads on other cores."""
    with contextlib.suppress(OSError):  # it has ended
        return time.clock_gettime(~thread << 3 | 6)
    return 0


class Clock:
    """The plain time, for work that goes on while its caller waits for a core, as on a GPU."""

    def time(self, call: Callable[[], Any]) -> tuple[Any, float, float, float]:
        """The result, the seconds, how many of those were work on the CPU, and the seconds that were left out."""
        started = time.perf_counter()
        result = call()
        return result, time.perf_counter() - started, 0, 0


class Stopwatch(Clock):
    """Follows the calling thread. It reads the work of all threads where they share cores, or do it in its place."""

    def __init__(self, cores: int, crowded: bool, delegates: bool) -> None:
        self.cores = cores
        self.threads = [int(name) for name in os.listdir("/proc/self/task")]
        self.work_s: Callable[[], float] = time.thread_time
        if crowded or delegates:
            self.work_s = time.process_time if cores == 1 else self._pooled_s
        self.delegates = delegates
        self.queues = []
        for thread in self.threads if delegates else [os.getpid()]:
            with contextlib.suppress(OSError):
                self.queues.append(open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0))  # noqa: SIM115

    def _pooled_s(self) -> float:
        return sum(map(_thread_s, self.threads)) / self.cores

    def _queued_s(self) -> float:
        nanoseconds = 0
        for queue in self.queues:
            with contextlib.suppress(OSError):
                nanoseconds += int(os.pread(queue.fileno(), 80, 0).split()[1])
        return nanoseconds / 1e9 / (self.cores if self.delegates else 1)

    def time(self, call: Callable[[], Any]) -> tuple[Any, float, float, float]:
        sleeps, queued_s, work_s = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, self._queued_s(), self.work_s()
        started = time.perf_counter()
        result = call()
        wall_s = time.perf_counter() - started
        seconds = work_s = min(max(self.work_s() - work_s, 1e-9), wall_s)
        # Without a sleep the work is the whole time, which also leaves out what a hypervisor took.
        if resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw != sleeps:
            seconds = max(wall_s - (self._queued_s() - queued_s), work_s)
        return result, seconds, work_s, wall_s - seconds


class Watcher:
    """Sees which threads work while a model warms up, and gives the clock that suits them."""

    def __init__(self, cores: int, threads: int) -> None:
        self.cores, self.crowded = cores, cores == 1 or threads > cores
        self.own_s, self.all_s = time.thread_time(), time.process_time()

    def clock(self, has_watched: bool) -> Clock:
        if not (self.cores and _has_accounting()):
            return Clock()
        own_s, all_s = time.thread_time() - self.own_s, time.process_time() - self.all_s
        return Stopwatch(self.cores, self.crowded, has_watched and own_s < _LEAST_OWN_SHARE * all_s / self.cores)
