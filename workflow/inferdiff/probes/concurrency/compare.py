"""Judges throughput, the tail under load, and whether each caller got its own answer."""

import math
from statistics import fmean, median

from inferdiff import words
from inferdiff.probes.concurrency.record import Concurrency, Served
from inferdiff.probes.pair import MORE_BUDGET, More, Pair, Side
from inferdiff.records.finding import Observation
from inferdiff.records.job import PlannedTask
from inferdiff.records.timing import Round
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals, sequential
from inferdiff.stats.intervals import Estimate

_SURELY_WRONG = 10  # Of two versions that err alike, one has all of so many wrong answers once in a thousand times.


def _own(record: Concurrency, label: str) -> list[Served]:
    return [round_[label] for round_ in record.rounds if label in round_]


def _processes(record: Concurrency) -> list[Round]:
    return [{label: served.process for label, served in round_.items()} for round_ in record.rounds]


def _time_per_call(record: Concurrency, baseline: str, candidate: str, risk: float) -> Estimate | None:
    """The candidate's over the baseline's, which is the inverse of their throughputs."""
    both = [(round_[baseline], round_[candidate]) for round_ in record.rounds if {baseline, candidate} <= round_.keys()]
    if not both:
        return None
    before, after = ([sum(one.wall_s) / one.calls for one in side] for side in zip(*both, strict=True))
    logs = intervals.of_totals(before, after)
    return Estimate(math.exp(fmean(logs)), intervals.sequence(logs, risk), fmean(before), len(logs))


def _wrong(record: Concurrency, label: str) -> int:
    return sum(served.wrong for served in _own(record, label))


def is_decided(record: Concurrency, planned: PlannedTask) -> bool:
    """Whether more rounds would change nothing that the gate reads."""
    for comparison in planned.comparisons:
        labels, tolerance = (comparison.baseline, comparison.candidate), comparison.tolerance or planned.tolerance
        if any(record.versions[label].status != "ok" for label in labels):
            continue
        found = _time_per_call(record, *labels, planned.risk)
        is_known = found and (
            intervals.is_no_worse(found, tolerance.throughput)
            or intervals.verdict(found, tolerance.throughput) == "regressed"
        )
        tail = sequential.judge(_processes(record), *labels, "latency_p99", tolerance, planned.risk)
        has_open_tail = tail and not tail.decided and tail.estimate.ratio > tail.allowed[1]
        if not is_known or has_open_tail or _wrong(record, labels[0]) < _wrong(record, labels[1]) < _SURELY_WRONG:
            return False
    return len(record.rounds) >= intervals.LEAST_ROUNDS or not planned.comparisons


def is_worse(aspect: str, before: float, after: float, tolerance: Tolerance) -> bool:
    return intervals.verdict(intervals.exact(after, before), tolerance.throughput) == "regressed"


def _mix_ups(record: Concurrency, label: str) -> str:
    own = _own(record, label)
    example = next(served.example for served in own if served.example)
    return (
        f"with {words.count(record.callers, 'caller')}, {words.count(_wrong(record, label), 'answer')} differed from "
        f"what a lone caller gets, as where {example}"
    )


def describe(side: Side) -> None:
    case, record = side.case, side.record(Concurrency)
    if record and (own := _own(record, side.label)):
        case.warnings += record.warnings
        case.callers = record.callers
        case.concurrent_per_s = sum(served.calls for served in own) / sum(sum(served.wall_s) for served in own)
        tails = list(sequential.tail_blocks([(served.process, served.process) for served in own]))
        case.concurrent_p99_s = median(tail for tail, _ in tails) if tails else None
        if _wrong(record, side.label):
            case.observations.append(Observation("mixed_answers", f"W{_mix_ups(record, side.label)[1:]}."))


def _compare_throughput(pair: Pair, record: Concurrency, found: Estimate) -> None:
    share = pair.tolerance.throughput
    verdict, no_worse = intervals.verdict(found, share), intervals.is_no_worse(found, share)
    ratio, interval = 1 / found.ratio, found.interval and (1 / found.interval[1], 1 / found.interval[0])
    undecided = "is no worse" if no_worse else "is inconclusive"
    verb = {"regressed": "fell", "improved": "rose", "same": "is the same"}.get(verdict, undecided)
    figures = " → ".join(words.rate(one / found.baseline) for one in (1, ratio))
    what = (
        f"throughput with {words.count(record.callers, 'caller')} {verb}: "
        f"{figures} calls per second, {words.estimate(ratio, interval)}"
    )
    finding = pair.add("throughput", verdict, what, no_worse=no_worse, ratio=ratio, interval=interval)
    finding.confidence = 1 - pair.setting.risk
    if not finding.no_worse and verdict == "inconclusive":
        pair.wants["throughput"] = More("timing", math.ceil(MORE_BUDGET * record.budget_s))


def _has_regressed(pair: Pair, aspect: str) -> bool:
    return aspect in pair.findings and pair.findings[aspect].verdict == "regressed"


def _compare_tail(pair: Pair, record: Concurrency) -> None:
    labels, risk = (pair.baseline.label, pair.candidate.label), pair.setting.risk
    judged = sequential.judge(_processes(record), *labels, "latency_p99", pair.tolerance, risk)
    if judged and judged.verdict == "regressed" and not _has_regressed(pair, "latency_p99"):
        found = judged.estimate
        figures = words.duration(found.baseline), words.duration(found.baseline * found.ratio)
        what = f"p99 latency with {words.count(record.callers, 'caller')} "
        what += words.rise(found.ratio, found.interval, judged.verdict, False, *figures)
        finding = pair.add("latency_p99", "regressed", what, ratio=found.ratio, interval=found.interval)
        finding.confidence, finding.tolerance = 1 - risk, judged.allowed[1] - 1


def _compare_answers(pair: Pair, record: Concurrency) -> None:
    """A race shows by chance, so a few wrong answers prove nothing, and a program may have one of its own."""
    before, after = (_wrong(record, side.label) for side in (pair.baseline, pair.candidate))
    if after <= 2 * before or _has_regressed(pair, "outputs"):
        return
    if after >= _SURELY_WRONG * (1 + before):
        pair.add("outputs", "regressed", _mix_ups(record, pair.candidate.label))
    elif not before:
        pair.add("outputs", "inconclusive", f"{_mix_ups(record, pair.candidate.label)}. That is too few to blame it")


def compare(pair: Pair) -> None:
    if not (records := pair.records(Concurrency)):
        return
    record = records[1]
    if found := _time_per_call(record, pair.baseline.label, pair.candidate.label, pair.setting.risk):
        _compare_throughput(pair, record, found)
        _compare_tail(pair, record)
        _compare_answers(pair, record)
