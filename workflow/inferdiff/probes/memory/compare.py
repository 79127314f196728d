"""Judges peak memory, and finds the phase in which it grew."""

import math
from collections.abc import Iterator
from itertools import accumulate
from statistics import fmean, median, variance
from typing import NamedTuple

from inferdiff import words
from inferdiff.probes.memory.record import Memory, MemoryRun
from inferdiff.probes.pair import Pair, Side
from inferdiff.probes.registry import TITLES
from inferdiff.records.finding import Interval, PhaseMemory
from inferdiff.records.names import Phase, Verdict, on_cuda
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals
from inferdiff.stats.intervals import Estimate, t_quantile
from inferdiff.system.machine import MIB

CONFIDENCE = 0.99
_GRAIN_BYTES = 128 * 1024  # runs that agree to the page still don't know the peak better than this
_LIBRARY_NOISE_BYTES = 32 << 20  # a fresh install of OpenCV 4.6 shows 27 MiB more than an old one


class _Met(NamedTuple):
    """A peak that another probe met on both versions."""

    is_sure: bool
    before: int
    after: int
    when: str
    probe: str
    sample: str | None

    @property
    def ratio(self) -> float:
        return self.after / self.before

    @property
    def change(self) -> str:
        return f"{self.when}: {words.size(self.before)} → {words.size(self.after)}, {words.times(self.ratio)}"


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


def _floor_bytes(before: float, tolerance: Tolerance) -> float:
    return max(tolerance.memory * before, tolerance.memory_floor_mb * MIB)


def is_worse(aspect: str, before: float, after: float, tolerance: Tolerance) -> bool:
    found = intervals.exact(before, after)
    return intervals.verdict(found, tolerance.memory, _floor_bytes(before, tolerance)) == "regressed"


def describe(side: Side) -> None:
    if record := side.record(Memory):
        own, on_gpu, case = peaks(record.runs), peaks(record.runs, gpu=True), side.case
        case.peak_memory_bytes, case.peak_memory_interval_bytes = int(median(own)), interval(own)
        case.gpu_memory_bytes = int(median(on_gpu)) if on_gpu else None
        case.phases = phases(record.runs)


def _compare_runs(pair: Pair, aspect: str, first: list[MemoryRun], second: list[MemoryRun]) -> None:
    gpu, share, (a, b) = aspect == "gpu_memory", pair.tolerance.memory, pair.cases
    found = estimate(peaks(first, gpu), peaks(second, gpu))
    if found is None:
        pair.add(aspect, "inconclusive", "GPU memory was not measured, because NVML does not show it")
        return
    libraries = 0 if gpu else libraries_part(first, second, found.baseline * (found.ratio - 1))
    floor = _floor_bytes(found.baseline, pair.tolerance) + libraries
    verdict, no_worse = intervals.verdict(found, share, floor), intervals.is_no_worse(found, share, floor)
    figures = (words.size(getattr(case, f"{aspect}_bytes")) for case in pair.cases)
    what = f"{TITLES[aspect]} {words.rise(found.ratio, found.interval, verdict, no_worse, *figures)}"
    if phase := growing_phase(a.phases, b.phases, gpu) if verdict == "regressed" else None:
        what += f"; the growth is in {words.PHASES[phase]}"
    elif verdict == "same" and abs(found.ratio - 1) > share:
        what += f"; under {words.size(floor)} is no finding"
        what += f", as {words.size(libraries)} of the change is libraries" if libraries > MIB else ""
    finding = pair.add(
        aspect, verdict, what, ratio=found.ratio, interval=found.interval, phase=phase, no_worse=no_worse
    )
    finding.confidence, finding.tolerance = CONFIDENCE, intervals.allowed(found, share, floor)[1] - 1


def _met_elsewhere(pair: Pair, gpu: bool) -> Iterator[_Met]:
    """The two peaks of each setting at which other probes ran both versions for long enough.

    Both get the baseline's libraries, whose own changes are the memory probe's to judge.
    """
    theirs, own = pair.candidate.measurements, pair.baseline.record(Memory)
    for name, measurement in pair.baseline.measurements.items():
        for when, before in measurement.peaks.items():
            after = theirs[name].peaks.get(when) if name in theirs else None
            if after and after.reached_after <= before.out_of and (own or not after.in_passing):
                low, high = (before.gpu_bytes, after.gpu_bytes) if gpu else (before.private_bytes, after.private_bytes)
                libraries = 0 if gpu else own.runs[0].library_bytes if own else before.mapped_bytes
                is_sure = after.times > 1 or not after.out_of  # A rare peak can miss the baseline by chance.
                if low and high:
                    yield _Met(is_sure, low + libraries, high + libraries, when, name, after.sample)


def _compare_other_peaks(pair: Pair, aspect: str) -> None:
    """Each comes from one process, so it has to pass the tolerance twice over."""
    met = _met_elsewhere(pair, aspect == "gpu_memory")
    worse = [one for one in met if is_worse(aspect, one.before, (one.before + one.after) / 2, pair.tolerance)]
    if not worse:
        return
    finding = known = pair.findings.get(aspect)
    if not (finding and finding.verdict == "regressed"):
        surest = max(worse, key=lambda one: (one.is_sure, one.ratio))
        pair.witnesses[aspect], what = surest.probe, f"{TITLES[aspect]} rose {surest.change}"
        if not surest.is_sure:
            what += f", but only once. `--forcerun {surest.probe}` measures it again"
        verdict: Verdict = "regressed" if surest.is_sure else "inconclusive"
        finding = pair.add(aspect, verdict, what, ratio=surest.ratio, worst_sample=surest.sample)
        finding.notes += [f"In plain use: {known.summary.removeprefix(f'{pair.title}: ')}"] if known else []
    worst = max(worse, key=lambda one: one.ratio)
    if is_worse(aspect, (finding.ratio or 1) * worst.before, worst.after, pair.tolerance):
        finding.worst_ratio, finding.summary = worst.ratio, f"{finding.summary} It rose further {worst.change}."


def compare(pair: Pair) -> None:
    for aspect in ("peak_memory", "gpu_memory") if on_cuda(pair.cases[1].target) else ("peak_memory",):
        if records := pair.records(Memory):
            _compare_runs(pair, aspect, records[0].runs, records[1].runs)
        if all(case.status != "unavailable" for case in pair.cases):
            _compare_other_peaks(pair, aspect)
