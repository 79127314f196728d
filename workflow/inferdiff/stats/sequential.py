"""Turns the rounds of a timing into estimates. Whatever Python draws as it starts lasts, so a round counts once."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import Literal

from msgspec import Struct

from inferdiff.records.comparison import RISK
from inferdiff.records.names import Verdict
from inferdiff.records.timing import Process, Round
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import delays, intervals
from inferdiff.stats.intervals import Estimate, Interval

TimeAspect = Literal["latency", "latency_p99", "cpu_time", "first_inference", "load_time"]
TIME_ASPECTS: tuple[TimeAspect, ...] = ("latency", "latency_p99", "cpu_time", "first_inference", "load_time")
STARTUP: tuple[TimeAspect, ...] = ("first_inference", "load_time")
TOTALS: tuple[TimeAspect, ...] = ("latency", "cpu_time")
SLOW_S = 0.1  # above this latency a round holds too few inferences to show a warm-up or a tail
TAIL_BLOCK = 100  # the inferences that give one p99

_Pair = tuple[Process, Process]
_SHARES_OF_RISK = {0: 0.1, 0.5: 0.3, 1: 0.6}  # by how much of a time comes from slices
_RISK_OF_DISTRUST = 0.05  # a needless distrust of slices only costs rounds
_HARMLESS = 1.005
_BUSY = 0.1
_TRIM = 0.1  # of start-up times and tails, at each end: a cold disk can spoil a whole round


class Judgement(Struct):
    estimate: Estimate
    verdict: Verdict
    no_worse: bool
    allowed: Interval

    @property
    def decided(self) -> bool:
        return self.no_worse or self.verdict == "regressed"


def steady_samples(process: Process) -> list[float]:
    return [sample for turn in process.turns_s[process.steady_from :] for sample in turn]


def covered(processes: list[_Pair]) -> float:
    """The share of the samples that were timed."""
    return min(round(sum(process.covered for process, _ in processes), 9), 1)


def _timed_s(process: Process) -> float:
    return sum(map(sum, process.turns_s))


def was_busy(processes: list[Process]) -> bool:
    """Whether they waited for a core for a part of their turns that matters."""
    return sum(process.queued_s for process in processes) > _BUSY * sum(map(_timed_s, processes))


def p99(samples: Sequence[float]) -> float:
    return sorted(samples)[len(samples) - 1 - len(samples) // TAIL_BLOCK]


def seconds(process: Process, aspect: TimeAspect) -> float:
    if aspect in STARTUP:
        return process.load_s if aspect == "load_time" else process.first_inference_s
    if aspect == "cpu_time":
        return max(process.cpu_s / sum(map(len, process.turns_s)), 1e-9)
    return (fmean if aspect == "latency" else p99)(steady_samples(process))


def takes_part(process: Process, aspect: TimeAspect) -> bool:
    if aspect in STARTUP:
        return process.fresh
    return bool(process.turns_s) and (aspect != "cpu_time" or process.cpu_s > 0)  # Windows cannot count it


def shared(rounds: list[Round], baseline: str, candidate: str, aspect: TimeAspect) -> list[_Pair]:
    both = ((round_[baseline], round_[candidate]) for round_ in rounds if baseline in round_ and candidate in round_)
    return [(a, b) for a, b in both if takes_part(a, aspect) and takes_part(b, aspect)]


def tail_blocks(processes: list[_Pair]) -> Iterator[tuple[float, float]]:
    """Both sides' p99, for each run of rounds that has enough inferences for one."""
    own: list[float] = []
    other: list[float] = []
    for a, b in processes:
        own += steady_samples(a)
        other += steady_samples(b)
        if min(len(own), len(other)) >= TAIL_BLOCK:
            yield p99(own), p99(other)
            own, other = [], []


def _estimate(logs: list[float], interval: Interval | None, typical: float) -> Estimate:
    ratio = math.sqrt(interval[0] * interval[1]) if interval else math.exp(fmean(logs))
    return Estimate(ratio, interval, typical, len(logs))


def _interval(logs: list[float], fixed_risk: float | None, risk: float, trim: float = _TRIM) -> Interval | None:
    return intervals.fixed(logs, fixed_risk) if fixed_risk else intervals.sequence(logs, risk, trim)


def _width(found: Estimate) -> float:
    return found.interval[1] / found.interval[0] if found.interval else math.inf


def _differ(factors: list[tuple[float, float]]) -> bool:
    """Whether a correction treats the two versions differently, by more than chance."""
    interval = intervals.fixed([math.log(b / a) for a, b in factors], _RISK_OF_DISTRUST)
    return interval is not None and not (interval[0] <= _HARMLESS and interval[1] >= 1 / _HARMLESS)


def _own_waits(processes: list[_Pair]) -> list[tuple[float, float]]:
    """The factors that put back what was left out, where it differs: neighbours hold up both versions alike.

    A version also waits for a core behind its own new threads and children. On a busy machine that cannot be told,
    but a sleep that was blamed on a helper's wait can.
    """
    is_busy = all(was_busy(list(side)) for side in zip(*processes, strict=True))

    def factor(process: Process) -> float:
        return 1 + (process.excused_s if is_busy else process.queued_s) / _timed_s(process)

    factors = [(factor(a), factor(b)) for a, b in processes]
    return factors if _differ(factors) else [(1, 1)] * len(factors)


def in_turns_and_slices(
    processes: list[_Pair], aspect: TimeAspect, fixed_risk: float | None = None, risk: float = RISK
) -> tuple[Estimate, Estimate | None]:
    """The ratio of the total times from turns, and with slices. The ways of counting share the risk.

    Where the noise is not the machine's, turns are as good as slices, and the mean of both is better than either.
    """
    whole = [(seconds(a, aspect), seconds(b, aspect)) for a, b in processes]
    if aspect == "latency":
        whole = [(a * own, b * other) for (a, b), (own, other) in zip(whole, _own_waits(processes), strict=True)]
    paces = [(a.pace, b.pace) if a.pace and b.pace else (1.0, 1.0) for a, b in processes]
    shares = _SHARES_OF_RISK if any(pair != (1, 1) for pair in paces) else {0: 1}
    found = []
    for share, of_risk in shares.items():
        before, after = (
            [times[side] * (1 + share * (pace[side] - 1)) for times, pace in zip(whole, paces, strict=True)]
            for side in (0, 1)
        )
        logs = intervals.of_totals(before, after)
        interval = _interval(logs, fixed_risk and fixed_risk * of_risk, risk * of_risk, trim=0)
        found.append(_estimate(logs, interval, fmean(own for own, _ in whole)))
    return found[0], min(reversed(found[1:]), key=_width, default=None)


def _slices_mislead(processes: list[_Pair]) -> bool:
    """They can cost one version more than another in the CPU's caches, and they hide a wait that spins on the clock."""
    return _differ([(a.pace, b.pace) for a, b in processes if a.pace and b.pace])


def _sharper(processes: list[_Pair], whole: Estimate, sliced: Estimate | None) -> Estimate:
    return whole if sliced is None or _slices_mislead(processes) else min(sliced, whole, key=_width)


def _of_tail(processes: list[_Pair], fixed_risk: float | None, risk: float) -> Estimate | None:
    """A process that ends after a few inferences never reaches a delay in every so many, so it proves nothing."""
    long = [pair for pair in processes if min(len(steady_samples(process)) for process in pair) >= TAIL_BLOCK]
    blocks = list(tail_blocks(long or processes))
    if not blocks:
        return None
    logs = [math.log(after / before) for before, after in blocks]
    interval = _interval(logs, fixed_risk, risk) if long else None
    return _estimate(logs, interval, median(before for before, _ in blocks))


def estimate(
    rounds: list[Round],
    baseline: str,
    candidate: str,
    aspect: TimeAspect,
    fixed_risk: float | None = None,
    risk: float = RISK,
) -> Estimate | None:
    """`fixed_risk` is for a number of rounds that was fixed ahead."""
    processes = shared(rounds, baseline, candidate, aspect)
    if not processes:
        return None
    if aspect in TOTALS:
        return _sharper(processes, *in_turns_and_slices(processes, aspect, fixed_risk, risk))
    if aspect == "latency_p99":
        return _of_tail(processes, fixed_risk, risk)
    logs = [math.log(seconds(b, aspect) / seconds(a, aspect)) for a, b in processes]
    return _estimate(logs, _interval(logs, fixed_risk, risk), median(seconds(a, aspect) for a, _ in processes))


def limits(aspect: TimeAspect, tolerance: Tolerance) -> tuple[float, float]:
    """The tolerance and the floor. What the user allows in latency also shows in the tail and in CPU time."""
    if aspect in STARTUP:
        return tolerance.startup, tolerance.startup_floor_s
    return max(getattr(tolerance, aspect), tolerance.latency), delays.LEAST_S if aspect == "latency_p99" else 0


def judge(
    rounds: list[Round], baseline: str, candidate: str, aspect: TimeAspect, tolerance: Tolerance, risk: float = RISK
) -> Judgement | None:
    processes, (share, floor) = shared(rounds, baseline, candidate, aspect), limits(aspect, tolerance)

    def judged(found: Estimate) -> Judgement:
        verdict, no_worse = intervals.verdict(found, share, floor), intervals.is_no_worse(found, share, floor)
        if aspect in STARTUP and max(seconds(process, aspect) for pair in processes for process in pair) < floor:
            verdict, no_worse = "same", True  # no change between such times can reach the floor
        if aspect in TOTALS and no_worse and covered(processes) < 1:
            verdict, no_worse = "inconclusive", False  # the slow one may be among the others
        return Judgement(found, verdict, no_worse, intervals.allowed(found, share, floor))

    if aspect not in TOTALS or not processes:
        found = estimate(rounds, baseline, candidate, aspect, risk=risk)
        return judged(found) if found else None
    whole, sliced = in_turns_and_slices(processes, aspect, risk=risk)
    in_turns, sharper = judged(whole), judged(_sharper(processes, whole, sliced))
    # An answer from slices stands only while whole turns lie on the same side of the tolerance.
    is_contradicted = sharper.decided and sharper.no_worse == (whole.ratio > in_turns.allowed[1])
    return in_turns if is_contradicted or (in_turns.decided and not sharper.decided) else sharper
