"""A quick look at one generated model, in a process that goes on to look at thousands more.

These figures only choose what to measure properly. None of them is ever reported.
"""

from __future__ import annotations

import gc
import importlib
import time
from typing import Any, Callable

import numpy as np

from inferdiff.worker import memory
from inferdiff.worker.adapter import Adapter, Tensors, UnavailableError

_SLOW_S = 0.01  # one inference of this length is timed well enough for a first look
_MOST_OUTPUT_BYTES = 1 << 29  # more than any generated model gives, and the search could not hold much more
_PARTS = 4  # the heap is read after each of this many parts of the repeats
# The model before stays loaded until the next one is. Otherwise a framework may unload its plugins in between.
_previous: list[Adapter] = []


def write_arrays(path: str, groups: list[Tensors]) -> list[list[Any]]:
    """Writes bare bytes, since NumPy's own formats take longer than a small model's inference."""
    with open(path, "wb") as file:
        for group in groups:
            for array in group.values():
                file.write(np.ascontiguousarray(array).data)
    return [[[name, array.dtype.str, array.shape] for name, array in group.items()] for group in groups]


def read_arrays(path: str, layouts: list[list[Any]]) -> list[Tensors]:
    groups = []
    with open(path, "rb") as file:
        for layout in layouts:
            groups.append({name: np.empty(shape, dtype) for name, dtype, shape in layout})
            for array in groups[-1].values():
                file.readinto(array.reshape(-1).view(np.uint8).data)
    return groups


def _heap_growth(step: Callable[[], object], repeats: int) -> float:
    """Bytes for each repeat, in the part that grew least. The first part only fills caches."""
    count = max(repeats // _PARTS, 1)
    levels = [0] * _PARTS
    for part in range(_PARTS):
        for _ in range(count):
            step()
        levels[part] = memory.heap_bytes()
    return min(after - before for before, after in zip(levels, levels[1:])) / count


def _fastest(infer: Callable[[], object], clock: Callable[[], float], count: int) -> float:
    best = float("inf")
    for _ in range(count):
        started = clock()
        infer()
        best = min(best, clock() - started)
        if best > _SLOW_S:
            break
    return best


def _private_peak(before: dict[str, int]) -> int:
    """The peak since `before`, less the library pages that this model happened to be the first to touch."""
    after = memory.snapshot()
    return after["peak_bytes"] - (after["resident_bytes"] - after["anonymous_bytes"]) - before["anonymous_bytes"]


def _run(
    adapter: Adapter, feeds: list[Tensors], output_file: str, checks: dict[str, int], seen: dict[str, Any]
) -> None:
    if checks.get("memory"):
        _previous.clear()
        gc.collect()
        before = memory.snapshot(trim=True)
    adapter.load(feeds[0])
    _previous[:] = [adapter]
    outputs = []
    for feed in feeds:
        infer = adapter.bind(feed)
        named = {name: np.asarray(value) for name, value in adapter.name_outputs(infer()).items()}
        if sum(array.nbytes for array in named.values()) > _MOST_OUTPUT_BYTES:
            raise ValueError("the outputs are far larger than the model's")
        # A framework may write its next result into the same buffer.
        outputs.append(named if feed is feeds[-1] else {name: array.copy() for name, array in named.items()})
    seen["outputs"] = write_arrays(output_file, outputs)
    if checks.get("times"):
        # One thread's CPU time is its latency, and unlike the clock it stands still while others have the core.
        alone = adapter.threads == 1 and not adapter.on_cuda
        seen["latency_s"] = _fastest(infer, time.process_time if alone else time.perf_counter, checks["times"])
    if checks.get("memory"):
        seen["peak_bytes"] = _private_peak(before)
    if checks.get("inferences"):
        seen["leak_bytes"] = _heap_growth(infer, checks["inferences"])

    def reload() -> None:
        adapter.release()
        adapter.load(feeds[0])
        adapter.bind(feeds[0])()

    if checks.get("loads"):
        seen["load_leak_bytes"] = _heap_growth(reload, checks["loads"])


def examine(
    setup: dict[str, Any], model: dict[str, Any], feeds: list[Any], output_file: str, checks: dict[str, int]
) -> dict[str, Any]:
    """Loads a model, runs each feed, and makes the further `checks`. `model` is laid over the process's setup."""
    started = time.process_time()
    seen: dict[str, Any] = {"status": "ok"}
    arrays = read_arrays(*feeds)
    framework = importlib.import_module(f"inferdiff.frameworks.{setup['framework']}.adapter").Framework
    try:
        _run(framework({**setup, **model, "screening": True}), arrays, output_file, checks, seen)
    except OSError:  # a full disk says nothing about the model
        raise
    except Exception as error:
        seen = {"status": "unavailable" if isinstance(error, UnavailableError) else "failed", "message": str(error)}
    seen["cpu_s"] = time.process_time() - started
    return seen
