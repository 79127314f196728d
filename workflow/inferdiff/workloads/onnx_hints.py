"""What an ONNX graph says of the values that an input takes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

_KEEPS_VALUES = ("Cast", "Reshape", "Identity", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Slice", "Expand")
_KEEPS_SIGNS = (*_KEEPS_VALUES, "Add", "Mul", "Div", "ReduceSum", "ReduceMean", "Gather", "Concat", "Split")
_KEEPS_COLUMNS = ("Cast", "Identity")
_THRESHOLDS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_VOCABULARIES = ("cats_strings", "keys_strings", "pool_strings")
_MOST_WORDS = 200
_MOST_VALUES = 1 << 20
_LARGEST_THRESHOLD = 1e6  # A larger one guards against overflow, and says nothing of the usual values.
_MOST_COLUMNS = 4096


class Hints:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph

    @cached_property
    def _constants(self) -> dict[str, onnx.TensorProto]:
        held = (node for node in self.graph.node if node.op_type == "Constant" and node.attribute)
        return {node.output[0]: node.attribute[0].t for node in held} | {
            one.name: one for one in self.graph.initializer
        }

    def _numbers(self, name: str) -> NDArray[Any]:
        """The distinct values of a small constant, and none for any other tensor."""
        tensor = self._constants.get(name)
        if tensor is None or not tensor.data_type or tensor.external_data or np.prod(tensor.dims) > _MOST_VALUES:
            return np.zeros(0)
        array = onnx.numpy_helper.to_array(tensor)
        return np.unique(array[np.isfinite(array)]).astype(float) if array.dtype.kind in "fiu" else np.zeros(0)

    def _readers(self, name: str, through: tuple[str, ...] = _KEEPS_VALUES) -> Iterator[tuple[onnx.NodeProto, int]]:
        """Each node that gets this input's values as they are, and at which of its inputs."""
        carriers = {name}
        for node in self.graph.node:
            if node.op_type in through and node.input[0] in carriers:
                carriers.add(node.output[0])
            else:
                yield from ((node, at) for at, one in enumerate(node.input) if one in carriers)

    def table_rows(self, name: str) -> int | None:
        """Of the smallest table that this input indexes."""
        rows = []
        scaled = {node.output[0]: node.input[0] for node in self.graph.node if node.op_type == "DequantizeLinear"}
        for node, at in self._readers(name):
            table = self._constants.get(scaled.get(node.input[0], node.input[0]))
            if (node.op_type, at) == ("Gather", 1) and table and table.dims:
                rows.append(table.dims[next((one.i for one in node.attribute if one.name == "axis"), 0)])
            elif (node.op_type, at) == ("OneHot", 0):
                rows += map(int, self._numbers(node.input[1]))
        return min(rows, default=None)

    def compared_range(self, name: str, is_scalar: bool, is_whole: bool) -> list[float] | None:
        """The values that it is first tested to equal, if those in [0, 1] never would."""
        for node, at in self._readers(name):
            values = self._numbers(node.input[1 - at]) if node.op_type == "Equal" else np.zeros(0)
            if (high := float(values.max(initial=0))) > 1 and (is_scalar or (is_whole and len(values) > 2)):
                return [float(values[0]), high + 1] if is_whole and len(values) > 2 else [high, high]
        return None

    def threshold_range(self, name: str) -> list[float] | None:
        """One that lies on both sides of the thresholds beyond 1 that it is compared with."""
        readers = ((node, at) for node, at in self._readers(name) if node.op_type in _THRESHOLDS)
        values = [float(value) for node, at in readers for value in self._numbers(node.input[1 - at])]
        beyond = [value for value in values if 1 < abs(value) < _LARGEST_THRESHOLD]
        return [2 * min(0, *beyond), 2 * max(1, *beyond)] if beyond else None

    def takes_negatives(self, name: str) -> bool:
        """Not if a logarithm or a root gets them. The NaN would be hidden where the model returns only ids."""
        signed = {name}
        for node in self.graph.node:
            if node.input and node.input[0] in signed:
                is_root = node.op_type == "Pow" and (self._numbers(node.input[1]) % 1).any()
                if is_root or node.op_type in ("Log", "Sqrt"):
                    return False
            is_square = node.op_type == "Mul" and node.input[0] == node.input[1]
            if node.op_type in _KEEPS_SIGNS and signed.intersection(node.input) and not is_square:
                signed.update(node.output)
        return True

    def columns(self, name: str, count: int) -> list[list[float]]:
        """For the input of a forest: each column's range, a little wider than its thresholds."""
        thresholds: dict[int, list[float]] = defaultdict(list)
        for node, _ in self._readers(name, _KEEPS_COLUMNS) if count <= _MOST_COLUMNS else ():
            lists = {one.name: one for one in node.attribute}
            if node.op_type.startswith("TreeEnsemble") and "nodes_values" in lists:
                splits = lists["nodes_featureids"].ints, lists["nodes_values"].floats, lists["nodes_modes"].strings
                for column, value, mode in zip(*splits, strict=False):
                    thresholds[column] += [value] * (mode != b"LEAF" and abs(value) < 1e30)

        def around(values: list[float]) -> list[float]:
            low, high = min(values, default=0.5), max(values, default=0.5)
            margin = (high - low) / 4 or abs(high) or 1
            return [low - margin, high + margin]

        return [around(thresholds[column]) for column in range(count)] if thresholds else []

    def words(self, name: str) -> list[str]:
        """The vocabulary of the first encoder that this input reaches. Other strings would all count as unknown."""
        reached = {name}
        for node in self.graph.node:
            if reached.intersection(node.input):
                for attribute in node.attribute:
                    if attribute.name in _VOCABULARIES and attribute.strings:
                        return [word.decode(errors="replace") for word in attribute.strings[:_MOST_WORDS]]
                reached.update(node.output)
        return []
