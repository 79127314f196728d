"""Times a call without the time that it waited for a core. A sleep, or a wait for a lock or a disk, counts."""

from __future__ import annotations

import contextlib
import os
import resource
import time
from collections import deque
from typing import Any, Callable

from inferdiff.worker.clock import Clock, Lap

_LEAST_OWN_SHARE = 0.4  # of the busiest thread's work. A caller that does less has handed the work over.
_LEAST_HELP = 0.005  # of it. A thread that does less is taken for idle.
_RECENT_CALLS = 16


def _has_accounting() -> bool:
    """Sandboxes such as gVisor keep none, and their CPU clocks are too coarse to stand in for it."""
    with contextlib.suppress(OSError), open("/proc/self/schedstat") as file:
        return file.read().split()[2:] not in ([], ["0"])
    return False


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def _threads() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/task")]


def _thread_s(thread: int) -> float:
    """The clock of the whole process lags by a tick for the threads on other cores."""
    with contextlib.suppress(OSError):  # it has ended
        return time.clock_gettime(~thread << 3 | 6)
    return 0


class _Queues:
    """How long some threads have waited for a core."""

    def __init__(self, threads: list[int]) -> None:
        self.files = []
        for thread in threads:
            with contextlib.suppress(OSError):  # it has ended
                self.files.append(open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0))  # noqa: SIM115

    def seconds(self) -> float:
        nanoseconds = 0
        for file in self.files:
            with contextlib.suppress(OSError):
                nanoseconds += int(os.pread(file.fileno(), 80, 0).split()[1])
        return nanoseconds / 1e9


class Stopwatch(Clock):
    """Follows one thread. Where the process's other threads take its core, their work is the call's own."""

    def __init__(self, cores: int, thread: int, helpers: list[int]) -> None:
        self.cores, self.thread, self.is_caller = cores, thread, thread == os.getpid()
        self.others = [other for other in _threads() if other != thread]
        self.own, self.helpers = _Queues([thread]), _Queues(helpers)
        self.recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_CALLS)

    def _worked_s(self) -> list[float]:
        """Its own first. On one core the process's clock is exact, and also counts threads that come and go."""
        if self.cores > 1:
            return [_thread_s(thread) for thread in (self.thread, *self.others)]
        own_s = _thread_s(self.thread)
        return [own_s, time.process_time() - own_s]

    def _chosen_s(self, slept_s: float, held_up_s: float) -> float:
        """A thread also sleeps while a helper waits for a core. What the luckiest recent call had is no such sleep."""
        self.recent.append((slept_s, held_up_s))
        least_slept_s, least_held_up_s = map(min, zip(*self.recent))
        return float(max(slept_s - (held_up_s - least_held_up_s), least_slept_s))

    def time(self, call: Callable[[], Any]) -> Lap:
        held_up_s, sleeps, queued_s, before = self.helpers.seconds(), _sleeps(), self.own.seconds(), self._worked_s()
        started = time.perf_counter()
        result = call()
        wall_s = time.perf_counter() - started
        own_s, *others = (max(after - earlier, 0) for earlier, after in zip(before, self._worked_s()))
        crowding_s = sum(sorted(others, reverse=True)[self.cores - 1 :]) / self.cores
        work_s, slept_s = min(max(own_s + crowding_s, 1e-9), wall_s), 0.0
        # Without a sleep the work is the whole time, which also leaves out what a hypervisor took.
        if _sleeps() != sleeps or not self.is_caller:
            slept_s = max(wall_s - work_s - max(self.own.seconds() - queued_s - crowding_s, 0), 0)
        chosen_s = self._chosen_s(slept_s, self.helpers.seconds() - held_up_s)
        return Lap(result, work_s + chosen_s, work_s, wall_s - work_s - chosen_s, slept_s - chosen_s)


class Watcher:
    """Sees which threads do a model's work, so that a stopwatch can follow them."""

    def __init__(self) -> None:
        self.started = {thread: _thread_s(thread) for thread in _threads()} if _has_accounting() else {}

    def clock(self, cores: int, has_watched: bool) -> Clock:
        if not (cores and self.started):
            return Clock()
        if not has_watched:
            return Stopwatch(cores, os.getpid(), [])
        worked = {thread: _thread_s(thread) - self.started.get(thread, 0) for thread in _threads()}
        busiest = max(worked, key=worked.__getitem__)
        followed = os.getpid() if worked[os.getpid()] >= _LEAST_OWN_SHARE * worked[busiest] else busiest
        helpers = [one for one in worked if one != followed and worked[one] > _LEAST_HELP * worked[busiest]]
        return Stopwatch(cores, followed, helpers)
