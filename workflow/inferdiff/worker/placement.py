"""Proof that the GPU does an inference's work, whatever the framework claims.

We fill the GPU with a kernel that lasts several inferences, and then start one. An inference that needs the GPU
has to wait for that kernel. One that runs on the CPU ends long before it.
"""

from __future__ import annotations

import time
from typing import Callable

from inferdiff.worker import driver
from inferdiff.worker.adapter import UnavailableError
from inferdiff.worker.kernel import Kernel

_SHORTEST_HOLD_S = 0.1
_LONGEST_HOLD_S = 20.0
_LONGEST_HOLD_WITH_TIME_LIMIT_S = 1.5  # a GPU that drives a display aborts kernels after 2 s or more
_INFERENCES_IN_A_HOLD = 3
_HEAD_START_S = 0.01  # for our kernel to take its place


class _CannotTellError(Exception):
    """The test itself does not work here."""


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _waits(kernel: Kernel, action: Callable[[], object], hold_s: float) -> bool:
    """The best of three trials, so that one stall of the machine or the GPU decides nothing."""
    trials: list[bool] = []
    while max(trials.count(True), trials.count(False)) < 2:
        started = time.perf_counter()
        kernel.start(hold_s, fill_gpu=True)
        time.sleep(_HEAD_START_S)
        action()
        trials.append(time.perf_counter() - started > 0.9 * hold_s)
        kernel.wait()
    return trials[-1]


def _uses_gpu(infer: Callable[[], object]) -> bool:
    gpu = driver.Driver()
    kernel, control = Kernel(gpu), Kernel(gpu)
    if not _waits(kernel, lambda: control.run(0), _SHORTEST_HOLD_S):
        raise _CannotTellError("our test kernel does not keep other kernels off this GPU")
    # The first inferences also allocate and load kernels, which waits for the GPU without computing on it.
    inference_s = min(_seconds(infer) for _ in range(2))
    hold_s = _SHORTEST_HOLD_S + _INFERENCES_IN_A_HOLD * inference_s
    if hold_s > (_LONGEST_HOLD_WITH_TIME_LIMIT_S if kernel.has_time_limit else _LONGEST_HOLD_S):
        raise _CannotTellError(f"an inference takes {inference_s:.1f} s, which is too long for our test")
    return _waits(kernel, infer, hold_s)


def require_gpu(infer: Callable[[], object], proven_otherwise: bool = False) -> None:
    """Raises unless `infer` runs a kernel on the GPU. It is called up to five times, so its times are no figures.

    With `proven_otherwise`, the framework has listed the kernels that it ran on the GPU. That then suffices on a
    GPU where our test does not work.
    """
    obstacle = driver.obstacle()
    try:
        if obstacle:
            raise _CannotTellError(obstacle)
        if not _uses_gpu(infer):
            raise UnavailableError("the inference ran on the CPU: it ended while the GPU was fully occupied.")
    except (_CannotTellError, driver.DriverError) as error:
        if not proven_otherwise:
            raise UnavailableError(
                f"there is no proof that the GPU did the work: {error}. `inferdiff doctor --gpu` tests the GPU."
            ) from None
