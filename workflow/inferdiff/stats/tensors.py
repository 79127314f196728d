"""Compares the outputs of two inferences, each by its own rule."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from inferdiff.records.measurement import InEffect
from inferdiff.records.outputs import OutputDifference
from inferdiff.records.tolerance import OutputRule, Tolerance
from inferdiff.stats import names, parts
from inferdiff.stats.parts import least_mask  # by this name in a reproducer's copy of `least_cosine` too

Arrays = dict[str, NDArray[Any]]
_SCORES = re.compile("logit|score|prob|class", re.IGNORECASE)


class Allowance(Struct):
    rtol: float
    atol: float
    half_rtol: float  # for outputs of type float16
    rules: dict[str, OutputRule] = {}  # by name or glob
    is_nested: bool = False

    def rule(self, name: str) -> OutputRule:
        """A name wins over a glob, and a longer glob over a shorter one. To ignore an output ignores its layout."""
        whole = re.sub(r" \((labels|shapes|keys|length|integers)\)$", "", name)
        if whole != name and name not in self.rules:
            return OutputRule(ignore=self.rule(whole).ignore)
        globs = [pattern for pattern in self.rules if names.matches(name, pattern, self.is_nested)]
        return self.rules.get(name if name in self.rules else max(globs, key=len, default=""), OutputRule())

    def bounds(self, name: str, array: NDArray[Any]) -> tuple[float, float]:
        """The rtol and atol of one output."""
        rule = self.rule(name)
        rtol, atol = (self.half_rtol if array.dtype == np.float16 else self.rtol), self.atol
        if parts.must_be_equal(array):
            rtol = atol = 0
        return rtol if rule.rtol is None else rule.rtol, atol if rule.atol is None else rule.atol

    def holds_ids(self, name: str, array: NDArray[Any]) -> bool:
        """Only magnitudes have a tolerance. A user who gives one says that these integers are magnitudes."""
        return parts.must_be_equal(array) and (array.dtype.kind not in "iub" or not any(self.bounds(name, array)))


def allowance(tolerance: Tolerance, *sides: InEffect, low_precision: bool = False) -> Allowance:
    strict, loose = tolerance.outputs, tolerance.low_precision_outputs
    rtol, is_nested = max(strict.rtol, loose.rtol), any(side.is_nested for side in sides)
    if low_precision or (sides and all(side.tf32 or side.precision not in ("f32", None) for side in sides)):
        return Allowance(rtol, max(strict.atol, loose.atol), rtol, tolerance.by_output, is_nested)
    return Allowance(strict.rtol, strict.atol, rtol, tolerance.by_output, is_nested)


def vectors(first: NDArray[Any], second: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Some rows at a time, along the last axis that is longer than 1."""
    length = next((size for size in reversed(first.shape) if size != 1), 1)
    if first.size:
        a, b, rows = first.reshape(-1, length), second.reshape(-1, length), (1 << 19) // length + 1
        for start in range(0, len(a), rows):
            yield a[start : start + rows], b[start : start + rows]


def least_cosine(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Two vectors of zeros agree."""
    least, from_size = 1.0, least_mask(np.atleast_1d(first))
    for rows in vectors(first, second):
        a, b = (np.nan_to_num(side.astype(np.float64), posinf=0, neginf=0) for side in rows)
        masks = (np.abs(a) >= from_size) & np.isclose(b, a, rtol=1e-2)
        a[masks] = b[masks] = 0
        lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        cosines = np.where(lengths > 0, (a * b).sum(1) / np.where(lengths > 0, lengths, 1), (a == b).all(1))
        least = min(least, float(cosines.min()))
    return least


def changed_rankings(first: NDArray[Any], second: NDArray[Any], k: int, rtol: float, atol: float) -> int:
    """The vectors whose k best differ. Values that tie within the tolerance may change places."""
    changed = 0
    for rows in vectors(first, second):
        a, b = (np.nan_to_num(side.astype(np.float64), nan=-1e300, posinf=1e300, neginf=-1e300) for side in rows)
        best = -np.sort(-a, axis=1)[:, :k]
        chosen = np.take_along_axis(a, np.argsort(-b, axis=1, kind="stable")[:, :k], axis=1)
        changed += int((np.abs(chosen - best) > atol + rtol * np.abs(best)).any(1).sum())
    return changed


def _is_scores(name: str, array: NDArray[Any], rule: OutputRule) -> bool:
    """Whether the largest value of each vector is the model's answer, as it is not in a picture or an embedding."""
    if array.dtype.kind != "f" or not (array.size and array.ndim and array.shape[-1] > 1):
        return False
    rows = next(vectors(array, array))[0]
    with np.errstate(all="ignore"):
        return bool(rule.top_k or _SCORES.search(name) or ((rows >= 0).all() and np.allclose(rows.sum(1), 1, 1e-2)))


def _missed_rule(found: OutputDifference, first: NDArray[Any], second: NDArray[Any], allowed: Allowance) -> str | None:
    rule = allowed.rule(found.name)
    if rule.cosine is not None and (cosine := least_cosine(first, second)) < rule.cosine - 1e-12:
        return f"misses its cosine rule: the similarity is {cosine:.8g}, below {rule.cosine:.8g}"
    if rule.top_k and (count := changed_rankings(first, second, rule.top_k, allowed.rtol, allowed.atol)):
        found.top_k = rule.top_k
        found.first_hit_changed = bool(changed_rankings(first, second, 1, allowed.rtol, allowed.atol))
        return f"has another top {rule.top_k}" + f" in {count} of its rows" * (first.squeeze().ndim > 1)
    return None


def _values(found: OutputDifference, first: NDArray[Any], second: NDArray[Any], allowed: Allowance) -> None:
    rule = allowed.rule(found.name)
    is_by_vector = rule.cosine is not None or rule.top_k is not None
    is_numeric = first.dtype.kind in "fiub"
    holds_ids = allowed.holds_ids(found.name, first) and not (is_numeric and is_by_vector)
    if holds_ids and (detail := parts.unequal(first, second)):
        found.differs, found.detail, found.relative_error = "values", detail, float(np.mean(first != second))
    if not is_numeric:
        return
    rtol, atol = allowed.bounds(found.name, first)
    drift = parts.Drift(first, second, rtol)
    found.max_absolute_error = drift.error
    found.max_relative_error = max(drift.error / drift.scale, drift.mask_error) if drift.scale else None
    found.cosine_similarity = drift.cosine
    if _is_scores(found.name, first, rule):
        same = sum(int((a.argmax(1) == b.argmax(1)).sum()) for a, b in vectors(first, second))
        found.top1_agreement = same * first.shape[-1] / first.size
    if drift.changed_finiteness:
        found.differs = "finiteness"
        found.detail = f"differs by NaN or infinity in {drift.changed_finiteness} of {first.size} values"
        return
    if holds_ids:
        found.allowed_error = 0
        return
    found.detail = _missed_rule(found, first, second, allowed)
    if not is_by_vector or rule.rtol is not None or rule.atol is not None:
        found.allowed_error = atol + rtol * drift.scale
        if excess := parts.largest_excess(drift, rtol, atol):
            found.detail, found.part, found.allowed_error = found.detail or str(excess), excess.part, excess.allowed
    if found.detail:
        found.differs, found.relative_error = "values", parts.relative_error(drift, rtol, atol)


def paired(
    baseline: Arrays, candidate: Arrays, loosely: bool = False
) -> Iterator[tuple[str, NDArray[Any], NDArray[Any] | None]]:
    """By name. Where both have as many outputs, those with other names are paired in order."""
    renamed = iter([name for name in candidate if name not in baseline] if len(baseline) == len(candidate) else [])
    for name, first in baseline.items():
        second = candidate.get(name if name in candidate else next(renamed, name))
        if second is not None and loosely and first.squeeze().shape == second.squeeze().shape:
            second = second.reshape(first.shape)
        yield name, first, second


def compare(
    baseline: Arrays, candidate: Arrays, allowed: Allowance, threads: int = 1, loosely: bool = False
) -> list[OutputDifference]:
    """`loosely` passes over types and dimensions of size 1, in which frameworks differ by habit."""
    differences = []
    for name, first, second in paired(baseline, candidate, loosely):
        if allowed.rule(name).ignore:
            continue
        found = OutputDifference(name, threads)
        kinds = {first.dtype.kind, "" if second is None else second.dtype.kind}
        if second is None:
            found.differs, found.detail = "missing", "is missing"
        elif first.shape != second.shape:
            found.differs = "shape"
            found.detail = f"has the shape {list(second.shape)} in place of {list(first.shape)}"
        elif first.dtype != second.dtype and kinds != {"U"} and not (loosely and kinds <= set("fiub")):
            if kinds <= set("fiub"):  # A new type may be the right one, so wrong values must not hide behind it.
                _values(found, first, second, allowed)
            also = f", and {found.detail}" if found.differs else ""
            found.differs, found.detail = "dtype", f"has the type {second.dtype} in place of {first.dtype}{also}"
        else:
            _values(found, first, second, allowed)
        differences.append(found)
    return differences


def agree(differences: list[OutputDifference]) -> bool:
    return not any(difference.differs for difference in differences)


def badness(difference: OutputDifference) -> tuple[bool, bool, float]:
    return (
        bool(difference.differs),
        difference.differs not in (None, "values"),
        difference.relative_error or difference.max_relative_error or difference.max_absolute_error or 0,
    )


def describe(difference: OutputDifference) -> str:
    """A phrase that follows the output's name."""
    return difference.detail or "differs"


def which_are_right(agrees: Callable[[int, bool], bool]) -> list[bool]:
    """Of the baseline (0) and the candidate (1), by whether each agrees with a reference, loosely or strictly.

    Frameworks have habits about types and dimensions of size 1, so those count only where values cannot decide.
    """
    right = [agrees(side, True) for side in (0, 1)]
    return [agrees(side, False) for side in (0, 1)] if all(right) else right
