"""Compares outputs."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from inferdiff.records.measurement import Measurement
from inferdiff.records.outputs import OutputDifference
from inferdiff.records.tolerance import Tolerance

Arrays = dict[str, NDArray[Any]]
_NOISE_MARGIN = 3  # a few runs show less than the whole of a model's variation


class Allowance(Struct):
    rtol: float
    atol: float
    half_rtol: float  # for outputs of type float16
    noise: dict[str, float] = {}  # by output, the baseline's own variation


def allowance(tolerance: Tolerance, *sides: Measurement) -> Allowance:
    strict, loose = tolerance.outputs, tolerance.low_precision_outputs
    rtol = max(strict.rtol, loose.rtol)
    if sides and all(side.in_effect.tf32 or side.in_effect.precision not in ("f32", None) for side in sides):
        return Allowance(rtol, max(strict.atol, loose.atol), rtol)
    return Allowance(strict.rtol, strict.atol, rtol)


def _kinds(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.isnan(array) * 3 + np.isposinf(array) * 2 + np.isneginf(array))


def _values(found: OutputDifference, first: NDArray[Any], second: NDArray[Any], allowed: Allowance) -> None:
    if first.dtype.kind not in "fiub":
        found.differs = None if np.array_equal(first, second) else "values"
        return
    a, b = first.astype(np.float64), second.astype(np.float64)
    finite = np.isfinite(a) & np.isfinite(b)
    if changed := int((_kinds(a[~finite]) != _kinds(b[~finite])).sum()):
        before, after = (int((~np.isfinite(side)).sum()) for side in (a, b))
        found.differs, found.detail = (
            "finiteness",
            f"NaN or infinity changed in {changed} values: {before} → {after}",
        )
    if a.ndim and a.size and a.shape[-1] > 1:
        found.top1_agreement = float(np.mean(a.argmax(-1) == b.argmax(-1)))
    a, b = a[finite], b[finite]
    scale, error = float(np.abs(a).max(initial=0)), float(np.abs(a - b).max(initial=0))
    rtol = allowed.half_rtol if first.dtype == np.float16 else allowed.rtol
    exact = first.dtype.kind in "iu" and first.dtype.itemsize >= 4  # index 998 is not nearly 999
    found.allowed_error = (0 if exact else allowed.atol + rtol * scale) + _NOISE_MARGIN * allowed.noise.get(
        found.name, 0
    )
    found.max_absolute_error, found.max_relative_error = error, error / scale if scale else None
    if scale and (other_scale := np.abs(b).max()):
        a, b = a / scale, b / other_scale
        found.cosine_similarity = float(a @ b / np.sqrt((a @ a) * (b @ b)))
    if found.differs is None and error > found.allowed_error:
        found.differs = "values"


def compare(
    baseline: Arrays, candidate: Arrays, allowed: Allowance, threads: int = 1, loosely: bool = False
) -> list[OutputDifference]:
    """`loosely` passes over types and dimensions of size 1, in which frameworks differ by habit."""
    renamed = iter([name for name in candidate if name not in baseline] if len(baseline) == len(candidate) else [])
    differences = []
    for name, first in baseline.items():
        found = OutputDifference(name, threads)
        second = candidate.get(name if name in candidate else next(renamed, name))
        if second is not None and loosely and first.squeeze().shape == second.squeeze().shape:
            second = second.reshape(first.shape)
        if second is None:
            found.differs, found.detail = "missing", "it is missing"
        elif first.shape != second.shape:
            found.differs, found.detail = (
                "shape",
                f"its shape went from {list(first.shape)} to {list(second.shape)}",
            )
        elif first.dtype != second.dtype and not (loosely and {first.dtype.kind, second.dtype.kind} <= set("fiub")):
            found.differs, found.detail = "dtype", f"its type went from {first.dtype} to {second.dtype}"
        else:
            _values(found, first, second, allowed)
        differences.append(found)
    return differences


def agree(differences: list[OutputDifference]) -> bool:
    return not any(one.differs for one in differences)


def badness(one: OutputDifference) -> tuple[bool, bool, float]:
    return (
        bool(one.differs),
        one.differs not in (None, "values"),
        one.max_relative_error or one.max_absolute_error or 0,
    )


def describe(one: OutputDifference) -> str:
    if one.detail or one.max_absolute_error is None:
        return one.detail or "its values differ"
    if one.max_relative_error is None:
        return f"it is off by {one.max_absolute_error:.2g}, where it was all zero"
    return f"it is off by {one.max_relative_error:.2g} of its largest value"
