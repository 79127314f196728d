"""Whether a model's inputs make it show enough that a fault would be seen. Agreement on nothing proves nothing."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from inferdiff.records.model import Model
from inferdiff.records.outputs import Inference, OutputRun, Pass
from inferdiff.stats import parts, tensors
from inferdiff.stats.tensors import Allowance, Arrays
from inferdiff.store.tensors import read_inference, read_outputs
from inferdiff.worker.tensors import fold

_FAINT = 1e-3  # An output that stays below this, and below 100 times `atol`, could be anything.
_REAL_INPUTS = "Give real inputs with `--samples` or `--input`, or under `samples` in the config"


def takes(first: Arrays, now: Arrays) -> bool:
    """Whether a model takes some generated values. If not, it gives more NaN or overflows than on its first input."""
    before, after = (
        sum(int((~(array < np.inf)).sum()) for array in side.values() if array.dtype.kind == "f")
        for side in (first, now)
    )
    return after <= before


def _of_pass(pass_: Pass) -> Iterator[tuple[Inference, Arrays, Arrays]]:
    """Each inference that counts, with the first one's outputs and its own."""
    first: Arrays = {}
    for inference in (one for one in pass_.inferences if one.status == "ok"):
        arrays = read_inference(pass_, inference)
        first = first or arrays
        alike = {name: fold(array) for name, array in first.items()} if inference.folded else first
        if inference.sample not in pass_.varied or takes(alike, arrays):
            yield inference, alike, arrays


def _any(array: NDArray[Any]) -> bool:
    return array.dtype.kind not in "fiub" or bool(array.any())


def _faint(
    pass_: Pass | None, runs: list[OutputRun], allowed: Allowance, are_own: bool
) -> tuple[dict[str, float], int]:
    """The outputs that never show anything, each with its largest value; and how many outputs are compared."""
    faint: dict[str, float] | None = None
    count, single = 0, set[str]()
    for arrays in chain(map(read_outputs, runs[:1]), (own for _, _, own in _of_pass(pass_)) if pass_ else ()):
        if faint is None:
            faint = {name: 0.0 for name in arrays if not allowed.rule(name).ignore}
            count = len(faint)
            # Beside other outputs, a single 0 is an answer like any other.
            single = {name for name in faint if arrays[name].size == 1 and not _any(arrays[name])}
        for name in faint.keys() & arrays.keys():
            array, atol = arrays[name], allowed.bounds(name, arrays[name])[1]
            if array.dtype.kind == "f":
                faint[name] = max(faint[name], parts.Drift(array, array).scale)
            is_plain = faint[name] > max(min(100 * atol, _FAINT), 2 * atol) if array.dtype.kind == "f" else _any(array)
            is_plain |= are_own and array.dtype.kind != "f"  # Every sample may well have the label 0.
            if array.size and (is_plain or parts.least_mask(np.atleast_1d(array)) < np.inf):
                del faint[name]
        if not faint:
            break
    faint = faint or {}
    answers = {name for name in single & faint.keys() if not faint[name] and len(faint) < count}
    return {name: largest for name, largest in faint.items() if name not in answers}, count


def _is_constant(pass_: Pass, allowed: Allowance) -> bool:
    """A `cosine` or `top_k` rule is left aside: it says what a release may change, and not what an input does."""
    rules = {name: structs.replace(rule, cosine=None, top_k=None) for name, rule in allowed.rules.items()}
    found = (
        tensors.compare(first, own, structs.replace(allowed, rules=rules))
        for inference, first, own in _of_pass(pass_)
        if inference.sample in pass_.varied
    )
    is_constant = False
    for differences in found if pass_.inferences[0].status == "ok" else ():
        if not (is_constant := bool(differences) and tensors.agree(differences)):
            break
    return is_constant


def lack(pass_: Pass | None, runs: list[OutputRun], allowed: Allowance, model: Model) -> str | None:
    """Why these outputs could not show a fault, and what to do. On the user's own inputs, one that can is enough."""
    faint, count = _faint(pass_, runs, allowed, model.has_own_inputs)
    if faint and (len(faint) == count or not model.has_own_inputs):
        name, largest = next(iter(faint.items()))
        what = f"never passes {largest:.1g}" if largest else "is always zero, empty or not finite"
        inputs, advice = ("its", "Give inputs on which the model finds something")
        if not model.has_own_inputs:
            inputs, advice = "generated", _REAL_INPUTS
        otherwise = "lower its `atol`" if largest else "`ignore` it"
        return (
            f"output {name} {what} on {inputs} inputs, so a fault would not show. "
            f"{advice}. If that is as it should be, {otherwise} under `tolerance.by_output`"
        )
    if pass_ and pass_.varied and not model.has_own_inputs and _is_constant(pass_, allowed):
        return f"its outputs hardly depend on the generated inputs, so a fault might not show. {_REAL_INPUTS}"
    return None
