"""Operators that move, pick or repeat elements."""

import math

import numpy as np
from onnx import numpy_helper

from inferdiff.hunt.generator.draws import Shape
from inferdiff.hunt.generator.graph import BOOL, FLOAT, INT32, INT64, UNKNOWN, Graph, UnfitError, Value
from inferdiff.hunt.generator.recipes import ANY_RANK, MATRICES, NO_INPUT, WITH_AXES, recipe

_END = np.iinfo(np.int64).max  # what exporters write for an open end of a slice


def resized(shape: Shape, axis: int, size: int) -> Shape:
    sides = list(shape)
    sides[axis] = size
    return tuple(sides)


def divisor(graph: Graph, number: int, most: int = 8) -> int:
    return graph.pick([factor for factor in range(2, most + 1) if number % factor == 0] or [1])


@recipe("Transpose", WITH_AXES, may_be_empty=True, weight=3)
def _transpose(graph: Graph, operator: str, x: Value) -> Value:
    axes = list(range(x.rank))
    orders = [graph.shuffled(axes), axes[:-2] + axes[-2:][::-1], axes[:1] + axes[2:] + axes[1:2]]
    return graph.node(operator, x, perm=graph.usually(graph.pick(orders), None, orders[0]))


@recipe("Reshape", WITH_AXES, weight=3)
def _reshape(graph: Graph, operator: str, x: Value) -> Value:
    sides = list(x.shape)
    axis = graph.between(0, x.rank - 1)
    if graph.chance():
        end = graph.between(axis + 1, x.rank)
        sides[axis:end] = [math.prod(sides[axis:end])]
    else:
        factor = divisor(graph, sides[axis])
        sides[axis : axis + 1] = [factor, sides[axis] // factor]
    if graph.chance(0.3):
        sides[:axis] = [0] * axis  # which copies the input's size
    if graph.chance():
        sides[graph.between(0, len(sides) - 1)] = -1
    return graph.node(operator, x, shape=sides)


@recipe("Flatten", WITH_AXES, weight=1.5)
def _flatten(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, axis=graph.pick((1, graph.axis(x.rank), graph.between(0, x.rank))))


@recipe("Unsqueeze", ANY_RANK[:-1], weight=1.5)
def _unsqueeze(graph: Graph, operator: str, x: Value) -> Value:
    rank = x.rank + graph.usually(1, 2)
    axes = [graph.spelled(axis, rank) for axis in sorted(graph.shuffled(range(rank))[: rank - x.rank])]
    return graph.node(operator, x, axes=axes)


@recipe("Squeeze", WITH_AXES, weight=1.5)
def _squeeze(graph: Graph, operator: str, x: Value) -> Value:
    ones = [graph.spelled(axis, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    if not ones:
        raise UnfitError("no dimension has size 1")
    return graph.node(operator, x, axes=graph.usually(graph.shuffled(ones)[: graph.between(1, len(ones))], None))


@recipe("Concat", WITH_AXES, may_be_empty=True, weight=3)
def _concat(graph: Graph, operator: str, x: Value) -> Value:
    axis = graph.axis(x.rank)
    sizes = [graph.pick((x.shape[axis], graph.side())) for _ in range(graph.pick((1, 1, 2, 3, 0)))]
    others = [graph.operand(resized(x.shape, axis, size), x.dtype, live=0.75) for size in sizes]
    return graph.node(operator, *graph.shuffled([x, *others, *[x] * graph.odd()]), axis=axis)


@recipe("Split", WITH_AXES, weight=2)
def _split(graph: Graph, operator: str, x: Value) -> list[Value]:
    axis = graph.axis(x.rank)
    size = x.shape[axis]
    if graph.chance() or size < 2:
        parts = divisor(graph, size, 4)
        return graph.nodes(operator, parts, x, axis=axis, num_outputs=parts if graph.opset >= 18 else None)
    cuts = sorted({0, size, graph.between(1, size - 1), graph.between(1, size - 1)})
    return graph.nodes(operator, len(cuts) - 1, x, axis=axis, split=np.diff(cuts))


@recipe("Slice", WITH_AXES, weight=4)
def _slice(graph: Graph, operator: str, x: Value) -> Value:
    axes = graph.axes(x.rank)
    starts, ends, steps = [], [], []
    for axis in axes:
        size = x.shape[axis]
        first = graph.pick((0, graph.between(0, size // 2), graph.between(0, size - 1)))
        last = graph.pick((size - 1, graph.between(first, size - 1)))
        step = graph.usually(1, 2, 2, 3, -1, -2) if graph.has(operator, "steps") else 1
        if step > 0:
            starts.append(graph.spelled(first, size))
            ends.append(graph.pick((size, _END)) if last == size - 1 else graph.spelled(last + 1, size))
        else:
            starts.append(graph.spelled(last, size))
            ends.append(graph.spelled(first - 1, size) if first else -_END)
        steps.append(step)
    with_steps = graph.has(operator, "steps") and (set(steps) != {1} or graph.chance())
    implied = axes == list(range(x.rank)) and graph.chance()
    return graph.node(
        operator, x, starts=starts, ends=ends, axes=None if implied else axes, steps=steps if with_steps else None
    )


@recipe("Pad", WITH_AXES, weight=3)
def _pad(graph: Graph, operator: str, x: Value) -> Value:
    spatial = range(2, x.rank) if x.rank > 2 else [x.rank - 1]
    axes = [axis % x.rank for axis in graph.usually(list(spatial), graph.axes(x.rank))]
    mode = graph.usually("constant", "reflect", "edge", "wrap" if graph.opset >= 19 else "reflect")
    same, even = graph.between(1, 2), graph.chance()
    pads = [0] * (2 * x.rank)
    for position in axes + [axis + x.rank for axis in axes]:
        amount, size = same if even else graph.between(0, 3), x.shape[position % x.rank]
        pads[position] = amount if mode in ("constant", "edge") else min(amount, size - 1)
        if mode == "constant" and not even and size > 2 and graph.odd():
            pads[position] = -1
    filling = x.dtype.type(graph.usually(0, 1, 3)) if mode == "constant" and graph.chance() else None
    arguments = {"constant_value" if graph.has(operator, "constant_value") else "value": filling}
    if graph.has(operator, "axes") and graph.odd():
        pads = [pads[axis + end] for end in (0, x.rank) for axis in axes]
        return graph.node(operator, x, mode=mode, pads=pads, axes=axes, **arguments)
    return graph.node(operator, x, mode=mode, pads=pads, **arguments)


@recipe("Expand", weight=2)
def _expand(graph: Graph, operator: str, x: Value) -> Value:
    sides = [graph.between(1, 3) if size == 1 else graph.pick((size, size, 1)) for size in x.shape]
    return graph.node(operator, x, shape=[2] * (not sides or (x.rank < 5 and graph.chance(0.3))) + sides)


@recipe("Tile", WITH_AXES, weight=1.5)
def _tile(graph: Graph, operator: str, x: Value) -> Value:
    repeated = [graph.between(0, x.rank - 1) for _ in range(2)]
    return graph.node(operator, x, repeats=[1 + repeated.count(axis) for axis in range(x.rank)])


def _indices(graph: Graph, shape: Shape, size: int) -> Value:
    return graph.operand(shape, graph.usually(INT64, INT32), (-size * (graph.opset >= 11 and graph.odd()), size - 1))


@recipe("Gather", WITH_AXES, weight=3)
def _gather(graph: Graph, operator: str, x: Value) -> Value:
    axis = graph.axis(x.rank)
    shape = graph.pick(((), (1,), (graph.side(),), (min(x.shape[axis], 512),), (graph.between(1, 2), graph.side())))
    return graph.node(operator, x, _indices(graph, shape, x.shape[axis]), axis=axis)


@recipe("GatherElements", WITH_AXES)
def _gather_elements(graph: Graph, operator: str, x: Value) -> Value:
    axis = graph.axis(x.rank)
    shape = resized(x.shape, axis, graph.between(1, x.shape[axis] + 1))
    return graph.node(operator, x, _indices(graph, shape, x.shape[axis]), axis=axis)


@recipe("GatherND", WITH_AXES)
def _gather_nd(graph: Graph, operator: str, x: Value) -> Value:
    batch = int(x.rank > 1 and graph.has(operator, "batch_dims") and graph.odd())
    depth = graph.between(1, x.rank - batch)
    size = min(x.shape[batch : batch + depth])
    indices = graph.operand((*x.shape[:batch], graph.between(1, 4), depth), INT64, (-size * graph.odd(), size - 1))
    return graph.node(operator, x, indices, batch_dims=batch or None)


def _reduction(graph: Graph, operator: str) -> str | None:
    choices = ("add", "mul", "max", "min")[: 4 if graph.opset >= 18 else 2]
    return graph.pick(choices) if graph.has(operator, "reduction") and graph.chance() else None


@recipe("ScatterElements Scatter", WITH_AXES)
def _scatter_elements(graph: Graph, operator: str, x: Value) -> Value:
    """No index repeats, since ONNX leaves the order of the updates open."""
    axis = graph.axis(x.rank)
    order = graph.values(x.shape, FLOAT, (0, 1)).argsort(axis)
    indices = order.take(range(graph.between(1, x.shape[axis])), axis)
    updates = graph.operand(indices.shape, x.dtype, live=0.8)
    return graph.node(operator, x, graph.parameter(indices), updates, axis=axis, reduction=_reduction(graph, operator))


@recipe("ScatterND", WITH_AXES)
def _scatter_nd(graph: Graph, operator: str, x: Value) -> Value:
    depth = graph.between(1, x.rank)
    order = graph.values((math.prod(x.shape[:depth]),), FLOAT, (0, 1)).argsort()
    indices = np.stack(np.unravel_index(order[: graph.between(1, len(order))], x.shape[:depth]), -1)
    updates = graph.operand((len(indices), *x.shape[depth:]), x.dtype, live=0.8)
    return graph.node(operator, x, graph.parameter(indices), updates, reduction=_reduction(graph, operator))


@recipe("Compress", WITH_AXES, last_only=True)
def _compress(graph: Graph, operator: str, x: Value) -> Value:
    axis = graph.axis(x.rank)
    return graph.node(operator, x, graph.operand((x.shape[axis],), BOOL), axis=axis)


@recipe("NonZero", WITH_AXES, first_only=True, last_only=True)
def _non_zero(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, gives=(x.rank, UNKNOWN))


@recipe("Unique", (1, 2), first_only=True, last_only=True)
def _unique(graph: Graph, operator: str, x: Value) -> list[Value]:
    return graph.nodes(operator, graph.pick((1, 4)), x, sorted=graph.pick((0, 1)))


@recipe("Trilu", MATRICES)
def _triangle(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, k=graph.pick((None, 0, 1, -1, 3)))


@recipe("EyeLike", (2,))
def _eye(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, k=graph.pick((None, 1, -1)))


@recipe("ReverseSequence", MATRICES)
def _reverse(graph: Graph, operator: str, x: Value) -> Value:
    batch = graph.between(0, 1)
    lengths = graph.operand((x.shape[batch],), INT64, (1, x.shape[1 - batch]))
    return graph.node(operator, x, lengths, batch_axis=batch, time_axis=1 - batch)


@recipe("CenterCropPad", WITH_AXES)
def _crop_or_pad(graph: Graph, operator: str, x: Value) -> Value:
    axes = graph.axes(x.rank)
    return graph.node(operator, x, shape=[max(x.shape[axis] + graph.between(-3, 3), 1) for axis in axes], axes=axes)


@recipe("DepthToSpace", (4,), weight=1.5)
def _depth_to_space(graph: Graph, operator: str, x: Value) -> Value:
    blocks = [block for block in (2, 3, 4) if x.shape[1] % block**2 == 0]
    if not blocks:
        raise UnfitError("the channels make no square block")
    mode = graph.pick(("DCR", "CRD")) if graph.has(operator, "mode") else None
    return graph.node(operator, x, blocksize=graph.pick(blocks), mode=mode)


@recipe("SpaceToDepth", (4,))
def _space_to_depth(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, blocksize=divisor(graph, math.gcd(*x.shape[2:]), 4))


@recipe("OneHot", NO_INPUT)
def _one_hot(graph: Graph, operator: str, _: Value) -> Value:
    depth, shape = graph.side() + 1, (graph.side(), graph.width())[graph.between(0, 1) :]
    indices = graph.input(shape, graph.usually(INT64, INT32), (-depth * (graph.opset >= 11 and graph.odd()), depth - 1))
    values = graph.constant(graph.usually((0, 1), (2, 5)), graph.dtype)
    return graph.node(operator, indices, graph.constant(depth, INT64), values, axis=graph.axis(len(shape) + 1))


@recipe("ConstantOfShape", WITH_AXES)
def _filled(graph: Graph, operator: str, x: Value) -> Value:
    value = numpy_helper.from_array(np.full(1, graph.between(0, 3), x.dtype))
    return graph.node("Add", x, graph.node(operator, graph.node("Shape", x), value=value, gives=x.shape))


@recipe("Range", WITH_AXES)
def _range(graph: Graph, operator: str, x: Value) -> Value:
    start, step = graph.between(-2, 2), graph.usually(1, 2, -1)
    bounds = [graph.parameter(number, x.dtype) for number in (start, start + step * x.shape[-1], step)]
    return graph.node("Add", x, graph.node(operator, *bounds, gives=x.shape[-1:]))
