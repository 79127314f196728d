"""Intervals for a mean that hold wherever sampling stops, and the verdict that an interval gives."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean

from msgspec import Struct

from inferdiff.records.names import Verdict

Interval = tuple[float, float]
_MIXTURE = 0.1  # tunes the confidence sequence to be narrowest at about ten rounds
_LEAST_SPREAD = 0.003  # a few rounds can agree by luck far better than processes do
_ONE_OUTLIER_IN = 10  # rounds, at each end: a neighbour can spoil a whole round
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


def sequence(logs: Sequence[float], risk: float) -> Interval | None:
    """Of a ratio, from its logarithms: the mixture confidence sequence for the t statistic (arXiv 2310.03722).

    It is meant to miss, at any number of values, with a chance of at most `risk`. With too few values there is none.
    """
    outer = len(logs) // _ONE_OUTLIER_IN
    inner = sorted(logs)[outer : len(logs) - outer]
    count = len(inner)
    shrunk = _MIXTURE / (count + _MIXTURE)
    bound = (risk**2 * shrunk) ** (-1 / max(count, 1))
    if count < 2 or bound * shrunk >= 1:
        return None
    # Yuen's standard error of a trimmed mean: the outer values count as the nearest inner one.
    spread = math.sqrt(_squares([inner[0]] * outer + inner + [inner[-1]] * outer) / (count - 1))
    error = max(spread, _LEAST_SPREAD) / math.sqrt(count)
    return _around(fmean(inner), math.sqrt((count - 1) * (bound - 1) / (1 - bound * shrunk)) * error)


def fixed(logs: Sequence[float], risk: float) -> Interval | None:
    """Student's interval, for a number of values that was fixed ahead."""
    return _around(fmean(logs), t_quantile(len(logs) - 1, risk) * _standard_error(logs)) if len(logs) > 2 else None


def with_prior(logs: Sequence[float], variance: float, freedom: float, risk: float) -> Interval:
    """For a few values whose `variance` is known from elsewhere, as well as `freedom` more values would tell it.

    The look at n values takes 1/(n(n+1)) of the risk, and those shares sum to one.
    """
    count = len(logs)
    pooled = (_squares(logs) + freedom * variance) / (count - 1 + freedom)
    quantile = t_quantile(round(count - 1 + freedom, 1), risk / (count * (count + 1)))
    return _around(fmean(logs), quantile * math.sqrt(pooled / count))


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
    if low > 1 and estimate.ratio > upper:
        return "regressed"
    if high < 1 and estimate.ratio < lower:
        return "improved"
    return "same" if lower <= low and high <= upper else "inconclusive"


def is_no_worse(estimate: Estimate, tolerance: float, floor: float = 0) -> bool:
    return estimate.interval is not None and estimate.interval[1] <= allowed(estimate, tolerance, floor)[1]
