"""Judges peak memory, and finds the phase in which it grew."""

import math
from itertools import accumulate
from statistics import fmean, median, variance

from inferdiff.records.finding import Interval, PhaseMemory
from inferdiff.records.measurement import MemoryRun
from inferdiff.records.names import Phase
from inferdiff.stats.intervals import Estimate, t_quantile

CONFIDENCE = 0.99
_GRAIN_BYTES = 128 * 1024  # runs that agree to the page still don't know the peak better than this
_LIBRARY_NOISE_BYTES = 32 << 20  # a fresh install of OpenCV 4.6 shows 27 MiB more than an old one


def peaks(runs: list[MemoryRun], gpu: bool = False) -> list[int]:
    found = (run.gpu_peak_bytes if gpu else run.peak_bytes for run in runs)
    return [peak for peak in found if peak is not None]


def _log_mean(values: list[int]) -> tuple[float, float]:
    """And its variance."""
    logs = [math.log(max(value, _GRAIN_BYTES)) for value in values]
    least = (_GRAIN_BYTES / max(fmean(values), 8 * _GRAIN_BYTES)) ** 2
    return fmean(logs), max(variance(logs), least) / len(logs)


def interval(values: list[int]) -> Interval | None:
    if len(values) < 2:
        return None
    mean, spread = _log_mean(values)
    half = t_quantile(len(values) - 1, 1 - CONFIDENCE) * math.sqrt(spread)
    return round(math.exp(mean - half)), round(math.exp(mean + half))


def estimate(baseline: list[int], candidate: list[int]) -> Estimate | None:
    """Welch's interval, on logarithms."""
    if min(len(baseline), len(candidate)) < 2:
        return None
    (a, spread_a), (b, spread_b) = _log_mean(baseline), _log_mean(candidate)
    freedom = (spread_a + spread_b) ** 2 / (spread_a**2 / (len(baseline) - 1) + spread_b**2 / (len(candidate) - 1))
    half = t_quantile(round(freedom, 1), 1 - CONFIDENCE) * math.sqrt(spread_a + spread_b)
    return Estimate(math.exp(b - a), (math.exp(b - a - half), math.exp(b - a + half)), math.exp(a), len(candidate))


def libraries_part(baseline: list[MemoryRun], candidate: list[MemoryRun], change_bytes: float) -> float:
    """Of a change in the peak. How much of a library is resident depends on how the page cache came to hold it."""
    before, after = (median(run.library_bytes for run in runs) for runs in (baseline, candidate))
    return min(abs(after - before), _LIBRARY_NOISE_BYTES) if (after - before) * change_bytes > 0 else 0


def phases(runs: list[MemoryRun]) -> dict[Phase, PhaseMemory]:
    found = {}
    for phase in runs[0].phases:
        seen = [run.phases[phase] for run in runs]
        on_gpu = [one.gpu_peak_bytes for one in seen if one.gpu_peak_bytes is not None]
        found[phase] = PhaseMemory(
            int(median(one.resident_bytes for one in seen)),
            int(median(one.peak_bytes for one in seen)),
            int(median(on_gpu)) if on_gpu else None,
        )
    return found


def growing_phase(baseline: dict[Phase, PhaseMemory], candidate: dict[Phase, PhaseMemory], gpu: bool) -> Phase:
    """The one that adds most to the gap between the two peaks so far."""
    highs = [
        accumulate(((one.gpu_peak_bytes or 0) if gpu else one.peak_bytes for one in side.values()), max)
        for side in (baseline, candidate)
    ]
    gaps = [b - a for a, b in zip(*highs, strict=True)]
    lasting = [max(min(gaps[at:]), 0) for at in range(len(gaps))]
    steps: dict[Phase, int] = dict(
        zip(
            candidate,
            (after - before for before, after in zip([0, *lasting], lasting, strict=False)),
            strict=True,
        )
    )
    return max(steps, key=steps.__getitem__)
