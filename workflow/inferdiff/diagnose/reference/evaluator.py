"""ONNX's reference evaluator: in our own process for small models, and as a program for whole ones."""

import json
import sys
import warnings
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops import load_op

from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reference import patched_operators
from inferdiff.locations import TENSORS
from inferdiff.stats.tensors import Arrays
from inferdiff.system import OS
from inferdiff.worker import adapter, tensors
from inferdiff.workloads.onnx_file import with_weights

# For the evaluator inside one of our own processes. A model that lost a node can broadcast to any size.
_ROOM_BYTES = 1 << 30


class UndefinedError(Exception):
    """Somewhere in the model a value overflows or is divided by zero, so there is no one right answer."""


class NoAnswerError(Exception):
    """The evaluator cannot run the model. The message is the type of its error, or empty if it ran out of room."""


def evaluator_of(model: onnx.ModelProto) -> ReferenceEvaluator:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
    return ReferenceEvaluator(model, new_ops=patched_operators.operators(opset))


def _is_finite(values: Any) -> bool:
    return not isinstance(values, np.ndarray) or values.dtype.kind != "f" or bool(np.isfinite(values).all())


def expected(example: Example, cpu_s: float | None = 0.3, defined: bool = True) -> list[Arrays]:
    """The outputs for each feed. Raises NoAnswerError, and UndefinedError where they have to be `defined`."""
    load_op("", "Identity", 13)  # This registers all operators, which must not be interrupted.
    try:
        with OS.within(_ROOM_BYTES, cpu_s), warnings.catch_warnings(action="ignore"):
            evaluator = evaluator_of(example.model)
            traces: list[Any] = [evaluator.run(None, feed, intermediate=True) for feed in example.feeds]
            outputs = [{name: np.asarray(trace[name]) for name in example.outputs} for trace in traces]
    except Exception as error:  # It raises errors of every type for what it does not support.
        raise NoAnswerError("" if isinstance(error, TimeoutError | MemoryError) else type(error).__name__) from None
    for feed, trace in zip(example.feeds, traces, strict=True):
        if defined and all(map(_is_finite, feed.values())) and not all(map(_is_finite, trace.values())):
            raise UndefinedError
    return outputs


def run_reference(example: Example) -> list[Arrays] | None:
    try:
        return expected(example, cpu_s=None, defined=False)
    except NoAnswerError:
        return None


def main() -> None:
    """Reads [model, inputs] as JSON, and stores the outputs."""
    path, inputs = json.load(sys.stdin)
    try:
        evaluator = evaluator_of(with_weights(path))
        values = evaluator.run(None, {name: np.load(file) for name, file in inputs.items()})
    except Exception as error:  # It raises errors of every type, and some go on to list every operator.
        sys.exit(f"{type(error).__name__}: {str(error).strip()}".splitlines()[0])
    named = adapter.as_arrays(zip(evaluator.output_names, values, strict=True))
    print(json.dumps(tensors.store(named, str(TENSORS)) | {"threads": 1}))


if __name__ == "__main__":
    main()
