"""Operators on quantised tensors. Each records its rounding step, since a value may round to either neighbour."""

import math

from inferdiff.hunt.generator.draws import Shape
from inferdiff.hunt.generator.graph import FLOAT, INT8, INT32, UINT8, Dtype, Graph, Value
from inferdiff.hunt.generator.layers import filters, product_columns, window
from inferdiff.hunt.generator.recipes import IMAGES, MATRICES, WITH_AXES, recipe

# Wider weights can saturate the 16-bit sums of x86 kernels, which the frameworks document as a limit.
_WEIGHTS = (-63, 63)


def _grid(graph: Graph, dtype: Dtype, step: float, shape: Shape = ()) -> list[Value]:
    """A scale near `step`, and a zero point near the middle of the type's range."""
    middle = 128 if dtype == UINT8 else 0
    spread = graph.usually(0, 9)
    scale = graph.operand(shape, FLOAT, (step / 2, step), live=0)
    return [scale, graph.operand(shape, dtype, (middle - spread, middle + spread), live=0)]


def round_trip(graph: Graph, x: Value, dtype: Dtype, step: float) -> Value:
    """The pair of nodes with which quantisers mark a tensor."""
    grid = _grid(graph, dtype, step)
    return graph.node("DequantizeLinear", graph.node("QuantizeLinear", x, *grid), *grid)


@recipe("QuantizeLinear", WITH_AXES, last_only=True, weight=1.5)
@recipe("DequantizeLinear", WITH_AXES, within=(-120, 120), weight=1.5)
def _convert(graph: Graph, operator: str, x: Value) -> Value:
    axis = graph.axis(x.rank) if graph.has(operator, "axis") and graph.chance() else None
    shape = () if axis is None else (x.shape[axis],)
    if operator == "QuantizeLinear":
        graph.rounding_step = 1
        grid = _grid(graph, graph.pick((UINT8, INT8)), 0.02, shape)
    else:
        grid = _grid(graph, x.dtype, 0.02, shape)
    return graph.node(operator, x, *grid[: 1 if x.dtype == INT32 else graph.usually(2, 1)], axis=axis)


@recipe("DynamicQuantizeLinear", WITH_AXES, first_only=True, last_only=True)
def _dynamic(graph: Graph, operator: str, x: Value) -> list[Value]:
    graph.rounding_step = 1
    return graph.nodes(operator, 3, x)


def _product(graph: Graph, operator: str, x: Value, shape: Shape, depth: int) -> list[Value]:
    """The inputs of an integer product, or of a quantised one."""
    weights = graph.operand(shape, graph.usually(INT8, x.dtype), _WEIGHTS, live=0.1)
    x_grid = _grid(graph, x.dtype, 0.02)
    zero = graph.constant(0 if weights.dtype == INT8 else 32, weights.dtype)
    if operator.endswith("Integer"):
        return [x, weights, x_grid[1], zero]
    graph.rounding_step = 1
    return [x, *x_grid, weights, graph.constant(0.02, FLOAT), zero, *_grid(graph, x.dtype, 0.04 * math.sqrt(depth))]


@recipe("MatMulInteger QLinearMatMul", MATRICES, within=(-120, 120), last_only=True, weight=1.5)
def _matmul(graph: Graph, operator: str, x: Value) -> Value:
    depth = x.shape[-1]
    return graph.node(operator, *_product(graph, operator, x, (depth, product_columns(graph, x, depth)), depth))


@recipe("ConvInteger QLinearConv", IMAGES, within=(-120, 120), last_only=True, weight=1.5)
def _conv(graph: Graph, operator: str, x: Value) -> Value:
    attributes = window(graph, operator, x.shape[2:])
    groups, outputs = filters(graph, x, attributes["kernel_shape"])
    shape = (outputs, x.shape[1] // groups, *attributes["kernel_shape"])
    inputs = _product(graph, operator, x, shape, math.prod(shape[1:]))
    if graph.has(operator, "B") and graph.chance():
        inputs.append(graph.operand((outputs,), INT32, (-500, 500), live=0))
    return graph.node(operator, *inputs, group=groups, **attributes)
