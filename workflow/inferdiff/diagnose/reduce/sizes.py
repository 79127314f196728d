"""Makes the dimensions of an example's inputs and weights smaller."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from inferdiff.diagnose.reduce.example import Example

# The new size of one dimension, from its tensor's name, its axis and its size. The name is "" for a size that an
# attribute or an operand states, such as the `group` of Conv or the shape of Reshape.
Resize = Callable[[str, int, int], int]

_SIZE_ATTRIBUTES = ("group", "kernel_shape", "hidden_size", "split", "output_shape", "num_heads", "axis_size")
_SIZE_OPERANDS = {"Reshape": 1, "Expand": 1, "Resize": 3, "Split": 1, "ConstantOfShape": 0, "Slice": 2, "TopK": 1}


def _shapes(example: Example) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Of the inputs and weights that hold data, as opposed to shapes and axes."""
    for feed in example.feeds:
        yield from ((name, array.shape) for name, array in feed.items())
    for tensor in example.model.graph.initializer:
        if tensor.data_type != onnx.TensorProto.INT64 or len(tensor.dims) > 1:
            yield tensor.name, tuple(tensor.dims)


def sizes(example: Example) -> list[int]:
    """The sizes that occur, those of the largest tensors first."""
    weight: Counter[int] = Counter()
    for _, shape in _shapes(example):
        weight.update({size: int(np.prod(shape)) for size in shape if size > 1})
    return sorted(weight, key=lambda size: (-weight[size], -size))


def axes(example: Example) -> list[tuple[str, int, int]]:
    """Each tensor's name, axis and size, where that is above 1."""
    found = ((name, axis, size) for name, shape in _shapes(example) for axis, size in enumerate(shape) if size > 1)
    return list(dict.fromkeys(found))


def smaller(size: int) -> list[int]:
    """The sizes to try in its place, the smallest first. Some keep it odd, which may be what the fault needs."""
    tries = {1, 2, 4, size // 8, size // 4, size // 2, size // 2 | size & 1, size * 3 // 4}
    return sorted(one for one in tries if 0 < one < size)


def _stated_sizes(example: Example) -> set[str]:
    """The names of the constants that state a size, directly or through Concat and Unsqueeze."""
    names = set()
    for node in reversed(example.nodes):
        at = _SIZE_OPERANDS.get(node.op_type, len(node.input))
        names.update(node.input[at : at + 1])
        if node.op_type in ("Concat", "Unsqueeze") and node.output[0] in names:
            names.update(node.input if node.op_type == "Concat" else node.input[:1])
    return names


def _cropped(name: str, array: NDArray[Any], resize: Resize) -> NDArray[Any]:
    corner = tuple(slice(resize(name, axis, size)) for axis, size in enumerate(array.shape))
    return np.array(array[corner])


def _resized_node(node: onnx.NodeProto, resize: Resize) -> onnx.NodeProto:
    changed = onnx.NodeProto()
    changed.CopyFrom(node)
    for attribute in changed.attribute:
        if attribute.name in _SIZE_ATTRIBUTES:
            attribute.ints[:] = [resize("", 0, size) for size in attribute.ints]
            if attribute.HasField("i"):
                attribute.i = resize("", 0, attribute.i)
    return changed


def resized(example: Example, resize: Resize) -> Example:
    """Keeps the first values along each axis. Raises ValueError if the new shapes do not fit together."""
    stated, data = _stated_sizes(example), dict(_shapes(example))
    weights = {}
    for tensor in example.model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        if tensor.name in stated and array.dtype.kind == "i":
            values = [resize("", 0, size) if size > 1 else size for size in array.ravel().tolist()]
            weights[tensor.name] = np.array(values, array.dtype).reshape(array.shape)
        elif tensor.name in data:
            weights[tensor.name] = _cropped(tensor.name, array, resize)
    feeds = [{name: _cropped(name, array, resize) for name, array in feed.items()} for feed in example.feeds]
    for node in example.nodes:  # Indices must stay within a table that has lost rows.
        if node.op_type == "Gather" and node.input[0] in weights and node.input[1] in feeds[0]:
            axis = next((one.i for one in node.attribute if one.name == "axis"), 0)
            for feed in feeds:
                feed[node.input[1]] %= weights[node.input[0]].shape[axis]
    inputs = []
    for value in example.model.graph.input:
        inputs.append(onnx.ValueInfoProto())
        inputs[-1].CopyFrom(value)
        for axis, dimension in enumerate(inputs[-1].type.tensor_type.shape.dim):
            if dimension.dim_value > 1:
                dimension.dim_value = resize(value.name, axis, dimension.dim_value)
    return example.edited(
        (_resized_node(node, resize) for node in example.nodes),
        example.outputs,
        inputs=inputs,
        weights=(numpy_helper.from_array(array, name) for name, array in weights.items()),
        feeds=feeds,
        same_shapes=False,
    )


def with_multiples(old: int, new: int) -> Resize:
    """Scales every multiple of a size, as a hidden size must follow the size of its heads."""
    return lambda name, axis, size: size // old * new if size % old == 0 else size


def everywhere(old: int, new: int) -> Resize:
    return lambda name, axis, size: new if size == old else size


def on_one_axis(tensor: str, at: int, old: int, new: int) -> Resize:
    return lambda name, axis, size: new if (name, axis, size) == (tensor, at, old) else size
