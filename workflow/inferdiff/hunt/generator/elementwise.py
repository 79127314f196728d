"""Operators that work element by element, and reductions."""

import numpy as np

from inferdiff.hunt.generator.draws import Range, Shape
from inferdiff.hunt.generator.graph import BOOL, FLOAT, HALF, INT8, INT32, INT64, UINT8, Graph, Value, element_type
from inferdiff.hunt.generator.recipes import ANY_RANK, WITH_AXES, recipe


@recipe("Relu Sigmoid Tanh LeakyRelu HardSigmoid HardSwish Gelu Erf", may_be_empty=True, weight=1.5)
@recipe("Abs Neg Identity Elu Selu Celu Softplus Softsign Mish Swish Atan Asinh Not BitwiseNot", may_be_empty=True)
@recipe("Ceil Floor Round Sign ThresholdedRelu Shrink Sin Cos", first_only=True)
@recipe("Exp Sinh Cosh", within=(-6, 6))
@recipe("Log Sqrt Reciprocal", within=(0.05, 20))
@recipe("Acos Asin Atanh Tan", within=(-0.95, 0.95))
@recipe("Acosh", within=(1.05, 20))
def _unary(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x)


@recipe("IsNaN IsInf", first_only=True)
def _classify(graph: Graph, operator: str, x: Value) -> Value:
    values = graph.inputs[x.name] = graph.inputs[x.name].copy()
    for start, special in enumerate((np.nan, np.inf, -np.inf)):
        values.flat[start::5] = special
    return graph.node(operator, x)


def broadcast_shape(graph: Graph, shape: Shape) -> Shape:
    """A shape that broadcasts to the given one: the same, a scalar, one value for each channel or column, or any."""
    channels = tuple(size if axis == 1 else 1 for axis, size in enumerate(shape))
    some = tuple(size if graph.chance() else 1 for size in shape)[graph.between(0, len(shape)) :]
    return graph.pick((shape, shape, (), (1,)[: len(shape)], channels, channels[1:], shape[-1:], some))


def partner(graph: Graph, x: Value, within: Range | None = None) -> Value:
    """A second operand. Sometimes it is `x` that has to broadcast."""
    shape = broadcast_shape(graph, x.shape)
    if graph.odd() and not graph.realistic:
        shape = (graph.side(),) * graph.chance(0.3) + tuple(graph.side() if size == 1 else size for size in x.shape)
    return graph.operand(shape, x.dtype, within, live=0.8 if shape == x.shape else 0.25)


@recipe("Add Mul Sub", may_be_empty=True, weight=3)
@recipe("And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
def _binary(graph: Graph, operator: str, x: Value) -> Value:
    if operator == "Sub" and x.dtype.kind == "u":  # ONNX does not say that integers wrap
        return graph.node(operator, graph.operand(x.shape, x.dtype, (100, 120)), x)
    other = x if graph.chance(0.05) else partner(graph, x)
    return graph.node(operator, *((other, x) if graph.chance(0.25) else (x, other)))


@recipe("Equal Greater GreaterOrEqual Less LessOrEqual", first_only=True)
def _compare(graph: Graph, operator: str, x: Value) -> Value:
    other = partner(graph, x)
    return graph.node(operator, x, other, gives=np.broadcast_shapes(x.shape, other.shape))


@recipe("Div", weight=2)
def _divide(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(
        operator, x, partner(graph, x, (1, 5) if x.dtype.kind == "u" else graph.usually((1, 5), (-5, -1)))
    )


@recipe("Mod", first_only=True)
def _remainder(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, partner(graph, x, (2, 7)), fmod=int(x.dtype.kind == "f" or graph.chance()))


@recipe("Pow", within=(0.1, 4), weight=2)
def _power(graph: Graph, operator: str, x: Value) -> Value:
    if x.dtype.kind == "f" and graph.chance():
        return graph.node(operator, x, graph.constant(graph.pick((2, 3, 0.5, -1, 1, -0.5, 0)), x.dtype))
    return graph.node(operator, x, partner(graph, x, (1, 3)))


@recipe("BitShift", within=(0, 15))
def _shift(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, partner(graph, x, (0, 3)), direction=graph.pick(("LEFT", "RIGHT")))


@recipe("Max Min Sum Mean", weight=1.5)
def _variadic(graph: Graph, operator: str, x: Value) -> Value:
    shapes = [broadcast_shape(graph, x.shape) for _ in range(graph.pick((1, 1, 1, 2, 3, 0)))]
    return graph.node(operator, *graph.shuffled([x, *(graph.operand(shape, x.dtype) for shape in shapes)]))


@recipe("PRelu", weight=2)
def _prelu(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, graph.operand(broadcast_shape(graph, x.shape), x.dtype, (-1, 1), live=0.1))


@recipe("Clip", weight=2)
def _clip(graph: Graph, operator: str, x: Value) -> Value:
    bounds = graph.pick(((0, 6), (0, 1), (-1, 1), (0.25, 0.75), (0, None), (None, 0.5), (None, None)))
    low, high = (None if end is None else x.dtype.type(max(end, 0) if x.dtype.kind == "u" else end) for end in bounds)
    return graph.node(operator, x, min=low, max=high)


@recipe("Where", weight=2)
def _where(graph: Graph, operator: str, x: Value) -> Value:
    if x.dtype == BOOL:
        return graph.node(operator, x, *(graph.operand(broadcast_shape(graph, x.shape), FLOAT) for _ in range(2)))
    condition = graph.operand(broadcast_shape(graph, x.shape), BOOL)
    return graph.node(operator, condition, *graph.shuffled([x, partner(graph, x)]))


@recipe("Cast CastLike", weight=2)
def _cast(graph: Graph, operator: str, x: Value) -> Value:
    targets = [FLOAT, FLOAT, HALF, np.dtype("f8")]
    if x.name in graph.inputs:  # rounding upstream could tip a value over to the next integer
        targets += [INT32, INT64, INT8, BOOL] + [UINT8] * bool(graph.inputs[x.name].min() >= 0)
    target = graph.pick(targets)
    if operator == "CastLike":
        return graph.node(operator, x, graph.operand((1,), target))
    return graph.node(operator, x, to=element_type(target))


@recipe("Dropout")
def _dropout(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, ratio=graph.pick((None, np.float32(0.25))))


@recipe("ReduceMean", WITH_AXES, weight=5)
@recipe("ReduceSum ReduceMax", WITH_AXES, weight=3)
@recipe("ReduceMin ReduceL1 ReduceL2 ReduceSumSquare", WITH_AXES, weight=2)
@recipe("ReduceLogSum ReduceLogSumExp", WITH_AXES, within=(0.05, 4))
@recipe("ReduceProd", WITH_AXES, within=(0.97, 1.03))
def _reduce(graph: Graph, operator: str, x: Value) -> Value:
    if graph.chance(0.85):
        return graph.node(operator, x, axes=graph.axes(x.rank))
    no_op = graph.has(operator, "noop_with_empty_axes") and graph.odd()
    return graph.node(operator, x, noop_with_empty_axes=1 if no_op else None)


@recipe("Softmax", WITH_AXES, weight=3)
@recipe("LogSoftmax LpNormalization", WITH_AXES)
@recipe("ArgMax ArgMin Hardmax", WITH_AXES, first_only=True)
def _along_axis(graph: Graph, operator: str, x: Value) -> Value:
    if operator in ("ArgMax", "ArgMin", "Hardmax"):
        graph.require_distinct(x)
    return graph.node(operator, x, axis=graph.axis(x.rank) if x.rank < 2 or graph.chance(0.85) else None)


@recipe("CumSum", WITH_AXES)
def _running_sum(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, graph.parameter(graph.axis(x.rank), graph.pick((INT32, INT64))))


@recipe("TopK", WITH_AXES, first_only=True, weight=2)
def _top(graph: Graph, operator: str, x: Value) -> list[Value]:
    graph.require_distinct(x)
    axis = graph.axis(x.rank)
    count = graph.between(1, min(x.shape[axis], 100))
    return graph.nodes(operator, 2, x, axis=axis, **({"K": [count]} if graph.has(operator, "K") else {"k": count}))


@recipe("Size Shape", ANY_RANK, last_only=True)
def _measure(graph: Graph, operator: str, x: Value) -> Value:
    if x.rank and graph.has(operator, "start") and graph.chance():
        return graph.node(operator, x, start=graph.axis(x.rank), end=graph.pick((None, x.rank, -1)))
    return graph.node(operator, x)
