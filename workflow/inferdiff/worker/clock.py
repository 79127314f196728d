"""The plainest way to time a call."""

from __future__ import annotations

import time
from typing import Any, Callable, NamedTuple


class Lap(NamedTuple):
    result: Any
    seconds: float
    work_s: float = 0  # the part of them that ran on the CPU
    left_out_s: float = 0
    excused_s: float = 0  # the part of that which it slept while a helper waited for a core


class Clock:
    """The plain time, where waits for a core are not known, or the work goes on meanwhile, as on a GPU."""

    def time(self, call: Callable[[], Any]) -> Lap:
        started = time.perf_counter()
        result = call()
        return Lap(result, time.perf_counter() - started)
