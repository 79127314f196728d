"""A case's times. They are tied to the first version's by the measured ratios, so that figures and ratios agree."""

import math
from statistics import fmean, median

from inferdiff.records.finding import Case
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential
from inferdiff.stats.sequential import TimeAspect

FIELDS: dict[TimeAspect, str] = {
    "latency": "latency_s",
    "latency_p99": "latency_p99_s",
    "cpu_time": "cpu_time_s",
    "first_inference": "first_inference_s",
    "load_time": "load_time_s",
}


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


def add(case: Case, timing: Timing, label: str, batch: int) -> None:
    case.warnings += timing.warnings
    for aspect, field in FIELDS.items():
        setattr(case, field, _figure(timing, label, aspect))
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
