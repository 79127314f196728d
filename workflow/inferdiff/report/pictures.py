"""Chooses the charts of a series, and their rows. A row's `text` is its tooltip, in the words of the tables."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from inferdiff import words
from inferdiff.gate.series import Series
from inferdiff.probes.evidence import Evidence
from inferdiff.records.finding import Case, Finding, Interval, SideBySide, Suspect
from inferdiff.records.names import on_cuda
from inferdiff.stats import sequential

T = TypeVar("T")
Cell = str | float | None
Bar = tuple[str, float | None, Interval | None]
_MIB = 1 << 20
_MOST_LINES = 5
_MOST_LAYERS, _MOST_NOISY_LAYERS = 10, 4  # bars in each direction, and of noise
_BARS = ["label", "value", "low", "high", "text"]
_CURVES = ["label", "x", "y"]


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
        short = [[float(f"{cell:.5g}") if isinstance(cell, float) else cell for cell in row] for row in rows]
        yield Picture(kind, caption, columns, short, x, y)


def _bars(caption: str, bars: list[Bar], unit: str) -> Iterator[Picture]:
    """The figures come in seconds for the unit `ms`, and in bytes for `MiB`."""
    scale, text = (1e3, words.duration) if unit == "ms" else (1 / _MIB, words.size)
    rows: list[tuple[Cell, ...]] = [
        (label, value * scale, ends[0] * scale if ends else None, ends[1] * scale if ends else None, text(value))
        for label, value, ends in bars
        if value is not None
    ]
    return _picture("bars", caption, _BARS, rows, unit)


def _thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly, with both ends."""
    return list(items) if len(items) <= most else [items[at * (len(items) - 1) // (most - 1)] for at in range(most)]


def _ratios(line: Series) -> Iterator[Picture]:
    rows: list[tuple[Cell, ...]] = []
    confidence = None
    for finding in line.findings:
        if finding.aspect == "latency" and finding.baseline == line.baseline and finding.ratio:
            drawn = finding.interval if finding.interval and words.is_narrow(finding.interval) else None
            label = finding.candidate if drawn else f"{finding.candidate} (uncertain)"
            limit = None if finding.tolerance is None else 1 + finding.tolerance
            rows.append(
                (label, finding.ratio, *(drawn or (None, None)), words.estimate(finding.ratio, finding.interval), limit)
            )
            confidence = finding.confidence or confidence
    interval = f", with its {confidence:.1%} interval" if confidence else ""
    caption = f"Latency against {line.baseline}{interval}" + "; orange marks the tolerance" * any(
        row[-1] for row in rows
    )
    return _picture("ratios", caption, [*_BARS, "limit"], rows, "ratio")


def _samples(measured: list[tuple[Case, Evidence]]) -> Iterator[Picture]:
    rows = []
    for case, evidence in measured:
        rounds, label = evidence.timing.rounds if evidence.timing else [], evidence.planned.label
        samples = sorted(
            sample for round_ in rounds if label in round_ for sample in sequential.steady_samples(round_[label])
        )
        rows += [(case.version, sample * 1e3) for sample in _thinned(samples, 101)]
    return _picture("samples", "Single inferences, from the fastest to the slowest", _BARS[:2], rows, "ms")


def _memory_curves(measured: list[tuple[Case, Evidence]]) -> Iterator[Picture]:
    timeline: list[tuple[Cell, ...]] = []
    for case, evidence in measured:
        for run in evidence.memory.runs[:1] if evidence.memory else ():
            points: list[tuple[float, int, str | None]] = [(*point, None) for point in _thinned(run.timeline, 80)]
            points += [(end.time_s, end.resident_bytes, phase.replace("_", " ")) for phase, end in run.phases.items()]
            points.sort(key=lambda point: point[0])
            timeline += [(case.version, seconds, used / _MIB, phase) for seconds, used, phase in points]
    yield from _picture("timeline", "Resident memory over time", [*_CURVES, "phase"], timeline, "seconds", "MiB")
    repeats = {"inferences": "Repeated inferences", "loads": "Repeated loads", "shapes": "New shapes"}
    for unit, repeated in repeats.items():
        curves = [
            (case.version, count, (snapshot.anonymous_bytes - snapshots[0][1].anonymous_bytes) / 1024)
            for case, evidence in measured
            if (snapshots := getattr(evidence.leak, unit, []))
            for count, snapshot in _thinned(snapshots, 40)
        ]
        caption = f"{repeated}: growth of the memory in use"
        yield from _picture("lines", caption, _CURVES, curves, unit, "KiB")


def _sweep(line: Series) -> Iterator[Picture]:
    gpu = on_cuda(line.first.target) and any(
        batch.gpu_memory_bytes for case in line.cases.values() for batch in case.batches
    )
    rows = [
        (case.version, batch.size, used / _MIB)
        for case in _thinned(list(line.cases.values()), _MOST_LINES)
        for batch in case.batches
        if (used := batch.gpu_memory_bytes if gpu else batch.peak_memory_bytes)
    ]
    return _picture("points", f"{'GPU' if gpu else 'Peak'} memory against batch size", _CURVES, rows, "batch", "MiB")


def of_series(line: Series, evidence: dict[str, Evidence]) -> list[Picture]:
    """`evidence` is by version."""
    cases = [case for case in line.cases.values() if case.status == "ok"]
    measured = [(case, evidence[case.version]) for case in cases if case.version in evidence]
    tail_changed = any(
        finding.aspect == "latency_p99" and finding.verdict in ("regressed", "improved") for finding in line.findings
    )
    return [
        *_bars(
            "Latency, and the range of its processes",
            [(case.version, case.latency_s, case.latency_range_s) for case in cases],
            "ms",
        ),
        *_ratios(line),
        *_samples(measured),
        *_bars("p99 latency", [(case.version, case.latency_p99_s, None) for case in cases if tail_changed], "ms"),
        *_bars(
            "Peak memory, with its 99% interval",
            [(case.version, case.peak_memory_bytes, case.peak_memory_interval_bytes) for case in cases],
            "MiB",
        ),
        *_bars("GPU memory", [(case.version, case.gpu_memory_bytes, None) for case in cases], "MiB"),
        *_memory_curves(_thinned(measured, _MOST_LINES)),
        *_sweep(line),
    ]


def change_s(layer: Suspect) -> float:
    return (layer.candidate_s or 0) - (layer.baseline_s or 0)


def by_change(layers: list[Suspect]) -> list[Suspect]:
    """The largest change in time first, and noise after all real changes."""
    return sorted(layers, key=lambda layer: (not layer.beyond_noise, -abs(change_s(layer))))


def _direction(layer: Suspect) -> str:
    return "noise" if not layer.beyond_noise else "slower" if change_s(layer) > 0 else "faster"


def of_layers(finding: Finding) -> list[Picture]:
    """Both directions get their bars, so that a few slower layers show among many faster ones."""
    ordered = by_change(finding.layers)
    groups: dict[str, list[str]] = {"slower": [], "faster": [], "noise": []}
    for layer in ordered:
        groups[_direction(layer)].append(layer.name)
    kept = {*groups["slower"][:_MOST_LAYERS], *groups["faster"][:_MOST_LAYERS], *groups["noise"][:_MOST_NOISY_LAYERS]}
    rows = [
        (
            layer.name,
            change_s(layer) * 1e3,
            _direction(layer),
            f"{layer.name}: {words.change(change_s(layer))}",
        )
        for layer in ordered
        if layer.name in kept
    ]
    return list(_picture("layers", "The largest changes in time", ["label", "value", "change", "text"], rows, "ms"))


def of_frameworks(rows: list[SideBySide]) -> list[Picture]:
    named = [(words.version(row.framework, row.version), row) for row in rows]
    return [
        *_bars("Latency", [(name, row.latency_s, None) for name, row in named], "ms"),
        *_bars("Peak memory", [(name, row.peak_memory_bytes, None) for name, row in named], "MiB"),
    ]
