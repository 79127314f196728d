"""What an ONNX graph says of the values that an input takes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

_KEEPS_VALUES = ("Cast", "Reshape", "Identity", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Slice", "Expand")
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
        for node, at in self._readers(name):
            if (node.op_type, at) == ("Gather", 1) and (table := self._constants.get(node.input[0])) and table.dims:
                rows.append(table.dims[next((one.i for one in node.attribute if one.name == "axis"), 0)])
            elif (node.op_type, at) == ("OneHot", 0):
                rows += map(int, self._numbers(node.input[1]))
        return min(rows, default=None)

    def compared_range(self, name: str, is_scalar: bool, is_whole: bool) -> list[float] | None:
        """One that takes each branch of the first comparison that values in [0, 1] would never pass."""
        for node, at in self._readers(name):
            values = self._numbers(node.input[1 - at]) if node.op_type in ("Equal", *_THRESHOLDS) else np.zeros(0)
            low, high = float(values.min(initial=0)), float(values.max(initial=0))
            if node.op_type in _THRESHOLDS:
                if 1 <= max(high, -low) < _LARGEST_THRESHOLD and (high > 1 or low < -1):
                    return [2 * low, max(2 * high, 1 + is_whole)]
            elif high > 1 and is_whole and len(values) > 2:
                return [float(values[0]), high + 1]
            elif high > 1 and is_scalar:
                return [high, high]
        return None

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
