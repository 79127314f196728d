"""Judges whether a version leaks or only retains, and whether that is new."""

import math

from inferdiff import words
from inferdiff.probes.leak.record import Leak
from inferdiff.probes.pair import MORE_BUDGET, More, Pair, Side
from inferdiff.records.finding import Observation
from inferdiff.records.leak import LeakResult, Retention
from inferdiff.records.names import Verdict
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import growth

_RETAINED_BYTES = 5 << 20
_SHAPE_FLOOR_BYTES = 2 << 10
_COUNTS = ("heap_bytes", "descriptors", "threads")
_CHANGE = 2  # leaks grow unevenly, so two of them differ only beyond this factor


def _retention(leak: Leak) -> tuple[int, Retention | None]:
    before, released, trimmed = leak.imported, leak.released, leak.trimmed
    if not (before and released and trimmed):
        return 0, None
    total = left = max(released.resident_bytes - before.resident_bytes, 0)
    if before.heap_bytes is None or trimmed.heap_bytes is None:
        return total, None
    parts = []
    for part in (
        trimmed.mapped_bytes - before.mapped_bytes,
        released.resident_bytes - trimmed.resident_bytes,
        trimmed.heap_bytes - before.heap_bytes,
    ):
        parts.append(min(max(part, 0), left))
        left -= parts[-1]
    return total, Retention(parts[0], parts[1], parts[2], left)


def _bytes(rates: dict[str, float]) -> float:
    return sum(rate for signal, rate in growth.telling(rates).items() if signal in growth.BYTE_SIGNALS)


def result(leak: Leak) -> LeakResult:
    inferences, loads = (
        growth.judge(leak.inferences, growth.INFERENCES),
        growth.judge(leak.loads, growth.LOADS) if leak.reloads else growth.Growth("flat"),
    )
    # Each cycle of loading also infers once. So it can confirm a leak that too few inferences left open.
    for signal, rate in inferences.unsettled.items():
        if rate / 1.5 < loads.rates.get(signal, 0) <= 1.5 * rate:
            inferences.rates[signal] = rate
    own = {
        signal: rate - inferences.rates.get(signal, 0)
        for signal, rate in loads.rates.items()
        if rate > 1.5 * inferences.rates.get(signal, 0)
    }
    found = LeakResult("none", round(_bytes(inferences.rates)), round(_bytes(own)), *_retention(leak))
    for unit, rates in (("inference", inferences.rates), ("load", own)):
        found.other_rates |= {
            f"{signal}_per_{unit}": float(f"{rate:.3g}")
            for signal, rate in rates.items()
            if signal not in growth.BYTE_SIGNALS
        }
    found.detectable_bytes_per_inference = round(inferences.detectable_bytes) if inferences.detectable_bytes else None
    found.detectable_bytes_per_load = round(loads.detectable_bytes) if loads.detectable_bytes else None
    found.inferences = leak.inferences[-1][0] if leak.inferences else 0
    found.not_counted = [name for name in _COUNTS if any(getattr(one, name) is None for _, one in leak.inferences)]
    per_shape = growth.per_new_shape(leak.shapes)
    if per_shape is not None and inferences.verdict != "leak":  # a leak grows on new shapes too
        found.new_shapes, found.bytes_per_new_shape = leak.shapes[-1][0], round(_bytes(per_shape))
    if "leak" in (inferences.verdict, loads.verdict):
        found.verdict = "leak"
    elif "inconclusive" in (inferences.verdict, loads.verdict):
        found.verdict = "inconclusive"
    elif found.retained_bytes > _RETAINED_BYTES:
        found.verdict = "retained"
    return found


def rates_of(leak: LeakResult) -> dict[str, float]:
    rates = {"bytes_per_inference": leak.bytes_per_inference, "bytes_per_load": leak.bytes_per_load}
    return {name: rate for name, rate in (rates | leak.other_rates).items() if rate}


def _amounts(rates: dict[str, float]) -> str:
    parts = []
    for name, rate in rates.items():
        signal, unit = name.split("_per_")
        noun = "thread" if signal == "threads" else "file descriptor"
        if "bytes" in signal:
            parts.append(f"{words.size(rate)}{' of GPU memory' * (signal == 'gpu_bytes')} per {unit}")
        elif rate < 0.5:
            parts.append(f"one {noun} in {1 / rate:.0f} {unit}s")
        else:
            parts.append(f"{rate:.2g} {noun}s per {unit}")
    return " and ".join(parts)


def _least_seen(leak: LeakResult, unit: str) -> str | None:
    """Per `inference` or `load`. The heap is counted exactly. Memory outside it has to grow more before it shows."""
    if not (seen := getattr(leak, f"detectable_bytes_per_{unit}")):
        return None
    if "heap_bytes" in leak.not_counted:
        return f"{words.size(seen)} of resident memory per {unit}"
    outside = growth.outside_the_heap(seen, growth.LOADS if unit == "load" else growth.INFERENCES)
    return f"{words.size(seen)} per {unit} ({words.size(outside)} outside the heap)"


def sensitivity(leak: LeakResult) -> str:
    limits = list(filter(None, (_least_seen(leak, unit) for unit in ("inference", "load"))))
    if held := " or ".join(name[:-1] for name in _COUNTS[1:] if name not in leak.not_counted):
        limits.append(f"a {held} in {max(leak.inferences // 3, 1)} inferences")
    missing = words.listed(name for name in _COUNTS[1:] if name in leak.not_counted)
    return f"{words.listed(limits, last='or')} would have shown" + f"; {missing} are not measured" * bool(missing)


def observations(leak: LeakResult) -> list[Observation]:
    cache = (
        f"It grows by {words.size(leak.bytes_per_new_shape)} per new shape, over {leak.new_shapes} shapes, and "
        "not when a shape comes again. That is a cache, not a leak."
    )
    settles = leak.bytes_per_new_shape and leak.verdict != "inconclusive"
    return _leaked_or_retained(leak) + ([Observation("shape_cache", cache)] if settles else [])


def _leaked_or_retained(leak: LeakResult) -> list[Observation]:
    if leak.verdict == "leak":
        return [Observation("leak", f"It leaks {_amounts(rates_of(leak))}.")]
    if leak.verdict == "retained" and not leak.retained:
        summary = f"It retains {words.size(leak.retained_bytes)} after the model is unloaded, and does not leak."
        return [Observation("retained", summary)]
    if leak.verdict == "retained" and (split := leak.retained):
        summary = (
            f"It retains {words.size(leak.retained_bytes)} after the model is unloaded, and does not leak: "
            f"{words.size(split.libraries_bytes)} of libraries, {words.size(split.allocator_bytes)} freed but kept by "
            f"the allocator, {words.size(split.heap_bytes)} of live heap, {words.size(split.other_bytes)} else."
        )
        return [Observation("retained", summary)]
    return []


def is_worse(aspect: str, before: float, after: float, tolerance: Tolerance | None = None) -> bool:
    return after > _CHANGE * before


def _beyond(first: LeakResult, second: LeakResult) -> dict[str, float]:
    """What `second` leaks that is clearly more than `first` does, or could have done unseen."""
    unseen = {
        "bytes_per_inference": first.detectable_bytes_per_inference,
        "bytes_per_load": first.detectable_bytes_per_load,
    }
    return {
        name: rate
        for name, rate in rates_of(second).items()
        if is_worse("leak", rates_of(first).get(name) or unseen.get(name) or 0, rate)
    }


def _on_new_shapes(baseline: LeakResult, candidate: LeakResult) -> tuple[Verdict, str, float | None]:
    """A cache grows fastest at first, so two are compared only over a similar number of shapes."""
    before, after = baseline.bytes_per_new_shape, candidate.bytes_per_new_shape
    fewer, more = sorted((baseline.new_shapes, candidate.new_shapes))
    if not (before or after) or 2 * fewer < more:
        return "same", "", None
    what = f"its memory per new shape went from {words.size(before)} to {words.size(after)}"
    if after > _CHANGE * before + _SHAPE_FLOOR_BYTES:
        return "regressed", what, after / before if before else None
    return "improved" if before > _CHANGE * after + _SHAPE_FLOOR_BYTES else "same", what, None


def judge(baseline: LeakResult, candidate: LeakResult) -> tuple[Verdict, str, float | None]:
    if "inconclusive" in (baseline.verdict, candidate.verdict):
        return (
            "inconclusive",
            "memory, threads or descriptors neither settled nor kept growing within the leak probe's budget",
            None,
        )
    before, after = rates_of(baseline), rates_of(candidate)
    if new := _beyond(baseline, candidate):
        ratio = max(rate / before[name] for name, rate in new.items()) if new.keys() <= before.keys() else None
        return (
            "regressed",
            f"it leaks {_amounts(new)}, {'far more than before' if ratio else 'which is new'}",
            ratio,
        )
    on_shapes, cache, ratio = _on_new_shapes(baseline, candidate)
    if on_shapes == "regressed":
        return on_shapes, f"{cache}; shapes that come again add nothing", ratio
    if gone := _beyond(candidate, baseline):
        return "improved", f"it no longer leaks {_amounts(gone)}", None
    if before.keys() != after.keys():
        return (
            "inconclusive",
            f"one leaks {_amounts(before | after)}, which is near the least that can be seen",
            None,
        )
    what = f"both leak; now {_amounts(after)}" if after else f"no leak; {sensitivity(candidate)}"
    return on_shapes, f"{what}; {cache}" if cache else what, None


def describe(side: Side) -> None:
    if record := side.record(Leak):
        side.case.leak = result(record)
        side.case.observations += observations(side.case.leak)


def _shortfall(leak: Leak) -> float:
    """How many times as long its series must be for any verdict."""
    factors = [
        (rule.to_call_a_leak if found.unsettled else growth.LEAST_POINTS) / series[-1][0]
        for series, rule in ((leak.inferences, growth.INFERENCES), (leak.loads, growth.LOADS))
        if series and (found := growth.judge(series, rule)).verdict == "inconclusive"
    ]
    return max(factors, default=0)


def compare(pair: Pair) -> None:
    (a, b), record = pair.cases, pair.candidate.record(Leak, whole=False)
    if a.leak and b.leak:
        verdict, what, ratio = judge(a.leak, b.leak)
        pair.add("leak", verdict, what, ratio=ratio)
        if verdict == "inconclusive":
            factor = max([MORE_BUDGET, *(2 * _shortfall(leak) for leak in pair.records(Leak) or ())])
            pair.wants["leak"] = More("leak", math.ceil(factor * pair.setting.config.leak.budget_s))
    elif a.leak and b.status == "ok" and record and record.status == "out_of_memory":
        pair.add("leak", "regressed", "when repeated, it now runs out of memory")
