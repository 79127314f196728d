"""The leak probe: repeats inferences, and whole cycles of load and release, until memory is flat."""

import time
from typing import Any

from msgspec import structs

from inferdiff.probes.launch import Launch
from inferdiff.probes.leak.record import Leak
from inferdiff.probes.outputs import passes
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.measurement import Series
from inferdiff.records.model import Model
from inferdiff.records.outputs import Pass
from inferdiff.stats import growth
from inferdiff.system import OS
from inferdiff.system.machine import MIB
from inferdiff.workloads import shapes, variety

_ENOUGH_GROWTH = 256 * MIB
_ENOUGH_HELD = 20  # descriptors or threads
_MOST_HELD = 400  # well under the usual limit of 1,024
_CHEAP_S = 0.7  # A series runs at least this long even when flat, so that smaller leaks show.
# A fast model's series is mostly snapshots, so it also goes on to so many repeats, if those take no longer than this.
_CHEAP_REPEATS, _CHEAP_REPEATS_S = 1024, 0.3
_NEW_SHAPES = 128


def sources_of(model: Model) -> dict[str, list[float] | list[str] | None]:
    """For each input whose values may change, their range or words. None stands for the user's own floats."""
    sources: dict[str, list[float] | list[str] | None] = {}
    for input_ in model.inputs:
        if input_.range and input_.range[0] < input_.range[1]:
            sources[input_.name] = input_.range
        elif len(input_.words) > 1:
            sources[input_.name] = input_.words
        elif input_.file and input_.dtype[0] == "f" and variety.is_large(input_):
            sources[input_.name] = None
    return sources


def _first_pass(probe: ProbeProcess, result: Leak, budget_s: float) -> dict[str, Any]:
    """Runs each sample or shape once, while it is new. Returns the cycle over those that it had time for."""
    model = probe.launch.model
    others = shapes.up_to_the_largest(model.inputs, _NEW_SHAPES) if model.varies and not model.samples else []
    length = max(len(model.stored), len(others) + 1)
    cycle = {"sources": sources_of(model), "shapes": others, "length": length}
    started, covered = time.monotonic(), 0
    while covered < length > 1 and (covered < 2 or time.monotonic() - started < budget_s):
        count = min(covered // 8 + 1, length - covered) * (model.steps or 1)
        answer = probe.call("repeat", count=count, loads=False, seconds=0.5, **cycle)
        covered = answer["begun"]
        if model.varies:
            result.shapes.append((answer["shapes"], probe.snapshot(trim=True)))
    return cycle | {"length": max(covered, 1)}


def _follow(probe: ProbeProcess, rule: growth.Rule, budget_s: float, **cycle: Any) -> Series:
    started = time.monotonic()
    series: Series = []
    count, repeating_s = 0, 0.0
    while True:
        began = time.monotonic()
        count += probe.call("repeat", count=max(count // 20, 1), loads=rule.loads, seconds=0.5, **cycle)["done"]
        repeating_s += time.monotonic() - began
        series.append((count, probe.snapshot(trim=True)))
        elapsed = time.monotonic() - started
        first, last = series[0][1], series[-1][1]
        grown = max(last.resident_bytes - first.resident_bytes, (last.gpu_bytes or 0) - (first.gpu_bytes or 0))
        held = max((last.descriptors or 0) - (first.descriptors or 0), (last.threads or 0) - (first.threads or 0))
        # A series that is a few points short of any verdict may take up to twice its time.
        nearly_enough = len(series) < growth.LEAST_POINTS < len(series) * 2 * budget_s / elapsed
        if (elapsed > budget_s and not nearly_enough) or held > _MOST_HELD:
            return series
        is_plain = grown > _ENOUGH_GROWTH or held > _ENOUGH_HELD
        if count >= rule.to_call_a_leak and is_plain and growth.judge(series, rule).verdict == "leak":
            return series
        goes_on = elapsed < _CHEAP_S or (count < _CHEAP_REPEATS and repeating_s < _CHEAP_REPEATS_S)
        goes_on |= growth.may_hide_a_leak(series, rule)
        if count >= rule.to_stop and not goes_on and growth.judge(series, rule).verdict == "flat":
            return series


def _note_peak(launch: Launch, when: str, series: Series, with_growth: bool) -> None:
    """What a leak adds depends on how long it ran, so without growth only the spikes above the first level count."""
    highest = 0
    for count, snapshot in series:
        if not OS.resets_peaks() and snapshot.peak_bytes <= highest:  # an earlier peak, which was not met again
            snapshot = structs.replace(snapshot, peak_bytes=snapshot.resident_bytes)
        highest = max(highest, snapshot.peak_bytes)
        grown = 0 if with_growth else max(snapshot.anonymous_bytes - series[0][1].anonymous_bytes, 0)
        peak = launch.note_peak(when, snapshot.private_peak_bytes - grown, count)
        peak.mapped_bytes = snapshot.mapped_bytes


def measure(launch: Launch, result: Leak, budget_s: float | None = None) -> None:
    started, budget_s = time.monotonic(), budget_s or launch.context.budget_s
    # Python's own allocator would hide its objects from the heap's count; huge pages move in steps of 2 MiB.
    with ProbeProcess(launch, variables={"PYTHONMALLOC": "malloc"}, small_pages=True, watch_gpu=True) as probe:
        probe.ready()
        result.reloads = not launch.model.is_program
        result.imported = probe.snapshot()
        probe.call("load")
        probe.first_inference()
        if result.reloads:
            probe.call("release")
            result.released = probe.snapshot()
            result.trimmed = probe.snapshot(trim=True)
            # Inferences go first: a cache of the whole process that they fill would look like a leak of the loads.
            probe.call("load")
        try:
            cycle = _first_pass(probe, result, budget_s / 8)
        except ProbeError as error:
            if error.status == "failed" and launch.model.varies and not launch.model.samples:
                error.message = f"At a shape up to `max_shape`: {error.message}\n{shapes.ADVICE}"
            raise
        result.inferences = _follow(probe, growth.INFERENCES, budget_s / (1 + result.reloads), **cycle)
        is_flat = growth.judge(result.inferences, growth.INFERENCES).verdict == "flat"
        _note_peak(launch, "over many inferences", result.inferences, with_growth=is_flat)
        result.seen = Pass(launch.subject.threads, [], [])
        passes.add_first_again(probe, shapes.LATE[1], result.seen)
        if result.reloads:
            probe.call("release")
            result.loads = _follow(probe, growth.LOADS, max(budget_s - (time.monotonic() - started), budget_s / 3))
        if result.reloads and (is_flat or OS.resets_peaks()):  # or the peak would hold what the inferences leaked
            _note_peak(launch, "over many loads", result.loads, with_growth=False)  # loading fragments the heap
    if time.monotonic() - started > budget_s / 3:  # the least that one of its series gets
        result.spent_budget_s = budget_s
