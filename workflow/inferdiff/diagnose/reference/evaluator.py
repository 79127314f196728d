"""A program that runs ONNX's reference evaluator. It reads [model, inputs] as JSON, and stores the outputs."""

import json
import sys

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from inferdiff.diagnose.reference import patched_operators
from inferdiff.locations import TENSORS
from inferdiff.worker import adapter, tensors

# For the evaluator inside one of our own processes. A model that lost a node can broadcast to any size.
ROOM_BYTES = 1 << 30


def evaluator_of(model: onnx.ModelProto) -> ReferenceEvaluator:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
    return ReferenceEvaluator(model, new_ops=patched_operators.operators(opset))


def main() -> None:
    path, inputs = json.load(sys.stdin)
    try:
        evaluator = evaluator_of(onnx.load(path, format="protobuf"))
        values = evaluator.run(None, {name: np.load(file) for name, file in inputs.items()})
    except Exception as error:  # It raises errors of every type, and some go on to list every operator.
        sys.exit(f"{type(error).__name__}: {str(error).strip()}".splitlines()[0])
    named = {name: adapter.as_array(value) for name, value in zip(evaluator.output_names, values, strict=True)}
    print(json.dumps(tensors.store(named, str(TENSORS)) | {"threads": 1}))


if __name__ == "__main__":
    main()
