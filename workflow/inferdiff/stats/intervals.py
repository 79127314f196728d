"""Intervals for a mean that hold wherever sampling stops, and the verdict that an interval gives."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean

from msgspec import Struct

from inferdiff.records.names import Verdict

Interval = tuple[float, float]
# All of one version's starts of Python are slower than all of an equal version's once in 924 times with six of each.
LEAST_ROUNDS = 6
_FEW_ROUNDS = 3  # from here on, a change shows if it is far larger than luck with a start can be
_MOST_LUCK = 3
_MIXTURE = 0.1  # tunes the confidence sequence to be narrowest at about ten rounds
_LEAST_SPREAD = 0.003  # a few rounds can agree by luck far better than processes do
_WIDEST = 20


class Estimate(Struct):
    ratio: float
    interval: Interval | None
    baseline: float
    count: int


@cache
def t_quantile(freedom: float, risk: float) -> float:
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    return float(stdtrit(freedom, 1 - risk / 2))


def _around(mean: float, half: float) -> Interval:
    half = min(half, _WIDEST)
    return math.exp(mean - half), math.exp(mean + half)


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _standard_error(logs: Sequence[float]) -> float:
    return max(math.sqrt(_squares(logs) / (len(logs) - 1)), _LEAST_SPREAD) / math.sqrt(len(logs))


def width(count: int, risk: float) -> float:
    """Half of the confidence sequence's interval, in standard deviations."""
    shrunk = _MIXTURE / (count + _MIXTURE)
    bound = (risk**2 * shrunk) ** (-1 / max(count, 1))
    if count < 2 or bound * shrunk >= 1:
        return math.inf
    return math.sqrt((count - 1) * (bound - 1) / (1 - bound * shrunk) / count)


def sequence(logs: Sequence[float], risk: float, trim: float = 0) -> Interval | None:
    """Of a ratio, from its logarithms: the mixture confidence sequence for the t statistic (arXiv 2310.03722).

    It is meant to miss, at any number of values, with a chance of at most `risk`. With too few values there is none.
    `trim` is the share of them that is set aside at each end.
    """
    if len(logs) < _FEW_ROUNDS:
        return None
    outer = int(len(logs) * trim)
    inner = sorted(logs)[outer : len(logs) - outer]
    if len(logs) < LEAST_ROUNDS or math.isinf(deviations := width(len(inner), risk)):
        return _around(fmean(logs), max(abs(log - fmean(logs)) for log in logs) + math.log(_MOST_LUCK))
    # Yuen's standard error of a trimmed mean: the outer values count as the nearest inner one.
    spread = math.sqrt(_squares([inner[0]] * outer + inner + [inner[-1]] * outer) / (len(inner) - 1))
    return _around(fmean(inner), deviations * max(spread, _LEAST_SPREAD))


def fixed(logs: Sequence[float], risk: float) -> Interval | None:
    """Student's interval, for a number of values that was fixed ahead."""
    return _around(fmean(logs), t_quantile(len(logs) - 1, risk) * _standard_error(logs)) if len(logs) > 2 else None


def of_totals(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """Values whose mean is the logarithm of the ratio of the totals, and whose spread is that of the pairs."""
    own, other = fmean(before), fmean(after)
    return [math.log(other / own) + b / other - a / own for a, b in zip(before, after, strict=True)]


def exact(before: float, after: float) -> Estimate:
    """For two single figures, which are taken at face value."""
    ratio = after / max(before, 1e-12)
    return Estimate(ratio, (ratio, ratio), max(before, 1e-12), 1)


def allowed(estimate: Estimate, tolerance: float, floor: float = 0) -> Interval:
    """The ratios that are no change: those within the tolerance, or within the floor in absolute terms."""
    slack = floor / estimate.baseline if estimate.baseline else math.inf
    return min(1 / (1 + tolerance), 1 - slack), 1 + max(tolerance, slack)


def verdict(estimate: Estimate, tolerance: float, floor: float = 0) -> Verdict:
    if estimate.interval is None:
        return "inconclusive"
    (low, high), (lower, upper) = estimate.interval, allowed(estimate, tolerance, floor)
    if low > upper:
        return "regressed"
    if high < lower:
        return "improved"
    return "same" if lower <= low and high <= upper else "inconclusive"


def is_no_worse(estimate: Estimate, tolerance: float, floor: float = 0) -> bool:
    return estimate.interval is not None and estimate.interval[1] <= allowed(estimate, tolerance, floor)[1]
