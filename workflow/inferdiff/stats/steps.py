"""Where a series of ratios steps, and where it has drifted past a tolerance. All sizes are logarithms."""

from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LEAST_NOISE = 0.002
_PENALTY = 1.5  # for each change, times the noise and the logarithm of the length
_SURE = 3  # standard errors
_NEAR = 8  # points on each side of a change


class Change(NamedTuple):
    at: int
    kind: Literal["step", "drift"]
    size: float


def _without_stray_points(values: NDArray[Any], lows: NDArray[Any], highs: NDArray[Any], limit: float) -> NDArray[Any]:
    """A point that lies apart counts only if its own interval says so."""
    padded = np.pad(values, 1, "reflect")
    usual = np.median([padded[:-2], values, padded[2:]], axis=0)
    is_stray = (np.abs(values - usual) > limit / 2) & ~(usual < lows) & ~(usual > highs)
    return np.where(is_stray, usual, values)


def _jump(before: NDArray[Any], after: NDArray[Any], noise: float) -> float:
    """What one slope through both sides leaves over between them, or 0 where that may be noise."""
    values = np.concatenate([before, after])
    places = np.arange(len(values))
    columns = [np.ones(len(values)), places >= len(before), *[places] * (len(values) > 3)]
    design = np.stack(columns, 1).astype(float)
    inverse = np.linalg.inv(design.T @ design)
    size = float((inverse @ design.T @ values)[1])
    return size if abs(size) > _SURE * noise * inverse[1, 1] ** 0.5 else 0


def _ends_of_levels(values: NDArray[Any], penalty: float) -> list[int]:
    """The split with the least sum of absolute errors and penalties. A part's best level is one of the values."""
    levels = np.unique(values)
    costs, starts = (
        np.zeros(len(levels)),
        np.zeros(len(levels), int),
    )  # of the best split so far that ends on each level
    last_starts = []
    for at, value in enumerate(values):
        anew = costs.min() + penalty
        starts[costs > anew] = at
        costs = np.minimum(costs, anew) + np.abs(levels - value)
        last_starts.append(int(starts[costs.argmin()]))
    ends = [len(values)]
    while start := last_starts[ends[-1] - 1]:
        ends.append(start)
    return ends[::-1]


def changes(values: NDArray[Any], lows: NDArray[Any], highs: NDArray[Any], limit: float) -> list[Change]:
    """`lows` and `highs` bound each point, or are NaN. A drift is named once, where it passes `limit`."""
    if len(values) < 2 or np.ptp(values) <= limit:
        return []
    values = _without_stray_points(values, lows, highs, limit) if len(values) > 2 else values
    differences = np.diff(values)
    noise = max(1.05 * float(np.median(np.abs(differences - np.median(differences)))), _LEAST_NOISE)
    penalty = _PENALTY * noise * np.log(len(values))
    ends = _ends_of_levels(values, penalty)
    parts = [values[start:end] for start, end in pairwise([0, *ends])]
    found: list[Change] = []
    anchor, drift = float(parts[0].mean()), None
    for at, (before, after) in zip(ends, pairwise(parts), strict=False):
        rise = float(after.mean() - before.mean())
        if abs(rise) > limit and abs(jump := _jump(before[-_NEAR:], after[:_NEAR], noise)) > limit * 0.75:
            is_level = abs(rise - jump) < limit / 2
            found.append(Change(at, "step", rise if is_level else jump))
            anchor += found[-1].size
        moved = float(after.mean()) - anchor
        if drift is not None and moved * found[drift].size > 0:
            found[drift], anchor = found[drift]._replace(size=found[drift].size + moved), anchor + moved
        elif abs(moved) > max(limit, _SURE * noise):
            drift, anchor = len(found), anchor + moved
            found.append(Change(at, "drift", moved))
    return found
