"""A program that runs ONNX's reference evaluator. It reads [model, inputs] as JSON, and stores the outputs."""

import json
import sys
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_max_pool
from onnx.reference.ops.op_dequantize_linear import DequantizeLinear_19
from onnx.reference.ops.op_quantize_linear import QuantizeLinear_19

from inferdiff.measure.outputs import TENSORS
from inferdiff.worker import adapter, tensors

_QUANTISERS = {"QuantizeLinear": QuantizeLinear_19, "DequantizeLinear": DequantizeLinear_19}


class BatchNormalization(OpRun):
    """From opset 9 to 13, the evaluator's own takes the default `momentum` to mean training."""

    def _run(self, x: Any, *statistics: Any, epsilon: float = 1e-5, **_: Any) -> tuple[Any]:
        scale, bias, mean, variance = (values.reshape(-1, *[1] * (x.ndim - 2)) for values in statistics)
        return ((scale * (x - mean) / np.sqrt(variance + epsilon) + bias).astype(x.dtype),)


class MaxPool(op_max_pool.MaxPool):
    """With strides of 1, the evaluator's own reads the pads in the wrong order. Its code for other strides is right."""

    def _run(self, x: Any, **attributes: Any) -> Any:  # type: ignore[override]
        general: Any = self._max_pool if attributes["pads"] else super()._run
        return general(x, **attributes)


def evaluator_of(model: onnx.ModelProto) -> ReferenceEvaluator:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
    mended: list[type[OpRun]] = [MaxPool, BatchNormalization] if 9 <= opset <= 13 else [MaxPool]
    if opset < 19:  # It has these two only from opset 19, which added types and changed no result.
        for name, later in _QUANTISERS.items():
            mended.append(type(name, (later,), {"op_schema": onnx.defs.get_schema(name, 19)}))
    return ReferenceEvaluator(model, new_ops=mended)


def main() -> None:
    path, inputs = json.load(sys.stdin)
    evaluator = evaluator_of(onnx.load(path, format="protobuf"))
    values = evaluator.run(None, {name: np.load(file) for name, file in inputs.items()})
    named = {name: adapter.as_array(value) for name, value in zip(evaluator.output_names, values, strict=True)}
    print(json.dumps(tensors.store(named, str(TENSORS)) | {"threads": 1}))


if __name__ == "__main__":
    main()
