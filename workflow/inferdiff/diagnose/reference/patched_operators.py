"""Operators that ONNX's reference evaluator lacks or gets wrong. A wrong reference can take a regression for a fix."""

import math
from typing import Any

import numpy as np
import onnx
from onnx.reference.op_run import OpRun
from onnx.reference.ops import (
    op_average_pool,
    op_conv_transpose,
    op_lp_pool,
    op_max_pool,
    op_roi_align,
    op_scatter_elements,
)
from onnx.reference.ops.op_dequantize_linear import DequantizeLinear_19
from onnx.reference.ops.op_quantize_linear import QuantizeLinear_19


def _pooled_with_ceiling(pool: Any, x: Any, attributes: dict[str, Any], pad: int = 0) -> Any:
    """Pools as `ceil_mode` asks. The evaluator's own shares what a window has beyond the pads between both ends."""
    sizes = np.array(x.shape[2:])
    strides, dilations = (np.array(attributes[name] or 1) for name in ("strides", "dilations"))
    before, after = np.reshape(attributes["pads"] or [0] * 2 * len(sizes), (2, -1))
    room = before + sizes + after - (np.array(attributes["kernel_shape"]) - 1) * dilations - 1
    last = np.minimum(-(-room // strides), (before + sizes - 1) // strides)
    padded = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=pad)
    padded = np.pad(padded, [(0, 0), (0, 0), *((0, max(beyond, 0)) for beyond in last * strides - room)])
    [pooled] = pool(padded, **attributes | {"ceil_mode": 0, "count_include_pad": 1, "pads": None})
    return pooled[..., *map(slice, last + 1)]


def _has_ceiling(attributes: dict[str, Any]) -> bool:
    return bool(attributes["ceil_mode"]) and attributes["auto_pad"] == "NOTSET"


class AveragePool(op_average_pool.AveragePool_19):
    """The evaluator's own also counts what a window has beyond the pads."""

    def _run(self, x: Any, **attributes: Any) -> Any:  # type: ignore[override]
        pool: Any = super()._run
        if not _has_ceiling(attributes):
            return pool(x, **attributes)
        counted = _pooled_with_ceiling(pool, np.ones(x.shape), attributes, attributes["count_include_pad"])
        return ((_pooled_with_ceiling(pool, x.astype(np.float64), attributes) / counted).astype(x.dtype),)


class LpPool(op_lp_pool.LpPool):
    def _run(self, x: Any, **attributes: Any) -> Any:  # type: ignore[override]
        pool: Any = super()._run
        return (_pooled_with_ceiling(pool, x, attributes),) if _has_ceiling(attributes) else pool(x, **attributes)


class BatchNormalization(OpRun):
    """From opset 9 to 13, the evaluator's own takes the default `momentum` to mean training."""

    def _run(self, x: Any, *statistics: Any, epsilon: float = 1e-5, **_: Any) -> tuple[Any]:
        scale, bias, mean, variance = (values.reshape(-1, *[1] * (x.ndim - 2)) for values in statistics)
        return ((scale * (x - mean) / np.sqrt(variance + epsilon) + bias).astype(x.dtype),)


class ConvTranspose(op_conv_transpose.ConvTranspose):
    """The evaluator's own gives groups the wrong weights and biases."""

    def _run(self, *inputs: Any, group: int, **attributes: Any) -> tuple[Any]:  # type: ignore[override]
        one_group: Any = super()._run
        x, *constants = (array for array in inputs if array is not None)
        groups = zip(np.split(x, group, axis=1), *(np.split(array, group) for array in constants), strict=True)
        return (np.concatenate([one_group(*arrays, group=1, **attributes)[0] for arrays in groups], axis=1),)


class MaxPool(op_max_pool.MaxPool):
    """The evaluator's own misplaces the pads where strides are 1, and those of SAME_LOWER."""

    def _run(self, x: Any, **attributes: Any) -> Any:  # type: ignore[override]
        if attributes["auto_pad"] == "SAME_LOWER":
            kernel = np.array(attributes["kernel_shape"])
            strides, dilations = (np.array(attributes[name] or 1) for name in ("strides", "dilations"))
            last_start = (np.array(x.shape[2:]) - 1) // strides * strides
            total = np.maximum(last_start + (kernel - 1) * dilations + 1 - x.shape[2:], 0)
            attributes |= {"auto_pad": "NOTSET", "ceil_mode": 0, "pads": [*(total - total // 2), *(total // 2)]}
        for_any_strides: Any = self._max_pool
        return for_any_strides(x, **attributes)


class RoiAlign(op_roi_align.RoiAlign):
    """Before opset 16, boxes were not shifted by half a pixel."""

    def _run(self, *inputs: Any, **attributes: Any) -> Any:
        run: Any = super()._run
        return run(*inputs, **attributes | {"coordinate_transformation_mode": "output_half_pixel"})


class Scatter(op_scatter_elements.ScatterElements):
    """The evaluator lacks this earlier name of ScatterElements."""


class _OverTrailingAxes(OpRun):
    """Before opset 13, Softmax and its kin take `axis` and all axes after it as one."""

    def _run(self, x: Any, axis: int) -> tuple[Any]:
        rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])).astype(np.float64)
        if self.op_type == "Hardmax":
            result = np.arange(rows.shape[1]) == rows.argmax(axis=1, keepdims=True)
        else:
            logs = rows - np.logaddexp.reduce(rows, axis=1, keepdims=True)
            result = np.exp(logs) if self.op_type == "Softmax" else logs
        return (result.reshape(x.shape).astype(x.dtype),)


def _named(name: str, base: type[OpRun], opset: int) -> type[OpRun]:
    return type(name, (base,), {"op_schema": onnx.defs.get_schema(name, opset)})


def operators(opset: int) -> list[type[OpRun]]:
    patched: list[type[OpRun]] = [AveragePool, ConvTranspose, LpPool, MaxPool, Scatter]
    if 9 <= opset <= 13:
        patched.append(BatchNormalization)
    if opset < 13:
        patched += [_named(name, _OverTrailingAxes, 11) for name in ("Softmax", "LogSoftmax", "Hardmax")]
    if opset < 16:
        patched.append(RoiAlign)
    if opset < 19:  # It has these two only from opset 19, which added types and changed no result.
        patched += [
            _named("QuantizeLinear", QuantizeLinear_19, 19),
            _named("DequantizeLinear", DequantizeLinear_19, 19),
        ]
    return patched
