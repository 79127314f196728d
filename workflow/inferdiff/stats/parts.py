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
# A mask is at least 2**9, and the next smaller value is at least 2**5 times smaller.
_LEAST_MASK_EXPONENT, _MASK_GAP = 9, 5


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Slices that cover a tensor, each with at most _BLOCK values."""
    inner = int(np.prod(shape[1:]))
    whole = (slice(None),) * (len(shape) - 1)
    rows = max(_BLOCK // max(inner, 1), 1)
    for start in range(0, shape[0], rows):
        for rest in blocks(shape[1:]) if inner > _BLOCK else [whole]:
            yield (slice(start, start + rows), *rest)


def least_mask(array: Any) -> float:
    """Values from this size on stand far above all others, as a logit of -1e9 does. Infinity if there are none."""
    lowest = _LEAST_MASK_EXPONENT - _MASK_GAP
    exponents: set[int] = set()
    for block in blocks(array.shape) if array.dtype.kind == "f" else ():
        values = array[block]
        counts = np.bincount(np.maximum(np.frexp(values[np.isfinite(values)])[1], lowest))
        exponents.update(np.flatnonzero(counts).tolist())
    ordered = sorted(exponents)
    gaps = (ordered[at] for at in range(1, len(ordered)) if ordered[at] - ordered[at - 1] > _MASK_GAP)
    return next((2.0 ** (exponent - 1) for exponent in gaps), np.inf)


def _exact_difference(expected: Any, found: Any) -> Any:
    """float64 would round integers above 2**53."""
    distance = (np.maximum(expected, found) - np.minimum(expected, found)).view(np.uint64).astype(np.float64)
    return np.where(found < expected, -distance, distance)


class Drift:
    """The differences between two tensors, summed up. Masks that agree within `rtol` set no scale."""

    def __init__(self, expected: Any, found: Any, rtol: float = 1e-3) -> None:
        self.expected, self.found, self._rtol = np.atleast_1d(expected), np.atleast_1d(found), rtol
        self._least_mask = np.inf
        self._parts: dict[int, tuple[Any, Any, Any]] | None = None
        self._sum_up()
        if self.scale >= 2**_LEAST_MASK_EXPONENT:
            self._least_mask = least_mask(self.expected)
            self._sum_up()

    @property
    def has_masks(self) -> bool:
        return self._least_mask < np.inf

    def differences(self) -> Iterator[tuple[tuple[slice, ...], Any, Any]]:
        """In blocks of float64, the expected values and the errors. Both are 0 at masks and where one is not finite."""
        self.changed_finiteness, self.mask_error = 0, 0.0
        is_wide = self.expected.dtype == self.found.dtype and self.expected.dtype in (np.int64, np.uint64)
        for block in blocks(self.expected.shape):
            a, b = self.expected[block].astype(np.float64), self.found[block].astype(np.float64)
            other = ~(np.isfinite(a) & np.isfinite(b))
            if other.any():
                self.changed_finiteness += int(((a != b) & ~(np.isnan(a) & np.isnan(b)))[other].sum())
                a[other] = b[other] = 0
            with np.errstate(over="ignore"):
                error = _exact_difference(self.expected[block], self.found[block]) if is_wide else b - a
            if self.has_masks:
                masks = np.abs(a) >= self._least_mask
                masks[masks] = np.abs(error[masks] / a[masks]) <= self._rtol
                self.mask_error = max(self.mask_error, float(np.abs(error[masks] / a[masks]).max(initial=0)))
                a[masks] = error[masks] = 0
            yield block, a, error

    def _sum_up(self) -> None:
        self.scale = self.error = 0.0  # the largest expected value, and the largest difference
        self.changed = 0  # values that are not equal
        sums = np.zeros(3)
        for _, a, error in self.differences():
            self.scale = max(self.scale, float(np.abs(a).max(initial=0)))
            self.error = max(self.error, float(np.abs(error).max(initial=0)))
            self.changed += int(np.count_nonzero(error))
            with np.errstate(over="ignore", invalid="ignore"):
                sums += [(a * a).sum(), (a * error).sum(), (error * error).sum()]
        own, along, across = sums.tolist() if np.isfinite(sums).all() else [0.0] * 3
        other = own + 2 * along + across
        self.cosine = min((own + along) / own**0.5 / other**0.5, 1.0) if own and other > 1e-12 * own else None
        self.spread = (across / own) ** 0.5 if own else 0.0  # the typical difference over the typical value
        self.gain = abs(along) / own if own else 0.0  # the share by which all values grew or shrank together

    def parts(self) -> dict[int, tuple[Any, Any, Any]]:
        """For each axis, three arrays over its parts: the lowest and highest expected value, and the error."""
        if self._parts is None:
            shape = self.expected.shape
            self._parts = {
                axis: (np.full(length, np.inf), np.full(length, -np.inf), np.zeros(length))
                for axis, length in enumerate(shape)
                if 1 < length <= _LONGEST_AXIS and self.expected.size
            }
            for block, a, signed in self.differences():
                difference = np.abs(signed)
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


def relative_error(drift: Drift, rtol: float, atol: float) -> float | None:
    """The largest error over the largest value: of the masks, of the rest, or of a small part that differs."""
    rest = Drift(drift.expected, drift.found, np.inf) if drift.has_masks else drift
    if not rest.scale and (rest.error or not rest.mask_error):
        return None
    shares = [rest.mask_error, rest.error / (rest.scale or 1)]
    for part in small_parts(rest, rtol, atol):
        low, high, error = (figures[part.indices] for figures in rest.parts()[part.axis])
        shares.append(float(error.max() / (np.maximum(-low, high).max() or error.max())))
    return max(shares)


def must_be_equal(array: Any) -> bool:
    """Wide integers are ids, and 998 is not nearly 999. Nor have strings or truth values a size."""
    return bool(array.dtype.kind not in "fiu" or (array.dtype.kind != "f" and array.dtype.itemsize >= 4))


def unequal(expected: Any, found: Any) -> str | None:
    """A phrase on where two tensors of ids differ, or None if they are equal."""
    changed = np.ravel(expected != found)
    if not changed.any():
        return None
    first = int(changed.argmax())
    before, after = (repr(np.ravel(side)[first : first + 1].tolist()[0])[:60] for side in (expected, found))
    if expected.size == 1:
        return f"is {after} in place of {before}"
    place = [int(index) for index in np.unravel_index(first, expected.shape)]
    kind = "strings" if expected.dtype.kind == "U" else "values"
    return f"differs in {int(changed.sum())} of {expected.size} {kind}, such as {before} → {after} at {place}"


def excess(expected: Any, found: Any, rtol: float, atol: float) -> str | None:
    """A phrase on how two tensors differ, or None if they agree."""
    if expected.shape != found.shape:
        return f"has the shape {list(found.shape)} in place of {list(expected.shape)}"
    if must_be_equal(expected) or found.dtype.kind not in "fiub":
        return unequal(expected, found)
    drift = Drift(expected, found, rtol)
    if drift.changed_finiteness:
        return f"differs by NaN or infinity in {drift.changed_finiteness} of {expected.size} values"
    beyond = largest_excess(drift, rtol, atol)
    return None if beyond is None else str(beyond)
