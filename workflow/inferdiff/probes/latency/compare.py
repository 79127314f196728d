"""Judges times. A case's are tied to the first version's by the measured ratios, so that the two agree."""

import math
from itertools import takewhile
from statistics import fmean, median

from inferdiff import words
from inferdiff.probes.pair import MORE_BUDGET, More, Pair, Side
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.finding import Finding, Suspect
from inferdiff.records.timing import Timing
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals, sequential
from inferdiff.stats.intervals import Estimate
from inferdiff.stats.sequential import TimeAspect


def _own(timing: Timing, label: str, aspect: TimeAspect) -> float | None:
    processes = sequential.shared(timing.rounds, label, label, aspect)
    if aspect == "latency_p99":
        blocks = [math.log(figure) for figure, _ in sequential.tail_blocks(processes)]
        return math.exp(fmean(blocks)) if blocks else None
    typical = fmean if aspect in sequential.TOTALS else median
    return typical([sequential.seconds(process, aspect) for process, _ in processes]) if processes else None


def _figure(timing: Timing, label: str, aspect: TimeAspect, tolerance: Tolerance) -> float | None:
    """Versions leave the timing at different moments, and the machine's speed drifts meanwhile.

    So a figure is tied to that of an earlier version: the most alike, and of those the first that it met often enough.
    """
    alive = {name: version.origin.settings for name, version in timing.versions.items() if version.status == "ok"}
    subject = timing.versions[label].origin.settings

    def closeness(name: str) -> tuple[bool, bool, int]:
        met = min(len(sequential.shared(timing.rounds, name, label, aspect)), intervals.LEAST_ROUNDS)
        same_framework = alive[name].framework == subject.framework
        return same_framework, same_framework and alive[name].model == subject.model, met

    anchor = max(takewhile(label.__ne__, alive), key=closeness, default=None)
    if not (anchor and (processes := sequential.shared(timing.rounds, anchor, label, aspect))):
        return _own(timing, label, aspect)
    judged = sequential.judge(timing.rounds, anchor, label, aspect, tolerance)
    found = judged.estimate if judged else None
    if aspect in sequential.TOTALS and not closeness(anchor)[0]:  # only the versions of one framework share slices
        found = sequential.in_turns_and_slices(processes, aspect)[0]
    anchored = _figure(timing, anchor, aspect, tolerance)
    return anchored * found.ratio if anchored and found else _own(timing, label, aspect)


def _of_load(timing: Timing, side: Side) -> list[str]:
    """A version that waited while the others did not has waited for itself."""
    notes = []
    met = (sequential.shared(timing.rounds, other, side.label, "latency") for other in timing.versions)
    if all(sequential.was_busy([process for process, _ in pairs]) for pairs in met if pairs):
        notes.append("The machine was busy. The time that an inference waited for a core is left out.")
        if side.subject and side.subject.cores > 1:
            notes.append("Threads held each other up on the busy cores, so their times hold only for such a load.")
    return notes


def describe(side: Side) -> None:
    case, timing, label = side.case, side.record(Timing), side.label
    if timing is None:
        return
    case.warnings += timing.warnings
    for aspect in sequential.TIME_ASPECTS:
        setattr(case, ASPECTS[aspect].figure or "", _figure(timing, label, aspect, side.tolerance))
    batch = next((one.shape[0] for one in side.model.inputs if one.batched), 1) if side.model else 1
    processes = [process for process, _ in sequential.shared(timing.rounds, label, label, "latency")]
    if not (processes and case.latency_s):
        return
    case.warnings += _of_load(timing, side)
    if not any(process.cpu_s for process in processes):
        case.warnings.append("CPU time is not measured on this system, whose clock for it is too coarse.")
    means = [sequential.seconds(process, "latency") for process in processes]
    scale = case.latency_s / fmean(means)
    samples = sorted(scale * sample for process in processes for sample in sequential.steady_samples(process))
    case.latency_range_s = (scale * min(means), scale * max(means))
    case.throughput_per_s = batch / case.latency_s
    if case.latency_p99_s:
        case.latency_p95_s = min(samples[len(samples) * 95 // 100], case.latency_p99_s)


def is_worse(aspect: TimeAspect, before: float, after: float, tolerance: Tolerance) -> bool:
    return intervals.verdict(intervals.exact(before, after), *sequential.limits(aspect, tolerance)) == "regressed"


def _more_budget_s(timing: Timing, covered: float) -> int:
    """Enough for the fewest rounds that can decide and for every sample, and as much again."""
    times = max(intervals.LEAST_ROUNDS / len(timing.rounds), 1 / covered) if timing.rounds and covered else 0
    return math.ceil(max(MORE_BUDGET * timing.budget_s, 2 * times * timing.wall_s))


def _covered(pair: Pair, timing: Timing) -> float:
    return sequential.covered(sequential.shared(timing.rounds, pair.baseline.label, pair.candidate.label, "latency"))


def _agreeing(pair: Pair, aspect: TimeAspect, found: Estimate) -> tuple[float, float]:
    """The baseline's figure, and the ratio to show: that of the two figures, wherever the interval allows it."""
    before, after = (getattr(case, ASPECTS[aspect].figure or "") for case in pair.cases)
    low, high = found.interval or (0, math.inf)
    return (
        before or found.baseline,
        after / before if before and after and low <= after / before <= high else found.ratio,
    )


def _why_inconclusive(found: Estimate, tolerance: float) -> str:
    if found.count < intervals.LEAST_ROUNDS:
        return f"it was timed {words.count(found.count, 'time')}, and a verdict needs {intervals.LEAST_ROUNDS}"
    return f"the timings vary too much to tell whether it passes the tolerance of {100 * tolerance:.3g}%"


def _add(pair: Pair, timing: Timing, aspect: TimeAspect) -> Finding | None:
    risk = pair.setting.risk
    judged = sequential.judge(timing.rounds, pair.baseline.label, pair.candidate.label, aspect, pair.tolerance, risk)
    if judged is None:
        what = f"p99 latency is inconclusive: fewer than {sequential.TAIL_BLOCK} inferences of each were timed"
        return pair.add(aspect, "inconclusive", what) if aspect == "latency_p99" else None
    found, (share, floor_s) = judged.estimate, sequential.limits(aspect, pair.tolerance)
    before, ratio = _agreeing(pair, aspect, found)
    figures = words.duration(before), words.duration(before * ratio)
    what = f"{TITLES[aspect]} {words.rise(ratio, found.interval, judged.verdict, judged.no_worse, *figures)}"
    if judged.verdict == "same" and abs(ratio - 1) > share:
        what += f"; a change under {words.duration(floor_s)} is no finding"
    if aspect in sequential.TOTALS and (covered := _covered(pair, timing)) < 1:
        what += f"; only {math.floor(100 * covered)}% of the samples were timed"
    elif not judged.decided:
        what += f"; {_why_inconclusive(found, judged.allowed[1] - 1)}"
    finding = pair.add(aspect, judged.verdict, what, no_worse=judged.no_worse, ratio=ratio, interval=found.interval)
    finding.confidence, finding.tolerance = 1 - risk, judged.allowed[1] - 1
    return finding


def compare(pair: Pair) -> None:
    (a, b), records = pair.cases, pair.records(Timing)
    for aspect in sequential.TIME_ASPECTS:
        if not (records and (finding := _add(pair, records[1], aspect))):
            continue
        if finding.verdict == "inconclusive" and not finding.no_worse:
            # Only an aspect that the gate needs an answer on is sampled until it is decided.
            gate = [] if aspect in (*pair.setting.required, "latency") else [*pair.setting.required, aspect]
            pair.wants[aspect] = More("timing", _more_budget_s(records[1], _covered(pair, records[1])), gate)
        for name, before, after in (("precision", a.precision, b.precision), ("device", a.device, b.device)):
            finding.notes += [f"The {name} differs: {before} against {after}."] * (before != after)
        fallen = [name for name in b.cpu_layers or [] if name not in (a.cpu_layers or [])]
        if aspect == "latency" and fallen and not pair.of_variant:
            finding.layers = [Suspect(name, "newly on the CPU") for name in fallen]
            finding.summary += f" These layers newly fall back to the CPU: {words.first_line(', '.join(fallen))}."
