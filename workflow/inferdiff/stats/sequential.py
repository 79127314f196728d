"""The statistics of timing: one ratio for each round, and intervals that hold wherever sampling stops."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product
from statistics import fmean, median
from typing import Literal, TypeVar

from msgspec import Struct, structs

from inferdiff.records.names import Verdict
from inferdiff.records.timing import Process, Round
from inferdiff.records.tolerance import Tolerance

TimeAspect = Literal["latency", "first_inference", "load_time"]
TIME_ASPECTS: tuple[TimeAspect, ...] = ("latency", "first_inference", "load_time")
T = TypeVar("T")

CONFIDENCE = 0.999
_FIRST_LOOK = 3
_LEAST_ROUNDS = 5
_FEW_ROUNDS = 5
_LEAST_SPREAD = 0.003  # a few rounds can agree by luck far better than processes do


class Estimate(Struct):
    ratio: float
    interval: tuple[float, float] | None
    baseline: float
    count: int


@cache
def t_quantile(freedom: float, risk: float) -> float:
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    return float(stdtrit(freedom, 1 - risk / 2))


def _risk(look: int) -> float:
    """The shares of all looks sum to one, so the chance that any interval ever misses is 1 − CONFIDENCE."""
    share = 0.1 if look == _FIRST_LOOK else 0.9 * _FIRST_LOOK / (look * (look - 1))
    return share * (1 - CONFIDENCE)


def interval(logs: Sequence[float], risk: float | None = None) -> tuple[float, float] | None:
    """Of a ratio, from one logarithm for each round. A `risk` is for a number of rounds that was fixed ahead."""
    count = len(logs)
    if count < _FIRST_LOOK:
        return None
    mean = fmean(logs)
    spread = max(math.sqrt(sum((one - mean) ** 2 for one in logs) / (count - 1)), _LEAST_SPREAD)
    half = min(t_quantile(count - 1, risk or _risk(count)) * spread / math.sqrt(count), 20)
    return math.exp(mean - half), math.exp(mean + half)


def verdict(estimate: Estimate, tolerance: float, floor: float = 0) -> Verdict:
    if estimate.interval is None:
        return "inconclusive"
    low, high = estimate.interval
    slack = floor / estimate.baseline if estimate.baseline else math.inf
    upper, lower = 1 + max(tolerance, slack), min(1 / (1 + tolerance), 1 - slack)
    if low > 1 and estimate.ratio > upper:
        return "regressed"
    if high < 1 and estimate.ratio < lower:
        return "improved"
    return "same" if lower <= low and high <= upper else "inconclusive"


def warm_up(process: Process) -> tuple[int, int]:
    """The first steady turn, and how many inferences the next process should run before its turns."""
    turns = [median(turn) for turn in process.turns_s]
    steady = 1.15 * median(turns[len(turns) * 3 // 4 :])
    first = next((at for at in range(len(turns)) if median(turns[at : at + 3]) <= steady), 0)
    if first > 1:
        seen = len(process.warm_up_s) + sum(len(turn) + 1 for turn in process.turns_s[:first])
    else:
        seen = next((at for at, sample in enumerate(process.warm_up_s) if sample <= steady), len(process.warm_up_s))
    return first, math.ceil(1.2 * seen) + 1


def steady_samples(process: Process) -> list[float]:
    return [sample for turn in process.turns_s[process.steady_from :] for sample in turn]


def seconds(process: Process, aspect: TimeAspect) -> float:
    if aspect == "latency":
        return median(steady_samples(process))
    return process.load_s if aspect == "load_time" else process.first_inference_s


def _log_ratio(baseline: Process, candidate: Process, aspect: TimeAspect) -> float:
    """Turns of one cycle ran moments apart, so their ratio cancels what the machine did meanwhile."""
    if aspect != "latency" or len(baseline.turns_s) != len(candidate.turns_s):
        return math.log(seconds(candidate, aspect) / seconds(baseline, aspect))
    first = max(baseline.steady_from, candidate.steady_from)
    cycles = zip(baseline.turns_s[first:], candidate.turns_s[first:], strict=True)
    logs = sorted(math.log(median(b) / median(a)) for a, b in cycles)
    outer = (len(logs) + 1) // 4
    return fmean(logs[outer : len(logs) - outer])


def estimate(
    rounds: list[Round], baseline: str, candidate: str, aspect: TimeAspect, risk: float | None = None
) -> Estimate | None:
    shared = [(one[baseline], one[candidate]) for one in rounds if baseline in one and candidate in one]
    shared = [(a, b) for a, b in shared if aspect != "latency" or (a.turns_s and b.turns_s)]
    if not shared:
        return None
    logs = [_log_ratio(a, b, aspect) for a, b in shared]
    return Estimate(
        math.exp(fmean(logs)), interval(logs, risk), median(seconds(a, aspect) for a, _ in shared), len(logs)
    )


def time_verdict(found: Estimate, aspect: TimeAspect, tolerance: Tolerance) -> Verdict:
    if aspect == "latency":
        return verdict(found, tolerance.latency)
    return verdict(found, tolerance.startup, tolerance.startup_floor_s)


def _looks_slower(found: Estimate, aspect: TimeAspect, tolerance: Tolerance) -> bool:
    """It would be a regression, were the estimate certain."""
    certain = structs.replace(found, interval=(found.ratio, found.ratio))
    return time_verdict(certain, aspect, tolerance) == "regressed"


def next_round(
    rounds: list[Round],
    alive: list[str],
    compared: list[tuple[str, str]],
    tolerance: Tolerance,
    rounds_left: float = math.inf,
) -> dict[str, bool]:
    """The stopping rule: the versions that still need a round, and whether that includes steady latency.

    The last few rounds of a budget can't decide everything, so they go first to what looks like a regression.
    """
    compared = [pair for pair in compared if set(pair) <= set(alive)]
    if len(rounds) < _FIRST_LOOK:
        return dict.fromkeys(alive, True)
    undecided, suspects = [], []
    for pair, aspect in product(compared, TIME_ASPECTS):
        found = estimate(rounds, *pair, aspect)
        if found is None or time_verdict(found, aspect, tolerance) == "inconclusive":
            undecided.append((pair, aspect))
            if rounds_left < _FEW_ROUNDS and found and _looks_slower(found, aspect, tolerance):
                suspects.append((pair, aspect))
    if compared and not suspects and len(rounds) < _LEAST_ROUNDS:
        return dict.fromkeys(alive, True)
    wanted: dict[str, bool] = {}
    for pair, aspect in suspects or undecided:
        wanted |= {label: wanted.get(label, False) or aspect == "latency" for label in pair}
    return wanted
