"""Whether a model's inputs make it show enough that a fault would be seen. Agreement on nothing proves nothing."""

from collections.abc import Iterator

import numpy as np

from inferdiff.records.model import Model
from inferdiff.records.outputs import OutputRun, Pass
from inferdiff.stats import parts, tensors
from inferdiff.stats.tensors import Allowance, Arrays
from inferdiff.store.tensors import read_inference, read_outputs
from inferdiff.worker.tensors import fold

_FAINT = 1e-3  # An output that stays below this, and below 100 times `atol`, could be anything.
_REAL_INPUTS = "Give real inputs with `--samples` or `--input`, or under `samples` in the config"


def _all_outputs(pass_: Pass | None, runs: list[OutputRun]) -> Iterator[Arrays]:
    yield from map(read_outputs, runs[:1])
    yield from (read_inference(pass_, one) for one in pass_.inferences if one.status == "ok") if pass_ else ()


def _faint(pass_: Pass | None, runs: list[OutputRun], allowed: Allowance) -> tuple[dict[str, float], int]:
    """The outputs that never show anything, each with its largest value; and how many outputs are compared."""
    faint: dict[str, float] | None = None
    count = 0
    for arrays in _all_outputs(pass_, runs):
        if faint is None:
            faint = {name: 0.0 for name in arrays if not allowed.rule(name).ignore}
            count = len(faint)
        for name in faint.keys() & arrays.keys():
            array, atol = arrays[name], allowed.bounds(name, arrays[name])[1]
            if array.dtype.kind == "f":
                faint[name] = max(faint[name], parts.Drift(array, array).scale)
            is_plain = array.dtype.kind != "f" or faint[name] > max(min(100 * atol, _FAINT), 2 * atol)
            if array.size and (is_plain or parts.least_mask(np.atleast_1d(array)) < np.inf):
                del faint[name]
        if not faint:
            break
    return faint or {}, count


def _is_constant(pass_: Pass, allowed: Allowance) -> bool:
    first, *others = (one for one in pass_.inferences if not one.sample or one.sample in pass_.varied)
    ran = [one for one in others if one.status == "ok"]
    if first.status != "ok" or not ran:
        return False
    expected = read_inference(pass_, first)
    for inference in ran:
        own = {name: fold(array) for name, array in expected.items()} if inference.folded else expected
        found = tensors.compare(own, read_inference(pass_, inference), allowed)
        if not found or any(one.differs not in (None, "finiteness") for one in found):
            return False
    return True


def lack(pass_: Pass | None, runs: list[OutputRun], allowed: Allowance, model: Model) -> str | None:
    """Why these outputs could not show a fault, and what to do. On the user's own inputs, one that can is enough."""
    faint, count = _faint(pass_, runs, allowed)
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
