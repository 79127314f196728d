"""The leak probe: repeats inferences, and whole cycles of load and release, until memory is flat."""

import time

from inferdiff.host.machine import MIB
from inferdiff.measure.launch import Launch
from inferdiff.measure.process import ProbeProcess
from inferdiff.records.leak import Leak, Series
from inferdiff.stats import growth

_ENOUGH_GROWTH = 256 * MIB
_ENOUGH_DESCRIPTORS = 400  # well under the usual limit of 1,024
_CHEAP_S = 0.7  # flat sooner than this, it goes on, to see smaller leaks


def _follow(probe: ProbeProcess, rule: growth.Rule, budget_s: float) -> Series:
    largest = {one.name: one.max_shape for one in probe.launch.model.inputs if one.max_shape and not rule.loads}
    started = time.monotonic()
    series: Series = []
    count = 0
    while True:
        count += probe.call("repeat", count=max(count // 20, 1), loads=rule.loads, largest=largest, seconds=0.5)
        series.append((count, probe.snapshot(trim=True)))
        elapsed = time.monotonic() - started
        first, last = series[0][1], series[-1][1]
        grown = max(last.anonymous_bytes - first.anonymous_bytes, (last.gpu_bytes or 0) - (first.gpu_bytes or 0))
        held = max(last.descriptors - first.descriptors, last.threads - first.threads)
        if elapsed > budget_s or held > _ENOUGH_DESCRIPTORS:
            return series
        if count >= rule.to_call_a_leak and grown > _ENOUGH_GROWTH and growth.judge(series, rule).verdict == "leak":
            return series
        if count >= rule.to_stop and elapsed > _CHEAP_S and growth.judge(series, rule).verdict == "flat":
            return series


def measure(launch: Launch, result: Leak, budget_s: float) -> None:
    started = time.monotonic()
    # Python's own allocator would hide its objects from the heap's count; huge pages move in steps of 2 MiB.
    with ProbeProcess(launch, variables={"PYTHONMALLOC": "malloc"}, small_pages=True, watch_card=True) as probe:
        probe.ready()
        result.imported = probe.snapshot()
        probe.call("load")
        probe.first_inference()
        probe.call("release")
        result.released = probe.snapshot()
        result.trimmed = probe.snapshot(trim=True)
        # Inferences go first: a cache of the whole process that they fill would look like a leak of the loads.
        probe.call("load")
        result.inferences = _follow(probe, growth.INFERENCES, budget_s / 2)
        probe.call("release")
        result.loads = _follow(probe, growth.LOADS, max(budget_s - (time.monotonic() - started), budget_s / 3))
