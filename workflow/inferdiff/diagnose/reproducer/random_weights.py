"""Replaces an example's weights and inputs by random ones, and keeps the structure of its graph."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from inferdiff.diagnose.reduce.example import Example
from inferdiff.stats.tensors import Arrays

# The operands, by their places, that configure an operator and are not learned.
_SETTINGS = {
    "Clip": (1, 2),
    "Dropout": (1, 2),
    "NonMaxSuppression": (2, 3, 4),
    "OneHot": (1, 2),
    "Pad": (1, 2, 3),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
    "Upsample": (1,),
}
# Optimisers recognise GELU, HardSwish and normalisations by these scalars.
_FORMULA_CONSTANTS = (0, 1, 2, 3, 6, 0.5, 1 / 6, 1.702, 0.044715, 2**0.5, 0.5**0.5, (2 / math.pi) ** 0.5, 1e-5, 1e-12)
_LONGEST_SHAPE = 16
_SETTING_ATTRIBUTES = ("nodes_modes", "activations", "activation_alpha", "activation_beta", "scales", "kernel_params")
_LEARNED_INTEGERS = ("nodes_featureids", "cats_int64s", "keys_int64s", "values_int64s", "pool_int64s")


def _rough(value: float) -> float:
    """The nearest power of two. It keeps the scale that a fault may need, and tells next to nothing else."""
    return math.copysign(2.0 ** round(math.log2(abs(value))), value) if value else 0.0


class _Randomiser:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.words: dict[bytes, str] = {}

    def word(self, text: str | bytes) -> str:
        """Equal strings stay equal, so that an input is still found in its vocabulary."""
        key = text.encode() if isinstance(text, str) else text
        return self.words.setdefault(key, f"word{len(self.words)}")

    def like(self, array: NDArray[Any]) -> NDArray[Any]:
        """Random values of the same type and shape, and of about the same range."""
        if array.dtype.kind in "OUS":
            return np.array([self.word(text) for text in array.ravel().tolist()]).reshape(array.shape)
        values = array.astype(np.float64)
        values = values[np.isfinite(values)]
        if not values.size:
            return array
        low, high = values.min(), values.max()
        if array.dtype.kind == "b" or "int" in array.dtype.name:
            return np.asarray(self.random.integers(min(low, 0), max(high, 1), array.shape, endpoint=True), array.dtype)
        scale = _rough(float(np.abs(values).mean())) * 2
        if low >= 0 or high <= 0:  # A variance or a quantisation scale must keep its sign, and stay clear of zero.
            drawn = self.random.uniform(0.1, 0.9, array.shape) * (1 if low >= 0 else -1)
        else:
            drawn = self.random.uniform(-1, 1, array.shape)
        return np.asarray(drawn * scale).astype(array.dtype)

    def tensor(self, tensor: onnx.TensorProto) -> None:
        array = numpy_helper.to_array(tensor)
        if array.dtype == np.int64 and array.ndim <= 1 and array.size <= _LONGEST_SHAPE:
            return  # It holds a shape, axes or indices.
        is_scalar = array.size == 1 and array.dtype.kind in "fi" and array.dtype != np.int8
        if not (is_scalar and np.isclose(abs(array.item()), _FORMULA_CONSTANTS, rtol=1e-4, atol=0).any()):
            drawn = self.like(array)
            tensor.CopyFrom(numpy_helper.from_array(drawn.astype(array.dtype), tensor.name))

    def attribute(self, attribute: onnx.AttributeProto) -> None:
        if attribute.name in _SETTING_ATTRIBUTES:
            return
        for tensor in (*attribute.tensors, *([attribute.t] if attribute.HasField("t") else [])):
            self.tensor(tensor)
        if attribute.HasField("sparse_tensor"):
            self.tensor(attribute.sparse_tensor.values)
        if attribute.HasField("g"):
            self.graph(attribute.g)
        if attribute.name == "value_float":
            attribute.f = self.like(np.array(attribute.f)).item()
        if attribute.name in ("value_string", "default_string"):
            attribute.s = self.word(attribute.s).encode()
        if attribute.name in _LEARNED_INTEGERS:
            attribute.ints[:] = self.random.permutation(list(attribute.ints)).tolist()
        attribute.floats[:] = self.like(np.array(attribute.floats)).tolist()
        attribute.strings[:] = [self.word(text).encode() for text in attribute.strings]

    def nodes(self, nodes: Iterable[onnx.NodeProto], settings: set[str]) -> None:
        for node in nodes:
            node.ClearField("doc_string")
            node.ClearField("metadata_props")
            if not (node.op_type == "Constant" and node.output[0] in settings):
                for attribute in node.attribute:
                    self.attribute(attribute)

    def graph(self, graph: onnx.GraphProto) -> None:
        settings = {
            name for node in graph.node for at, name in enumerate(node.input) if at in _SETTINGS.get(node.op_type, ())
        }
        for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)):
            if tensor.name not in settings:
                self.tensor(tensor)
        self.nodes(graph.node, settings)

    def feeds(self, feeds: list[Arrays]) -> list[Arrays]:
        return [{name: self.like(array) for name, array in feed.items()} for feed in feeds]


def random_feeds(feeds: list[Arrays], seed: int) -> list[Arrays]:
    return _Randomiser(seed).feeds(feeds)


def randomised(example: Example, seed: int) -> Example:
    """Names, shapes, axes and the settings of operators stay. The model's metadata is dropped."""
    source, randomiser = example.model, _Randomiser(seed)
    model = helper.make_model(
        source.graph, opset_imports=source.opset_import, ir_version=source.ir_version, functions=source.functions
    )
    model.graph.ClearField("doc_string")
    model.graph.ClearField("metadata_props")
    randomiser.graph(model.graph)
    for function in model.functions:
        randomiser.nodes(function.node, set())
    return Example(model, randomiser.feeds(example.feeds))
