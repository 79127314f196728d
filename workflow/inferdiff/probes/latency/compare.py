"""Judges times. A case's are tied to the first version's by the measured ratios, so that the two agree."""

import math
from statistics import fmean, median

from inferdiff import words
from inferdiff.probes.pair import MORE_BUDGET, Pair, Setting, Side
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.finding import Finding, Suspect
from inferdiff.records.timing import Timing
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals, sequential
from inferdiff.stats.sequential import TimeAspect


def _own(timing: Timing, label: str, aspect: TimeAspect) -> float | None:
    processes = sequential.shared(timing.rounds, label, label, aspect)
    if aspect == "latency_p99":
        blocks = [math.log(figure) for figure, _ in sequential.tail_blocks(processes)]
        return math.exp(fmean(blocks)) if blocks else None
    return median(sequential.seconds(process, aspect) for process, _ in processes) if processes else None


def _figure(timing: Timing, label: str, aspect: TimeAspect) -> float | None:
    """Versions leave the timing at different moments, and the machine's speed drifts meanwhile."""
    alive = {name: version.origin.settings for name, version in timing.versions.items() if version.status == "ok"}
    subject = timing.versions[label].origin.settings
    same_framework = [name for name, other in alive.items() if other.framework == subject.framework]
    same_line = [name for name in same_framework if alive[name].model == subject.model]
    anchor = next(
        (names[0] for names in (same_line, same_framework, list(alive)) if names and names[0] != label), label
    )
    if anchor != label and (found := sequential.estimate(timing.rounds, anchor, label, aspect)):
        anchored = _figure(timing, anchor, aspect)
        return anchored and anchored * found.ratio
    return _own(timing, label, aspect)


def describe(side: Side) -> None:
    case, timing, label = side.case, side.record(Timing), side.label
    if timing is None:
        return
    case.warnings += timing.warnings
    for aspect in sequential.TIME_ASPECTS:
        setattr(case, ASPECTS[aspect].figure or "", _figure(timing, label, aspect))
    batch = next((one.shape[0] for one in side.model.inputs if one.batched), 1) if side.model else 1
    processes = [process for process, _ in sequential.shared(timing.rounds, label, label, "latency")]
    if not (processes and case.latency_s):
        return
    medians = [sequential.seconds(process, "latency") for process in processes]
    scale = case.latency_s / median(medians)
    samples = sorted(scale * sample for process in processes for sample in sequential.steady_samples(process))
    case.latency_range_s = (scale * min(medians), scale * max(medians))
    case.throughput_per_s = batch / fmean(samples)
    if case.latency_p99_s:
        case.latency_p99_s = max(case.latency_p99_s, case.latency_s)
        case.latency_p95_s = min(max(samples[len(samples) * 95 // 100], case.latency_s), case.latency_p99_s)


def is_worse(aspect: TimeAspect, before: float, after: float, tolerance: Tolerance) -> bool:
    return intervals.verdict(intervals.exact(before, after), *sequential.limits(aspect, tolerance)) == "regressed"


def _sample_more(setting: Setting, timing: Timing, aspect: str) -> str:
    """Only an aspect that the gate needs an answer on is sampled until it is decided."""
    more: dict[str, object] = {
        "timing": {"budget_s": math.ceil(MORE_BUDGET * timing.budget_s)}
        | ({"pause_s": timing.pause_s} if timing.pause_s else {})
    }
    if aspect not in (*setting.required, "latency"):
        more["gate"] = [*setting.required, aspect]
    return words.run_command(setting.sources, **more)


def _add(pair: Pair, timing: Timing, aspect: TimeAspect) -> Finding | None:
    risk = pair.setting.risk
    judged = sequential.judge(timing.rounds, pair.baseline.label, pair.candidate.label, aspect, pair.tolerance, risk)
    if judged is None:
        what = f"p99 latency is inconclusive: fewer than {sequential.TAIL_BLOCK} inferences of each were timed"
        return pair.add(aspect, "inconclusive", what) if aspect == "latency_p99" else None
    found, (share, floor_s) = judged.estimate, sequential.limits(aspect, pair.tolerance)
    figures = (words.duration(getattr(case, ASPECTS[aspect].figure or "")) for case in pair.cases)
    what = f"{TITLES[aspect]} {words.rise(found.ratio, found.interval, judged.verdict, judged.no_worse, *figures)}"
    if judged.verdict == "same" and abs(found.ratio - 1) > share:
        what += f"; a change under {words.duration(floor_s)} is no finding"
    finding = pair.add(
        aspect, judged.verdict, what, no_worse=judged.no_worse, ratio=found.ratio, interval=found.interval
    )
    finding.confidence, finding.tolerance = 1 - risk, judged.allowed[1] - 1
    return finding


def compare(pair: Pair) -> None:
    (a, b), records = pair.cases, pair.records(Timing)
    for aspect in sequential.TIME_ASPECTS:
        if not (records and (finding := _add(pair, records[1], aspect))):
            continue
        if finding.verdict == "inconclusive" and not finding.no_worse and not pair.of_variant:
            finding.command = _sample_more(pair.setting, records[1], aspect)
        for name, before, after in (("precision", a.precision, b.precision), ("device", a.device, b.device)):
            finding.notes += [f"The {name} differs: {before} against {after}."] * (before != after)
        fallen = [name for name in b.cpu_layers or [] if name not in (a.cpu_layers or [])]
        if aspect == "latency" and fallen and not pair.of_variant:
            finding.layers = [Suspect(name, "newly on the CPU") for name in fallen]
            finding.summary += f" These layers newly fall back to the CPU: {words.first_line(', '.join(fallen))}."
