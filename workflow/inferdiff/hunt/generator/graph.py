"""Builds one model node by node. ONNX's schemas say how each opset spells a node, and what comes out of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from inferdiff.hunt.generator.draws import ELEMENTS, Array, Draws, Range, Scale, Shape

Dtype = np.dtype[Any]
FLOAT, HALF, INT64, INT32, INT8, UINT8, BOOL = map(np.dtype, ("f4", "f2", "i8", "i4", "i1", "u1", "?"))
UNKNOWN = -1  # the size of a dimension that depends on values
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_LARGEST_TENSOR = 10 * ELEMENTS["large"]
_LARGEST_PARAMETER = 64  # elements; shape inference is shown the values of constants up to this size
# Attributes that any operator accepts at any of these values. Floats are varied around their defaults.
_FREE_ATTRIBUTES: dict[str, Sequence[int | str]] = {
    **dict.fromkeys(
        [
            "keepdims",
            "select_last_index",
            "exclusive",
            "reverse",
            "largest",
            "upper",
            "count_include_pad",
            "align_corners",
            "periodic",
            "detect_negative",
            "detect_positive",
            "linear_before_reset",
            "center_point_box",
            "interleaved",
        ],
        (0, 1),
    ),
    "approximate": ("none", "tanh"),
    "padding_mode": ("zeros", "border", "reflection"),
    "p": (1, 2),
}
_STORAGES = ("half", "half", "quantised", "transposed", "live")
_FREE_FLOATS = ("alpha", "beta", "gamma", "epsilon", "lambd", "bias", "cubic_coeff_a")


class UnfitError(Exception):
    """The choices so far don't make a valid model, such as an operator that the opset lacks."""


@dataclass(frozen=True)
class Value:
    name: str
    dtype: Dtype
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class _Schema:
    """The parts of a schema that are slow to read from ONNX each time."""

    onnx: defs.OpSchema
    inputs: list[str]
    attributes: dict[str, float]  # with the default, where it is a float
    first_types: frozenset[str]


@cache
def schema(operator: str, opset: int) -> _Schema | None:
    if not defs.has(operator, opset) or (found := defs.get_schema(operator, opset)).deprecated:
        return None
    attributes = {name: attribute.default_value.f for name, attribute in found.attributes.items()}
    types = frozenset(found.inputs[0].types if found.inputs else ())
    return _Schema(found, [formal.name for formal in found.inputs], attributes, types)


@cache
def element_type(dtype: Dtype) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


@cache
def accepts(operator: str, opset: int, dtype: Dtype) -> bool:
    """Whether the operator's first input may have this type."""
    found = schema(operator, opset)
    return found is not None and f"tensor({_TYPE_NAMES.get(dtype.name, dtype.name)})" in found.first_types


class Graph(Draws):
    def __init__(self, seed: int, scale: Scale, opset: int, dtype: Dtype, stretch: Sequence[int] = ()) -> None:
        """`stretch` lists axes of the first input to make longer, which shows the dimensions that can stay open."""
        super().__init__(seed, scale)
        self.opset, self.dtype, self._stretch = opset, dtype, stretch
        opsets = [helper.make_opsetid("", opset)]
        self.model = onnx.ModelProto(opset_import=opsets, ir_version=max(helper.find_min_ir_version_for(opsets), 4))
        self.model.graph.name = "hunt"
        self.inputs: dict[str, Array] = {}
        self.rounding_step = 0.0  # of a quantised output: either neighbour is a right answer
        self.quantising = False  # whether all weights from here on are stored as integers
        self._types: dict[str, onnx.TypeProto] = {}
        self._parameters: dict[str, onnx.TensorProto] = {}
        self._constant_nodes = self.chance(0.15)

    def has(self, operator: str, argument: str | None = None) -> bool:
        found = schema(operator, self.opset)
        return found is not None and (argument is None or argument in found.attributes or argument in found.inputs)

    def require_distinct(self, value: Value) -> None:
        """For operators that would have to break ties. Only wide floats have room for distinct values."""
        if value.name not in self.inputs or value.dtype.kind != "f" or value.dtype == HALF or self.scale == "large":
            raise UnfitError("its values may tie")

    def _new(self, prefix: str, array: Array) -> Value:
        value = Value(f"{prefix}{len(self._types)}", array.dtype, array.shape)
        self._types[value.name] = helper.make_tensor_type_proto(element_type(array.dtype), array.shape)
        if array.size <= _LARGEST_PARAMETER:
            self._parameters[value.name] = numpy_helper.from_array(array, value.name)
        return value

    def live(self, array: Array) -> Value:
        value = self._new("x", array)
        self.inputs[value.name] = array
        self.model.graph.input.add(name=value.name, type=self._types[value.name])
        return value

    def constant(self, values: Any, dtype: Dtype | None = None) -> Value:
        array = np.asarray(values, dtype)
        value = self._new("c", array)
        if self._constant_nodes:
            node = self.model.graph.node.add(op_type="Constant", output=[value.name], name=f"Constant_{value.name}")
            tensor = node.attribute.add(name="value", type=onnx.AttributeProto.TENSOR).t
        else:
            tensor = self.model.graph.initializer.add(name=value.name)
        tensor.dims.extend(array.shape)
        tensor.data_type, tensor.raw_data = element_type(array.dtype), array.tobytes()
        return value

    def input(self, shape: Sequence[int], dtype: Dtype | None = None, within: Range | None = None) -> Value:
        if not self.inputs:
            shape = [size + (axis + 1) * (axis in self._stretch) for axis, size in enumerate(shape)]
        return self.operand(shape, dtype, within, live=1)

    def operand(
        self, shape: Sequence[int], dtype: Dtype | None = None, within: Range | None = None, live: float = 0.5
    ) -> Value:
        """Random values, which are an input of the model with the probability `live`, and otherwise a constant."""
        dtype = dtype or self.dtype
        within = within or (self.value_range() if dtype.kind == "f" else self.pick(((0, 9), (-9, 9))))
        array = self.values(tuple(shape), dtype, within)
        return self.live(array) if self.chance(live) else self.constant(array)

    def parameter(self, values: Any, dtype: Dtype = INT64) -> Value:
        """Given values, such as axes. They are a constant, or rarely an input of the model."""
        try:
            array = np.asarray(values, dtype)
        except OverflowError:
            raise UnfitError(f"{values} does not fit {dtype}") from None
        return self.live(array) if self.odd() and self.chance(0.2) else self.constant(array)

    def weights(self, shape: Sequence[int], dtype: Dtype, fan_in: int) -> Value:
        """Weights that keep values near 1, stored in one of the ways that exporters and compressors store them."""
        if dtype.kind != "f":
            return self.operand(shape, dtype, (-3, 3), live=0.2)
        bound = math.sqrt(3 / max(fan_in, 1))
        storage = self.pick(("plain",) * (4 if self.scale in ("layer", "large") else 15) + _STORAGES)
        storage = "quantised" if self.quantising else storage
        if storage == "half" and dtype == FLOAT:
            return self.node("Cast", self.operand(shape, HALF, (-bound, bound), live=0), to=element_type(dtype))
        if storage == "quantised" and dtype == FLOAT and self.has("DequantizeLinear"):
            stored = self.operand(shape, INT8, (-63, 63), live=0)
            return self.node("DequantizeLinear", stored, self.constant(bound / 63, FLOAT), self.constant(0, INT8))
        if storage == "transposed":
            stored = self.operand(shape[::-1], dtype, (-bound, bound), live=0)
            return self.node("Transpose", stored, perm=list(range(len(shape)))[::-1])
        return self.operand(shape, dtype, (-bound, bound), live=storage == "live")

    def node(self, operator: str, *inputs: Value | None, **arguments: Any) -> Value:
        return self.nodes(operator, 1, *inputs, **arguments)[0]

    def nodes(
        self, operator: str, outputs: int, *inputs: Value | None, gives: Shape | None = None, **arguments: Any
    ) -> list[Value]:
        """Adds a node, and returns its outputs.

        Each argument becomes an attribute or an input, as this opset has it; None leaves it out. Free attributes that
        are not named are drawn. `gives` is the first output's shape, where ONNX cannot infer it.
        """
        found = schema(operator, self.opset)
        if found is None:
            raise UnfitError(f"opset {self.opset} has no {operator}")
        names = [value.name if value else "" for value in inputs]
        attributes = self._free_attributes(found, arguments)
        for name, argument in arguments.items():
            if argument is None:
                continue
            if name in found.attributes:
                attributes[name] = argument.tolist() if isinstance(argument, np.ndarray | np.generic) else argument
            elif name in found.inputs:
                if not isinstance(argument, Value):
                    argument = self.parameter(argument, getattr(argument, "dtype", INT64))
                position = found.inputs.index(name)
                names += [""] * (position + 1 - len(names))
                names[position] = argument.name
            else:
                raise UnfitError(f"{operator} has no {name} in opset {self.opset}")
        while names and not names[-1]:
            names.pop()
        if self.opset < 11 and np.min(attributes.get("axes", attributes.get("axis", 0))) < 0:
            raise UnfitError("negative axes came with opset 11")
        results = [f"t{len(self._types) + index}" for index in range(outputs)]
        node = helper.make_node(operator, names, results, f"{operator}_{results[0]}", **attributes)
        try:
            types = shape_inference.infer_node_outputs(
                found.onnx,
                node,
                {name: self._types[name] for name in names if name} | {"": onnx.TypeProto()},
                {name: self._parameters[name] for name in names if name in self._parameters},
                opset_imports=list(self.model.opset_import),
                ir_version=self.model.ir_version,
            )
        except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise UnfitError(str(error)) from None
        self.model.graph.node.append(node)
        # The few operators that infer nothing keep their first input's type.
        fallback = self._types[names[0]] if names else onnx.TypeProto()
        return [self._result(name, types.get(name, fallback), None if at else gives) for at, name in enumerate(results)]

    def _free_attributes(self, found: _Schema, given: dict[str, Any]) -> dict[str, Any]:
        drawn: dict[str, Any] = {}
        for name in sorted(found.attributes.keys() - given.keys()):
            if name in _FREE_ATTRIBUTES and self.chance(0.7):
                drawn[name] = self.pick(_FREE_ATTRIBUTES[name])
            elif name in _FREE_FLOATS and self.odd():
                drawn[name] = (found.attributes[name] or 0.25) * self.pick((0.5, 1.0, 1.5, 2.0))
        return drawn

    def _result(self, name: str, type_: onnx.TypeProto, shape: Shape | None) -> Value:
        self._types[name] = type_
        if not type_.HasField("tensor_type"):  # a sequence or an optional, which only its own operators read
            return Value(name, self.dtype, ())
        tensor = type_.tensor_type
        if shape is not None:
            self._types[name] = helper.make_tensor_type_proto(tensor.elem_type, [n if n >= 0 else None for n in shape])
        elif tensor.HasField("shape"):
            shape = tuple(dim.dim_value if dim.HasField("dim_value") else UNKNOWN for dim in tensor.shape.dim)
        else:
            raise UnfitError(f"the rank of {name} is unknown")
        if math.prod(shape) > _LARGEST_TENSOR:
            raise UnfitError(f"{name} would take too much memory")
        return Value(name, helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)

    def finish(self, outputs: Sequence[Value]) -> None:
        """Declares the outputs, and drops whatever they don't depend on."""
        graph = self.model.graph
        for value in outputs:
            graph.output.add(name=value.name, type=self._types[value.name])
        used = {value.name for value in outputs}
        for position, node in reversed(list(enumerate(graph.node))):
            if used.isdisjoint(node.output):
                del graph.node[position]
            else:
                inner = [inside for attribute in node.attribute for inside in attribute.g.node]
                used.update(name for reader in (node, *inner) for name in reader.input)
        for declared in (graph.input, graph.initializer):
            for position in reversed(range(len(declared))):
                if declared[position].name not in used:
                    del declared[position]
        self.inputs = {name: array for name, array in self.inputs.items() if name in used}
        if not self.inputs:
            raise UnfitError("the model has no input")
