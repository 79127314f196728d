"""How far two tensors of one shape are apart, with each part judged against its own scale.

A part is all the values that have one index on one axis, such as a row of class scores. Reproducers hold a copy
of this module, so it needs only NumPy and Python 3.7.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

_BLOCK = 1 << 19  # values at a time, so that a large tensor is never copied whole
_LONGEST_AXIS = 1 << 20
_SMALL = 1 / 30  # a part under this share of the largest value has a scale of its own
_FEW_VALUES = 8  # fewer say little about a part's scale, so it is taken as 10 times their size
_SPILL = 4  # rounding spills from the large parts into the small ones, by up to this factor
# Both are shares of the error that the whole tensor is allowed.
_LEAST_SPILL = 5e-4
_MOST_SPILL_INTO_SCORES = 0.03


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Slices that cover a tensor, each with at most _BLOCK values."""
    inner = int(np.prod(shape[1:]))
    whole = (slice(None),) * (len(shape) - 1)
    rows = max(_BLOCK // max(inner, 1), 1)
    for start in range(0, shape[0], rows):
        for rest in blocks(shape[1:]) if inner > _BLOCK else [whole]:
            yield (slice(start, start + rows), *rest)


def _finite_pairs(expected: Any, found: Any) -> Iterator[tuple[tuple[slice, ...], Any, Any, int]]:
    """Blocks of both as float64, with 0 where either is not finite, and the count of those that changed."""
    for block in blocks(expected.shape):
        a, b = expected[block].astype(np.float64), found[block].astype(np.float64)
        other = ~(np.isfinite(a) & np.isfinite(b))
        changed = 0
        if other.any():
            changed = int(((a != b) & ~(np.isnan(a) & np.isnan(b)))[other].sum())
            a[other] = b[other] = 0
        yield block, a, b, changed


class Drift:
    """The differences between two tensors, summed up."""

    def __init__(self, expected: Any, found: Any) -> None:
        self.expected, self.found = np.atleast_1d(expected), np.atleast_1d(found)
        self.scale = self.error = 0.0  # the largest expected value, and the largest difference
        self.changed_finiteness = 0
        sums = np.zeros(4)
        for _, a, b, changed in _finite_pairs(self.expected, self.found):
            difference = b - a
            self.changed_finiteness += changed
            self.scale = max(self.scale, float(np.abs(a).max(initial=0)))
            self.error = max(self.error, float(np.abs(difference).max(initial=0)))
            with np.errstate(over="ignore", invalid="ignore"):
                sums += [(a * a).sum(), (b * b).sum(), (a * difference).sum(), (difference * difference).sum()]
        own, other, along, across = sums.tolist() if np.isfinite(sums).all() else [0.0] * 4
        self.cosine = min((own + along) / own**0.5 / other**0.5, 1.0) if own and other else None
        self.spread = (across / own) ** 0.5 if own else 0.0  # the typical difference over the typical value
        self.gain = abs(along) / own if own else 0.0  # the share by which all values grew or shrank together
        self._parts: dict[int, tuple[Any, Any, Any]] | None = None

    def parts(self) -> dict[int, tuple[Any, Any, Any]]:
        """For each axis, three arrays over its parts: the lowest and highest expected value, and the error."""
        if self._parts is None:
            shape = self.expected.shape
            self._parts = {
                axis: (np.full(length, np.inf), np.full(length, -np.inf), np.zeros(length))
                for axis, length in enumerate(shape)
                if 1 < length <= _LONGEST_AXIS and self.expected.size
            }
            for block, a, b, _ in _finite_pairs(self.expected, self.found):
                difference = np.abs(b - a)
                for axis, (low, high, error) in self._parts.items():
                    at, others = block[axis], tuple(other for other in range(len(shape)) if other != axis)
                    low[at] = np.minimum(low[at], a.min(others))
                    high[at] = np.maximum(high[at], a.max(others))
                    error[at] = np.maximum(error[at], difference.max(others))
        return self._parts


class Excess:
    """Where a difference passes what is allowed."""

    def __init__(self, error: float, scale: float, allowed: float, axis: int = 0, indices: Any = None) -> None:
        self.error, self.scale, self.allowed = error, scale, allowed
        self.axis, self.indices = axis, indices  # of the parts that differ, unless the whole tensor does

    @property
    def part(self) -> str | None:
        if self.indices is None:
            return None
        first, last, count = int(self.indices[0]), int(self.indices[-1]), len(self.indices)
        if count == 1:
            return f"index {first} of axis {self.axis}"
        some = "" if count == last - first + 1 else f"{count} of the "
        return f"{some}indices {first} to {last} of axis {self.axis}"

    def __str__(self) -> str:
        where = f" in {self.part}" if self.part else ""
        size = f"{100 * self.error / self.scale:.3g}% of its largest value" if self.scale else "it was all zero"
        return f"differs{where} by up to {self.error:.3g} ({size})"


def small_parts(drift: Drift, rtol: float, atol: float) -> list[Excess]:
    """For each axis, the small parts whose error is large for their own scale."""
    whole = rtol * drift.scale
    if drift.error <= atol + _LEAST_SPILL * whole:
        return []
    found = []
    for axis, (low, high, error) in drift.parts().items():
        scale = np.maximum(-low, high)
        small = scale < _SMALL * drift.scale
        many = drift.expected.size // len(scale) >= _FEW_VALUES
        # A channel that is nearly zero has lost its digits, and is as noisy as the large ones. It holds zeros or
        # both signs. Scores are small for another reason, and keep their digits.
        spill = max(_SPILL * error[~small].max(initial=0), _LEAST_SPILL * whole)
        spill = np.where(many & (low > 0), min(spill, _MOST_SPILL_INTO_SCORES * whole), spill)
        allowed = atol + rtol * scale * (1 if many else 10) + spill
        indices = np.flatnonzero(small & (error > allowed))
        if indices.size:
            worst = indices[error[indices].argmax()]
            found.append(Excess(float(error[worst]), float(scale[worst]), float(allowed[worst]), axis, indices))
    return found


def largest_excess(drift: Drift, rtol: float, atol: float) -> Excess | None:
    allowed = atol + rtol * drift.scale
    if drift.error <= allowed:
        return max(small_parts(drift, rtol, atol), key=lambda part: part.error / part.allowed, default=None)
    # The whole tensor's allowance is passed. If few parts of some axis are to blame, they are named.
    blamed = [(axis, np.flatnonzero(error > allowed), len(error)) for axis, (_, _, error) in drift.parts().items()]
    for axis, indices, length in sorted(blamed, key=lambda entry: len(entry[1]) / entry[2]):
        if 2 * len(indices) <= length and drift.expected.size >= _FEW_VALUES * length:
            low, high, _ = drift.parts()[axis]
            return Excess(drift.error, float(np.maximum(-low, high)[indices].max()), allowed, axis, indices)
    return Excess(drift.error, drift.scale, allowed)


def must_be_equal(array: Any) -> bool:
    """Wide integers are indices, and 998 is not nearly 999."""
    return bool(array.dtype.kind in "iu" and array.dtype.itemsize >= 4)


def excess(expected: Any, found: Any, rtol: float, atol: float) -> str | None:
    """A phrase on how two tensors differ, or None if they agree."""
    if expected.shape != found.shape:
        return f"has the shape {list(found.shape)} in place of {list(expected.shape)}"
    if expected.dtype.kind not in "fiub" or found.dtype.kind not in "fiub":
        return None if np.array_equal(expected, found) else "differs"
    drift = Drift(expected, found)
    if drift.changed_finiteness:
        return f"differs by NaN or infinity in {drift.changed_finiteness} of {expected.size} values"
    beyond = largest_excess(drift, 0, 0) if must_be_equal(expected) else largest_excess(drift, rtol, atol)
    return None if beyond is None else str(beyond)
