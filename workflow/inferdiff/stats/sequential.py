"""Turns the rounds of a timing into estimates. Samples of one process are not independent, so a round counts once."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median, variance
from typing import Literal

from msgspec import Struct

from inferdiff.records.comparison import RISK
from inferdiff.records.names import Verdict
from inferdiff.records.timing import Process, Round
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals
from inferdiff.stats.intervals import Estimate, Interval

TimeAspect = Literal["latency", "latency_p99", "cpu_time", "first_inference", "load_time"]
TIME_ASPECTS: tuple[TimeAspect, ...] = ("latency", "latency_p99", "cpu_time", "first_inference", "load_time")
STARTUP: tuple[TimeAspect, ...] = ("first_inference", "load_time")
SLOW_S = 0.1  # above this latency rounds are few, and the cost of refilling the CPU caches is negligible
TAIL_BLOCK = 100  # the inferences that give one p99
LEAST_ROUNDS = 7  # a model with two speeds agrees with itself in fewer rounds too often by luck

_Pair = tuple[Process, Process]
_BETWEEN_PROCESSES = 0.015  # what the layout of a process adds to a slow model's ratio
_MOST_PRIOR_FREEDOM = 16
_FARTHEST_CYCLE = 7  # times the median offset, which makes three standard deviations or more
_LAYOUT_AT_MOST = 1.5
_FLOORS_S = {"latency_p99": 0.001}  # a shorter delay is what any interrupt causes


class Judgement(Struct):
    estimate: Estimate
    verdict: Verdict
    no_worse: bool
    allowed: Interval

    @property
    def decided(self) -> bool:
        return self.no_worse or self.verdict == "regressed"


def warm_up(process: Process, in_turns: bool = True) -> tuple[int, int]:
    """The first steady turn, and how many inferences the next process should run before its turns.

    Only a long round can show a warm-up `in_turns`. In a short one, a slow moment of the machine looks the same.
    """
    turns = [median(turn) for turn in process.turns_s]
    steady = 1.15 * median(turns[len(turns) * 3 // 4 :])
    first = next((at for at in range(len(turns)) if median(turns[at : at + 3]) <= steady), 0) * in_turns
    if first > 1:
        seen = len(process.warm_up_s) + sum(len(turn) + 1 for turn in process.turns_s[:first])
    else:
        seen = next((at for at, sample in enumerate(process.warm_up_s) if sample <= steady), len(process.warm_up_s))
    return first, math.ceil(1.2 * seen) + 1 if seen > 1 else 1


def steady_samples(process: Process) -> list[float]:
    return [sample for turn in process.turns_s[process.steady_from :] for sample in turn]


def p99(samples: Sequence[float]) -> float:
    return sorted(samples)[len(samples) - 1 - len(samples) // TAIL_BLOCK]


def seconds(process: Process, aspect: TimeAspect) -> float:
    if aspect in STARTUP:
        return process.load_s if aspect == "load_time" else process.first_inference_s
    if aspect == "cpu_time":
        return max(process.cpu_s / sum(map(len, process.turns_s)), 1e-9)
    return (median if aspect == "latency" else p99)(steady_samples(process))


def takes_part(process: Process, aspect: TimeAspect) -> bool:
    return process.fresh if aspect in STARTUP else bool(process.turns_s)


def shared(rounds: list[Round], baseline: str, candidate: str, aspect: TimeAspect) -> list[_Pair]:
    both = ((round_[baseline], round_[candidate]) for round_ in rounds if baseline in round_ and candidate in round_)
    return [(a, b) for a, b in both if takes_part(a, aspect) and takes_part(b, aspect)]


def _cycles(a: Process, b: Process) -> list[tuple[float, float]]:
    """Turns of one cycle ran moments apart, so their ratio cancels what the machine did meanwhile."""
    if len(a.turns_s) != len(b.turns_s):  # the processes alternated
        typical = fmean if a.mixed else median
        return [(typical(steady_samples(a)), typical(steady_samples(b)))]
    first = max(a.steady_from, b.steady_from)
    turns = zip(a.turns_s[first:], b.turns_s[first:], strict=True)
    if a.mixed:
        return [pair for own, other in turns for pair in zip(own, other, strict=False)]
    return [(median(own), median(other)) for own, other in turns]


def _latency_log(a: Process, b: Process) -> float:
    """The interquartile mean. Over a mix of inputs less is trimmed, and each input counts by its time."""
    cycles = sorted(_cycles(a, b), key=lambda cycle: cycle[1] / cycle[0])
    outer = len(cycles) // 10 if a.mixed else (len(cycles) + 1) // 4
    inner = cycles[outer : len(cycles) - outer]
    if a.mixed:
        return math.log(sum(after for _, after in inner) / sum(before for before, _ in inner))
    return fmean(math.log(after / before) for before, after in inner)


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


def _within(processes: list[_Pair]) -> tuple[float, int]:
    """The variance of one cycle's ratio around that of its round, and its degrees of freedom.

    A round's ratio passes over a stray cycle, so here such a cycle counts only as far as a usual one can lie.
    """
    rounds = [[math.log(after / before) for before, after in _cycles(a, b)] for a, b in processes]
    offsets = [[log - median(cycles) for log in cycles] for cycles in rounds if len(cycles) > 1]
    if not offsets:
        return 0, 0
    far = _FARTHEST_CYCLE * median(abs(offset) for cycles in offsets for offset in cycles)
    squares = sum((len(cycles) - 1) * variance([max(-far, min(one, far)) for one in cycles]) for cycles in offsets)
    freedom = sum(len(cycles) - 1 for cycles in offsets)
    return squares / freedom, freedom


def _from_turns(rounds: list[Round], processes: list[_Pair], logs: list[float], risk: float) -> Interval | None:
    """A slow model has too few rounds to show their spread, so its turns stand in for them.

    The turns of the other versions add to what is known of their spread, but never make it smaller.
    """
    timed = ([process for process in round_.values() if process.turns_s] for round_ in rounds)
    pooled, pooled_freedom = _within([pair for members in timed for pair in pairwise(members)])
    own, own_freedom = _within(processes)
    if not own_freedom or max(own_freedom, pooled_freedom) < 3:
        return None
    within, freedom = max(own, pooled), max(own_freedom, pooled_freedom)
    of_turns = max(within * fmean(1 / len(_cycles(*pair)) for pair in processes), 1e-9)
    total = of_turns + _BETWEEN_PROCESSES**2
    prior_freedom = min(freedom * (total / of_turns) ** 2, _MOST_PRIOR_FREEDOM)  # Satterthwaite's
    return intervals.with_prior(logs, total, prior_freedom, risk)


def _estimate(logs: list[float], interval: Interval | None, typical: float) -> Estimate:
    ratio = math.sqrt(interval[0] * interval[1]) if interval else math.exp(fmean(logs))
    return Estimate(ratio, interval, typical, len(logs))


def _interval(logs: list[float], fixed_risk: float | None, risk: float) -> Interval | None:
    return intervals.fixed(logs, fixed_risk) if fixed_risk else intervals.sequence(logs, risk)


def _of_latency(rounds: list[Round], processes: list[_Pair], fixed_risk: float | None, risk: float) -> Estimate:
    logs = [_latency_log(*pair) for pair in processes]
    typical = median(seconds(a, "latency") for a, _ in processes)
    if typical * max(1, math.exp(fmean(logs))) <= SLOW_S:
        return _estimate(logs, _interval(logs, fixed_risk, risk), typical)
    interval = _from_turns(rounds, processes, logs, fixed_risk or risk) or intervals.sequence(logs, risk)
    return _estimate(logs, interval, typical)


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
    if aspect == "latency":
        return _of_latency(rounds, processes, fixed_risk, risk)
    if aspect == "latency_p99":
        return _of_tail(processes, fixed_risk, risk)
    logs = [math.log(seconds(b, aspect) / seconds(a, aspect)) for a, b in processes]
    return _estimate(logs, _interval(logs, fixed_risk, risk), median(seconds(a, aspect) for a, _ in processes))


def limits(aspect: TimeAspect, tolerance: Tolerance) -> tuple[float, float]:
    """The tolerance and the floor. What the user allows in latency also shows in the tail and in CPU time."""
    if aspect in STARTUP:
        return tolerance.startup, tolerance.startup_floor_s
    return max(getattr(tolerance, aspect), tolerance.latency), _FLOORS_S.get(aspect, 0)


def judge(
    rounds: list[Round], baseline: str, candidate: str, aspect: TimeAspect, tolerance: Tolerance, risk: float = RISK
) -> Judgement | None:
    found = estimate(rounds, baseline, candidate, aspect, risk=risk)
    if found is None:
        return None
    share, floor = limits(aspect, tolerance)
    verdict, no_worse = intervals.verdict(found, share, floor), intervals.is_no_worse(found, share, floor)
    slow = found.baseline * max(found.ratio, 1) > SLOW_S
    if (
        aspect in STARTUP
        and max(seconds(p, aspect) for pair in shared(rounds, baseline, candidate, aspect) for p in pair) < floor
    ):
        verdict, no_worse = "same", True  # no change between such times can reach the floor
    elif aspect in ("latency", "cpu_time") and found.count < (3 if slow else LEAST_ROUNDS):
        # So few processes can differ by their layout alone, unless they differ by more than a layout can.
        beyond_layout = found.interval is not None and found.interval[0] > _LAYOUT_AT_MOST
        if not beyond_layout and (verdict == "regressed" or not slow):
            verdict, no_worse = "inconclusive", False
    return Judgement(found, verdict, no_worse, intervals.allowed(found, share, floor))
