"""The charts of growth. Each shows the figure that was judged, over the part of the series that was judged."""

from collections.abc import Iterator

from inferdiff import words
from inferdiff.probes.leak.record import Leak
from inferdiff.probes.pictures import CURVES, MIB, MOST_LINES, Cell, Picture, Shown, picture, thinned
from inferdiff.records.measurement import Series
from inferdiff.stats import growth

_RULES = {"inferences": growth.INFERENCES, "loads": growth.LOADS, "shapes": None}
_TITLES = {"inferences": "Repeated inferences", "loads": "Repeated loads", "shapes": "New shapes"}
_SIGNALS = {
    "heap_bytes": "the heap",
    "anonymous_bytes": "private memory",
    "mapped_bytes": "mapped files and shared memory",
    "gpu_bytes": "GPU memory",
    "threads": "threads",
    "descriptors": "file descriptors",
}
_Point = tuple[str, int, float]


def _signals(curves: dict[str, Series], rule: growth.Rule | None) -> list[str]:
    """Those that grow on some version, or else the heap, which shows the smallest leak."""
    growing: dict[str, float] = {}
    for series in curves.values():
        found = growth.judge(series, rule) if rule else growth.Growth("flat", growth.per_new_shape(series) or {})
        growing |= growth.telling(found.rates or found.unsettled)
    return list(growing) or ["heap_bytes" if all(map(growth.counts_heap, curves.values())) else "anonymous_bytes"]


def _points(curves: dict[str, Series], signal: str, is_whole: bool) -> list[_Point]:
    points = []
    for version, series in curves.items():
        late = [
            (count, value)
            for count, snapshot in series
            if (is_whole or count >= series[-1][0] / 2) and (value := getattr(snapshot, signal)) is not None
        ]
        scale = MIB if "bytes" in signal else 1
        points += [(version, count - late[0][0], (value - late[0][1]) / scale) for count, value in thinned(late, 40)]
    return points


def pictures(shown: Shown) -> Iterator[Picture]:
    """All charts of memory share one scale, which is never so fine that noise would look like a leak."""
    records = {side.case.version: side.record(Leak, whole=False) for side in thinned(shown.measured, MOST_LINES)}
    charts = {
        (unit, signal): _points(curves, signal, is_whole=rule is None)
        for unit, rule in _RULES.items()
        if (curves := {version: own for version, record in records.items() if (own := getattr(record, unit, []))})
        for signal in _signals(curves, rule)
    }
    all_series = {unit: [getattr(record, unit, []) for record in records.values()] for unit in _RULES}
    floors = {
        (unit, name): max(growth.floors_of(one, _RULES[unit] or growth.LOADS)[name] for one in all_series[unit])
        for unit, name in charts
    }
    in_bytes = [(key, points) for key, points in charts.items() if "bytes" in key[1]]
    top = max((max(y, 2 * floors[key] / MIB) for key, points in in_bytes for *_, y in points), default=0)
    for (unit, signal), points in charts.items():
        is_memory, caption = "bytes" in signal, f"{_TITLES[unit]}: growth of {_SIGNALS[signal]}"
        if not all(map(growth.counts_heap, all_series[unit])):
            caption = caption.replace(_SIGNALS["anonymous_bytes"], "resident memory")
        rows: list[tuple[Cell, ...]] = [(*point, top if is_memory else None) for point in points]
        if _RULES[unit]:
            caption += " after the warm-up"
        if _RULES[unit] and is_memory:
            caption += f". Less than the dotted {words.size(floors[unit, signal])} is no leak"
            rows.append((None, 0, floors[unit, signal] / MIB, top))
        yield from picture("growth", caption, [*CURVES, "top"], rows, unit, "MiB" if is_memory else "count")
