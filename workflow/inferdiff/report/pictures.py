"""Chooses the pictures of one model on one framework, and their rows."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from inferdiff.host.machine import MIB
from inferdiff.judge import words
from inferdiff.judge.cases import shown_processes
from inferdiff.judge.evidence import Evidence
from inferdiff.records.finding import Case, Finding, SideBySide
from inferdiff.stats import sequential

T = TypeVar("T")
Cell = str | float | None
_MOST_LINES = 5
_MOST_BARS = 24
_BARS = ["label", "value", "low", "high"]
_LINES = ["label", "x", "y", "phase"]


class Picture(Struct):
    kind: str
    caption: str
    columns: list[str]
    rows: list[list[Cell]]
    x: str
    y: str = ""


def _picture(
    kind: str, caption: str, columns: list[str], rows: Sequence[Sequence[Cell]], x: str, y: str = ""
) -> Iterator[Picture]:
    if rows:
        short = [[float(f"{cell:.4g}") if isinstance(cell, float) else cell for cell in row] for row in rows]
        yield Picture(kind, caption, columns, short, x, y)


def _thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly, with both ends."""
    return list(items) if len(items) <= most else [items[at * (len(items) - 1) // (most - 1)] for at in range(most)]


def _times(cases: list[tuple[Case, Evidence]], findings: list[Finding]) -> Iterator[Picture]:
    bars: list[tuple[Cell, ...]] = [
        (c.version, c.latency_s * 1e3, *(end * 1e3 for end in c.latency_range_s))
        for c, _ in cases
        if c.latency_s and c.latency_range_s
    ]
    yield from _picture("bars", "Latency: the median, and the range of the processes", _BARS, bars, "ms")
    baseline = cases[0][0].version
    ratios: list[tuple[Cell, ...]] = [
        (one.candidate, one.ratio, *(min(max(end, one.ratio / 4), one.ratio * 4) for end in one.interval))
        for one in findings
        if one.aspect == "latency" and one.baseline == baseline and one.interval and one.ratio
    ]
    yield from _picture(
        "ratios",
        f"Latency against {baseline}, with its {sequential.CONFIDENCE:.1%} interval",
        _BARS,
        ratios,
        "ratio",
    )
    samples = []
    for case, evidence in cases:
        processes = shown_processes(evidence.timing, evidence.planned.label) if evidence.timing else []
        own = sorted(sample for process in processes for sample in sequential.steady_samples(process))
        samples += [(case.version, sample * 1e3) for sample in _thinned(own[: len(own) - len(own) // 100], 80)]
    yield from _picture("samples", "Samples of latency, but for the slowest 1%", _BARS[:2], samples, "ms")


def _memory(cases: list[tuple[Case, Evidence]]) -> Iterator[Picture]:
    bars: list[tuple[Cell, ...]] = [
        (c.version, c.peak_memory_bytes / MIB, *(end / MIB for end in c.peak_memory_interval_bytes))
        for c, _ in cases
        if c.peak_memory_bytes and c.peak_memory_interval_bytes
    ]
    yield from _picture("bars", "Peak memory, with its 99% interval", _BARS, bars, "MiB")
    on_card = [(c.version, c.gpu_memory_bytes / MIB, None, None) for c, _ in cases if c.gpu_memory_bytes is not None]
    yield from _picture("bars", "GPU memory", _BARS, on_card, "MiB")
    timeline: list[tuple[Cell, ...]] = []
    for case, evidence in _thinned(cases, _MOST_LINES):
        for run in evidence.memory.runs[:1] if evidence.memory else ():
            points: list[tuple[float, int, str | None]] = [(*point, None) for point in _thinned(run.timeline, 80)]
            points += [(one.time_s, one.resident_bytes, phase.replace("_", " ")) for phase, one in run.phases.items()]
            timeline += [
                (case.version, at, used / MIB, phase) for at, used, phase in sorted(points, key=lambda point: point[0])
            ]
    yield from _picture("timeline", "Resident memory over time", _LINES, timeline, "seconds", "MiB")
    for unit, caption in (("inferences", "Repeated inferences"), ("loads", "Repeated loads")):
        curves = [
            (
                case.version,
                count,
                (one.anonymous_bytes - getattr(evidence.leak, unit)[0][1].anonymous_bytes) / 1024,
            )
            for case, evidence in _thinned(cases, _MOST_LINES)
            for count, one in _thinned(getattr(evidence.leak, unit, []), 40)
        ]
        yield from _picture("lines", f"{caption}: growth of memory after a trim", _LINES[:3], curves, unit, "KiB")


def of_line(cases: list[tuple[Case, Evidence]], findings: list[Finding]) -> list[Picture]:
    running = [pair for pair in cases if pair[0].status == "ok"]
    pictures = [*_times(running, findings), *_memory(running)] if running else []
    sweep = [
        (case.version, batch.size, used / MIB)
        for case, _ in _thinned(cases, _MOST_LINES)
        for batch in case.batches
        if (used := batch.gpu_memory_bytes or batch.peak_memory_bytes)
    ]
    return [*pictures, *_picture("points", "Memory against batch size", _LINES[:3], sweep, "batch", "MiB")]


def of_layers(finding: Finding) -> list[Picture]:
    changes = [
        (one.name, ((one.candidate_s or 0) - (one.baseline_s or 0)) * 1e3) for one in finding.layers if one.share
    ]
    changes.sort(key=lambda change: -change[1])
    rows = changes if len(changes) <= _MOST_BARS else changes[: _MOST_BARS // 2] + changes[-_MOST_BARS // 2 :]
    return list(_picture("layers", "The largest changes; slower is to the right", _BARS[:2], rows, "ms"))


def of_frameworks(rows: list[SideBySide]) -> list[Picture]:
    named = [(words.version(row.framework, row.version), row) for row in rows]
    times = [(name, row.latency_s * 1e3, None, None) for name, row in named if row.latency_s]
    sizes = [(name, row.peak_memory_bytes / MIB, None, None) for name, row in named if row.peak_memory_bytes]
    return [
        *_picture("bars", "Latency", _BARS, times, "ms"),
        *_picture("bars", "Peak memory", _BARS, sizes, "MiB"),
    ]
