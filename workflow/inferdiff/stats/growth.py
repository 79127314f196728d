"""Tells growth that goes on from a plateau, in one series of the leak probe."""

from itertools import pairwise
from statistics import median
from typing import Literal

from msgspec import Struct

from inferdiff.records.measurement import Series

_KIB = 1024
BYTE_SIGNALS = ("heap_bytes", "anonymous_bytes", "mapped_bytes")
# Less growth than this over the second half of a series is noise. Counts are exact, so one more is growth.
FLOORS = {
    "heap_bytes": 32 * _KIB,
    "anonymous_bytes": 128 * _KIB,
    "mapped_bytes": 256 * _KIB,  # shared memory and files
    "gpu_bytes": 4096 * _KIB,
    "threads": 0.5,
    "descriptors": 0.5,
}
_RESIDENT_FLOOR = 256 * _KIB
_SWING_PER_INFERENCE = 128  # bytes, which hide a leak of four times as many
LEAST_POINTS = 10
_LEAST_STEPS = 5
_LONG_SERIES = 256


class Rule(Struct, frozen=True):
    loads: bool
    to_stop: int  # a flat series may end here
    to_call_a_leak: int  # before this, growth may be a cache that is still filling
    anonymous_floor: int  # for each repeat: loading and releasing fragments the heap, whatever the framework does


INFERENCES = Rule(loads=False, to_stop=256, to_call_a_leak=256, anonymous_floor=0)
LOADS = Rule(loads=True, to_stop=16, to_call_a_leak=24, anonymous_floor=128 * _KIB)


class Growth(Struct):
    verdict: Literal["leak", "flat", "inconclusive"]
    rates: dict[str, float] = {}  # for each repeat, of the signals that go on growing
    detectable_bytes: float | None = None
    unsettled: dict[str, float] = {}  # the same, of those that grew but may yet level off


def _levels(points: list[tuple[int, int]], groups: int) -> list[tuple[float, float]]:
    parts = (points[len(points) * at // groups : len(points) * (at + 1) // groups] for at in range(groups))
    return [(median(count for count, _ in part), median(value for _, value in part)) for part in parts]


def _slope(levels: list[tuple[float, float]]) -> float:
    return (levels[-1][1] - levels[0][1]) / (levels[-1][0] - levels[0][0])


def _over_a_doubling(points: list[tuple[int, int]]) -> list[tuple[float, float]]:
    """Two levels, one a little more than twice as late as the other.

    A list that leaks takes its memory in one step each time that it doubles, and a shorter span can miss that step.
    """
    before = [point for point in points if point[0] <= 0.47 * points[-1][0]]
    return _levels(before[-3:] + points[-3:], 2)


def counts_heap(series: Series) -> bool:
    """Otherwise only resident memory is known, which stands as `anonymous_bytes`."""
    return all(taken.heap_bytes is not None for _, taken in series)


def swing_bytes(series: Series, signal: str) -> int:
    """Its largest fall after the warm-up, as when a buffer is emptied now and then."""
    values = [getattr(taken, signal) or 0 for count, taken in series if count >= series[-1][0] / 4]
    return int(max([0, *(before - after for before, after in pairwise(values))]))


def floors_of(series: Series, rule: Rule) -> dict[str, float]:
    """Growth has to go well beyond the swings. Those of loading are the allocator's, where it can be trimmed."""
    if counts_heap(series) and rule.loads:
        return FLOORS
    least = FLOORS if counts_heap(series) else FLOORS | {"anonymous_bytes": _RESIDENT_FLOOR}
    return least | {signal: max(least[signal], 2 * swing_bytes(series, signal)) for signal in BYTE_SIGNALS}


def may_hide_a_leak(series: Series, rule: Rule) -> bool:
    """Whether it swings so widely that a longer series would show much more."""
    widest = 0 if rule.loads else max(swing_bytes(series, signal) for signal in BYTE_SIGNALS)
    return widest > max(_RESIDENT_FLOOR, _SWING_PER_INFERENCE * series[-1][0])


def judge(series: Series, rule: Rule) -> Growth:
    if len(series) < LEAST_POINTS:
        return Growth("inconclusive")
    total = series[-1][0]
    rates = {}
    unsettled = {}
    floors = floors_of(series, rule)
    for signal, floor in floors.items():
        points = [(count, getattr(taken, signal)) for count, taken in series if getattr(taken, signal) is not None]
        late = [point for point in points if point[0] >= total / 2]
        early = [point for point in points if total / 4 <= point[0] <= total / 2]
        if len(late) < 5 or len(early) < 2:
            continue
        levels = _levels(late, 5)
        slope = _slope(levels)
        if slope * total / 2 < floor or (signal == "anonymous_bytes" and slope < rule.anonymous_floor):
            if signal == "heap_bytes" and total >= _LONG_SERIES:
                span = _over_a_doubling(points)
                if span[1][1] - span[0][1] >= floor:
                    unsettled[signal] = _slope(span)
            continue
        # Real leaks grow in uneven steps, so one of four stretches may rest.
        rising = [_slope(list(step)) > slope / 4 for step in pairwise(levels)]
        if sum(rising) >= 3 and slope > _slope(_levels(early, 2)) / 2 and total >= rule.to_call_a_leak:
            rates[signal] = slope
        else:
            unsettled[signal] = slope
    verdict: Literal["leak", "flat", "inconclusive"] = "leak" if rates else "inconclusive" if unsettled else "flat"
    if counts_heap(series):
        return Growth(verdict, rates, floors["heap_bytes"] / (total / 2), unsettled)
    return Growth(verdict, rates, max(floors["anonymous_bytes"] / (total / 2), rule.anonymous_floor), unsettled)


def per_new_shape(series: Series) -> dict[str, float] | None:
    """The typical growth for each new shape, or None with too few. A median passes over an arena's rare steps."""
    steps = [(before, after) for before, after in pairwise(series) if after[0] > before[0]]
    if len(steps) < _LEAST_STEPS:
        return None
    rates = {
        signal: median(
            (getattr(b, signal) - getattr(a, signal)) / (later - earlier) for (earlier, a), (later, b) in steps
        )
        for signal in (BYTE_SIGNALS if counts_heap(series) else ["anonymous_bytes"])
    }
    return {signal: rate for signal, rate in rates.items() if rate * series[-1][0] >= FLOORS[signal]}


def outside_the_heap(detectable_bytes: float, rule: Rule) -> float:
    """The least growth for each repeat that shows in any kind of memory, from the least that shows in the heap."""
    return max(
        detectable_bytes * max(map(FLOORS.__getitem__, BYTE_SIGNALS)) / FLOORS["heap_bytes"], rule.anonymous_floor
    )


def telling(rates: dict[str, float]) -> dict[str, float]:
    """The heap is counted exactly, so anonymous memory, which holds it, is believed only if it shows clearly more."""
    is_outside = rates.get("anonymous_bytes", 0) > 1.25 * rates.get("heap_bytes", 0)
    return {name: rate for name, rate in rates.items() if name != ("heap_bytes" if is_outside else "anonymous_bytes")}
