"""Takes nodes out of an example."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from inferdiff.diagnose.reduce.example import Example, infer_types, reads
from inferdiff.stats.tensors import Arrays

Run = Callable[[Example], list[Arrays] | None]  # the outputs for each feed, or None if the example does not run
_LONGEST_SHAPE = 16


def _is_shape(values: list[NDArray[Any]]) -> bool:
    """Whether a tensor looks like the operand of Reshape or Slice, which many frameworks take only as a constant."""
    first = values[0]
    small = first.dtype == np.int64 and first.ndim <= 1 and first.size <= _LONGEST_SHAPE
    return small and all(np.array_equal(first, other) for other in values)


def _element_type(array: NDArray[Any]) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(object) if array.dtype.kind == "U" else array.dtype))


class Cutter:
    """Cuts one example. A tensor that enters a cut gets the values that `run` computes for it in the whole."""

    def __init__(self, example: Example, run: Run) -> None:
        self.example, self.run = example, run
        self.types = infer_types(example.model)
        self.steps = example.steps
        self.values: dict[str, list[NDArray[Any]]] = {}

    def _as_declared(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Some frameworks return every tensor as floats of at least two dimensions."""
        known = self.types[name].type.tensor_type if name in self.types else None
        if known is None or known.elem_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
            return array
        array = array.astype(helper.tensor_dtype_to_np_dtype(known.elem_type))
        shape = [dimension.dim_value or -1 for dimension in known.shape.dim]
        if known.HasField("shape") and len(shape) != array.ndim and shape.count(-1) <= 1:
            return array.reshape(shape)
        return array

    def _compute(self, names: list[str]) -> None:
        if missing := [name for name in names if name not in self.values]:
            upstream = self.example.edited(self.example.nodes, missing)
            outputs = self.run(upstream)
            if outputs and set(missing) <= set(outputs[0]):
                self.values |= {name: [self._as_declared(name, one[name]) for one in outputs] for name in missing}
            elif outputs and len(missing) > 1:  # Some releases rename their outputs, so each is asked for alone.
                for name in missing:
                    self._compute([name])
            elif outputs and len(outputs[0]) == 1:
                self.values[missing[0]] = [self._as_declared(missing[0], *one.values()) for one in outputs]
            else:
                raise ValueError("the values that reach the cut cannot be computed")

    def _declared(self, name: str) -> onnx.ValueInfoProto:
        """A dimension stays open if it is open in the whole model, since some faults need that."""
        arrays = self.values[name]
        known = list(self.types[name].type.tensor_type.shape.dim) if name in self.types else []
        shape: list[int | str] = []
        for axis, size in enumerate(arrays[0].shape):
            symbol = known[axis].dim_param if len(known) == arrays[0].ndim else ""
            varies = any(array.shape[axis : axis + 1] != (size,) for array in arrays)
            is_open = varies or (symbol and not symbol.startswith("unk__"))
            shape.append((symbol or f"{name}_{axis}") if is_open else size)
        return helper.make_tensor_value_info(name, _element_type(arrays[0]), shape)

    def keep(self, kept: list[onnx.NodeProto]) -> Example:
        """These steps alone, with the constants that they read. Raises ValueError if the cut cannot be made."""
        example = self.example
        made = {name for node in kept for name in node.output if name}
        dropped = [node for node in self.steps if made.isdisjoint(node.output)]
        lost = {name for node in dropped for name in node.output if name}
        entering = list(dict.fromkeys(name for node in kept for name in reads(node) if name in lost))
        wanted = {name for node in dropped for name in reads(node)} | set(example.outputs)
        leaving = [name for node in kept for name in node.output if name in wanted] or list(kept[-1].output[:1])
        self._compute(entering)
        constant = [name for name in entering if _is_shape(self.values[name])]
        fed = [name for name in entering if name not in constant]
        if not fed and not any(name in example.feeds[0] for node in kept for name in reads(node)):
            constant, fed = constant[1:], constant[:1]
        return example.edited(
            (node for node in example.nodes if lost.isdisjoint(node.output)),
            leaving,
            inputs=map(self._declared, fed),
            weights=(numpy_helper.from_array(self.values[name][0], name) for name in constant),
            feeds=[feed | {name: self.values[name][at] for name in fed} for at, feed in enumerate(example.feeds)],
        )

    def bypass(self, node: onnx.NodeProto, source: str) -> Example:
        """The readers of the node's output read `source`, one of its inputs, instead."""
        gone, nodes = node.output[0], []
        for other in self.example.nodes:
            nodes.append(onnx.NodeProto())
            nodes[-1].CopyFrom(other)
            nodes[-1].input[:] = [source if name == gone else name for name in other.input]
        same_shapes = gone in self.types and source in self.types and self.types[gone].type == self.types[source].type
        return self.example.edited(nodes, self.example.outputs, same_shapes=same_shapes)

    def fold(self, node: onnx.NodeProto) -> Example:
        """Stores the result of a node that only computes a constant."""
        name = node.output[0]
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            value = numpy_helper.to_array(node.attribute[0].t)
        else:
            self._compute([name])
            value = self.values[name][0]
        others = [other for other in self.example.nodes if name not in other.output]
        return self.example.edited(others, self.example.outputs, weights=[numpy_helper.from_array(value, name)])


def without_last_input(example: Example, node: onnx.NodeProto) -> Example:
    """Raises ValueError unless the operator's last input is optional, or one of many."""
    opset = next((one.version for one in example.model.opset_import if one.domain == node.domain), 1)
    try:
        least = onnx.defs.get_schema(node.op_type, opset, node.domain).min_input
    except onnx.defs.SchemaError:
        raise ValueError("the operator has no schema") from None
    if len(node.input) <= max(least, 1):
        raise ValueError("every input is required")
    shorter = onnx.NodeProto()
    shorter.CopyFrom(node)
    del shorter.input[-1]
    nodes = (shorter if other.output == node.output else other for other in example.nodes)
    return example.edited(nodes, example.outputs, same_shapes=False)


def chunks(count: int) -> Iterator[int]:
    """The lengths of the runs to try leaving out: half of all, a quarter, and so on down to one."""
    while count > 1:
        count = (count + 1) // 2
        yield count
