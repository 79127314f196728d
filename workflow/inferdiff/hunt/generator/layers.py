"""Convolutions, pooling, products of matrices, normalisation and recurrent layers."""

import math
from typing import Any

import numpy as np

from inferdiff.hunt.generator.draws import Shape
from inferdiff.hunt.generator.graph import FLOAT, INT32, INT64, Graph, UnfitError, Value
from inferdiff.hunt.generator.layout import divisor
from inferdiff.hunt.generator.recipes import IMAGES, MATRICES, NO_INPUT, WITH_AXES, recipe

# Multiplications in one layer. A search has time for thousands of models only if each takes milliseconds.
_MOST_PRODUCTS = {"large": 600e6, "layer": 40e6}
_FEW_PRODUCTS = 6e6
_MOST_WEIGHTS = {"large": 13_000_000, "layer": 2_200_000}
_FEW_WEIGHTS = 100_000


def most_products(graph: Graph) -> float:
    return _MOST_PRODUCTS.get(graph.scale, _FEW_PRODUCTS)


def window(graph: Graph, operator: str, sides: Shape, keep_size: bool = False) -> dict[str, Any]:
    """The attributes of a sliding window that fits, and never lies wholly in the padding."""
    rank = len(sides)

    def each(usual: int, *others: int) -> list[int]:
        return [graph.pick((usual, *others)) for _ in sides] if graph.odd() and graph.chance() else [usual] * rank

    pools = "Pool" in operator
    if keep_size:
        size = graph.pick((1, 3, 3, 5) if not pools else (3, 3, 5))
        return {"kernel_shape": [size] * rank, "pads": [size // 2] * (2 * rank)}
    kernel = each(graph.pick((2, 2, 3, 3, 3, 5, 1) if pools else (1, 1, 3, 3, 3, 3, 5, 2, 7)), 1, 2, 3)
    strides = each(graph.pick((1, 2) if pools else (1, 1, 2)), 1, 2, 3)
    dilations = each(graph.usually(1, 1, 2), 1, 2) if graph.has(operator, "dilations") else [1] * rank
    for axis, side in enumerate(sides):
        if (kernel[axis] - 1) * dilations[axis] >= side:
            kernel[axis], dilations[axis] = min(kernel[axis], side), 1
    attributes: dict[str, Any] = {"kernel_shape": kernel}
    if set(strides) != {1} or graph.chance():
        attributes["strides"] = strides
    if set(dilations) != {1}:
        attributes["dilations"] = dilations
    padding = graph.usually(graph.pick(("same", "same", "zeros", "absent")), "uneven", "automatic")
    if padding == "automatic" and "dilations" not in attributes and min(kernel) >= max(strides):
        attributes["auto_pad"] = graph.pick(("SAME_UPPER", "SAME_LOWER", "VALID"))
    elif padding == "uneven":
        attributes["pads"] = [graph.between(0, size // 2) for size in kernel * 2]
    elif padding != "absent":
        attributes["pads"] = [(size - 1) // 2 * (padding == "same") for size in kernel * 2]
    return attributes


def filters(graph: Graph, x: Value, kernel: list[int], same_channels: bool = False) -> tuple[int, int]:
    """The numbers of groups and of output channels: dense, depthwise or grouped."""
    channels = x.shape[1]
    groups = graph.pick((1, 1, 1, channels, channels, divisor(graph, channels)))
    wanted = graph.channels()
    if same_channels:
        outputs = channels
    elif groups == channels > 1:
        outputs = channels * graph.usually(1, 2)
    else:
        affordable = int(most_products(graph) * groups / (x.size * math.prod(kernel)))
        outputs = groups * max(min(wanted, affordable // 8 * 8 or affordable) // groups, 1)
    if x.size * math.prod(kernel) * outputs / groups > 4 * most_products(graph):
        raise UnfitError("it would take too long")
    return groups, outputs


def convolution(graph: Graph, x: Value, keep_shape: bool = False) -> Value:
    attributes = window(graph, "Conv", x.shape[2:], keep_shape)
    kernel = attributes["kernel_shape"]
    groups, outputs = filters(graph, x, kernel, keep_shape)
    shape = (outputs, x.shape[1] // groups, *kernel)
    bias = graph.operand((outputs,), x.dtype, (-1, 1), live=0.03) if graph.chance(0.6) else None
    if graph.odd() and graph.chance(0.3):
        del attributes["kernel_shape"]
    return graph.node("Conv", x, graph.weights(shape, x.dtype, math.prod(shape[1:])), bias, group=groups, **attributes)


@recipe("Conv", IMAGES, weight=10)
def _conv(graph: Graph, _: str, x: Value) -> Value:
    return convolution(graph, x)


@recipe("ConvTranspose", IMAGES, weight=4)
def _conv_transpose(graph: Graph, operator: str, x: Value) -> Value:
    attributes = window(graph, operator, x.shape[2:])
    groups, outputs = filters(graph, x, attributes["kernel_shape"])
    shape = (x.shape[1], outputs // groups, *attributes["kernel_shape"])
    if "strides" in attributes and "auto_pad" not in attributes and graph.chance(0.3):
        attributes["output_padding"] = [stride - 1 for stride in attributes["strides"]]
    bias = graph.operand((outputs,), x.dtype, (-1, 1), live=0) if graph.chance() else None
    weights = graph.weights(shape, x.dtype, math.prod(shape) // outputs)
    return graph.node(operator, x, weights, bias, group=groups, **attributes)


@recipe("DeformConv", (4,))
def _deformable(graph: Graph, operator: str, x: Value) -> Value:
    batch, channels, *sides = x.shape
    size = graph.pick((1, 3))
    weights = graph.weights((graph.side(), channels, size, size), x.dtype, channels * size**2)
    offsets = graph.input((batch, 2 * size**2, *sides), x.dtype, (-1, 1))
    mask = graph.input((batch, size**2, *sides), x.dtype, (0, 1)) if graph.chance() else None
    return graph.node(operator, x, weights, offsets, None, mask, kernel_shape=[size] * 2, pads=[size // 2] * 4)


@recipe("MaxPool AveragePool", IMAGES, weight=4)
@recipe("LpPool", IMAGES)
def _pool(graph: Graph, operator: str, x: Value) -> Value | list[Value]:
    attributes = window(graph, operator, x.shape[2:])
    strides = attributes.get("strides", [1])
    # Before opset 22, ONNX does not say what becomes of a last window that starts in the padding.
    inside = not any(attributes.get("pads", [])) and min(attributes["kernel_shape"]) >= max(strides)
    if graph.has(operator, "ceil_mode") and "auto_pad" not in attributes and (inside or graph.opset >= 22):
        attributes["ceil_mode"] = graph.pick((None, 0, 1))
    if operator == "MaxPool" and x.name in graph.inputs and x.dtype == FLOAT and graph.odd() and graph.chance(0.3):
        return graph.nodes(operator, 2, x, **attributes)
    return graph.node(operator, x, **attributes)


@recipe("GlobalAveragePool GlobalMaxPool GlobalLpPool", IMAGES)
def _global_pool(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x)


@recipe("MaxUnpool", IMAGES, first_only=True)
def _unpool(graph: Graph, operator: str, x: Value) -> Value:
    graph.require_distinct(x)
    if any(side % 2 for side in x.shape[2:]):
        raise UnfitError("the indices would refer to another shape")
    attributes: dict[str, Any] = dict.fromkeys(("kernel_shape", "strides"), [2] * (x.rank - 2))
    return graph.node(operator, *graph.nodes("MaxPool", 2, x, **attributes), **attributes)


def product_columns(graph: Graph, x: Value, depth: int) -> int:
    """As many columns as the scale asks for, while the product stays affordable."""
    return max(
        min(graph.width(), int(most_products(graph) / x.size), _MOST_WEIGHTS.get(graph.scale, _FEW_WEIGHTS) // depth), 1
    )


@recipe("MatMul", (1, *MATRICES * 2), weight=8)
def _matmul(graph: Graph, operator: str, x: Value) -> Value:
    depth = x.shape[-1]
    columns = product_columns(graph, x, depth)
    form = graph.usually(graph.pick(("weights", "weights", "batched")), "vector", "broadcast", "left")
    if form == "left" and x.rank > 1:
        return graph.node(operator, graph.weights((graph.side(), x.shape[-2]), x.dtype, x.shape[-2]), x)
    if form in ("batched", "broadcast") and x.rank > 2:
        batch = [size if form == "batched" or graph.chance() else 1 for size in x.shape[:-2]]
        return graph.node(operator, x, graph.operand((*batch, depth, min(columns, 128)), x.dtype, (-1, 1), live=0.8))
    return graph.node(operator, x, graph.weights((depth,) if form == "vector" else (depth, columns), x.dtype, depth))


@recipe("Gemm", (2,), weight=6)
def _gemm(graph: Graph, operator: str, x: Value) -> Value:
    flip_a, flip_b = graph.odd() and graph.chance(), graph.chance(0.6)
    rows, depth = x.shape[::-1] if flip_a else x.shape
    columns = product_columns(graph, x, depth)
    weights = graph.weights((columns, depth) if flip_b else (depth, columns), x.dtype, depth)
    shape = graph.usually((columns,), (1, columns), (rows, columns), (rows, 1), (1,), ())
    bias = graph.operand(shape, x.dtype, live=0.1) if graph.opset < 11 or graph.chance(0.8) else None
    plain = {} if x.dtype.kind == "f" else {"alpha": None, "beta": None}
    return graph.node(operator, x, weights, bias, transA=int(flip_a) or None, transB=int(flip_b), **plain)


@recipe("Einsum", (1, *MATRICES), weight=3)
def _einsum(graph: Graph, operator: str, x: Value) -> Value:
    """A random equation over one or two operands, most often a product that sums over one shared axis."""
    sizes = dict(zip("abcd", x.shape, strict=False)) | {"z": min(product_columns(graph, x, max(x.shape)), 64)}
    first = "abcd"[: x.rank]
    if graph.chance(0.25):
        terms, operands, kept = [first], [x], graph.shuffled(first)[: graph.between(0, x.rank)]
    else:
        summed = graph.usually(first[-1], *first)
        second = [letter for letter in first[:-2] if letter != summed and graph.chance()] + [summed, "z"]
        second = graph.usually(second, graph.shuffled(second), second[:-1])
        terms = [first, "".join(second)]
        operands = [x, graph.operand([sizes[letter] for letter in second], x.dtype, (-1, 1), live=0.7)]
        kept = [letter for letter in dict.fromkeys(first + terms[1]) if letter != summed]
        kept = graph.usually(kept, graph.shuffled(kept))
    equation = f"{','.join(terms)}->{''.join(kept)}"
    return graph.node(operator, *operands, equation=equation, gives=tuple(sizes[letter] for letter in kept))


@recipe("Det", NO_INPUT)
def _determinant(graph: Graph, operator: str, _: Value) -> Value:
    size = graph.between(1, 5)
    shape = (graph.width(),) * graph.chance() + (size, size)
    # A strong diagonal keeps the matrix far from singular.
    return graph.node(
        operator, graph.live(graph.values(shape, graph.dtype, (-1, 1)) + 5 * np.eye(size, dtype=graph.dtype))
    )


def _affine(graph: Graph, shape: Shape, x: Value) -> list[Value]:
    return [graph.operand(shape, x.dtype, within, live=0.03) for within in ((0.5, 1.5), (-1, 1))]


@recipe("BatchNormalization", (2, 3, *IMAGES), weight=3)
def _batch_norm(graph: Graph, operator: str, x: Value) -> Value:
    variance, mean = _affine(graph, x.shape[1:2], x)
    return graph.node(operator, x, *_affine(graph, x.shape[1:2], x), mean, variance)


def _require_spread(count: int) -> None:
    if count < 4:
        raise UnfitError("the variance of so few values can be nearly zero, and rounding then decides the result")


@recipe("InstanceNormalization", IMAGES, weight=2)
def _instance_norm(graph: Graph, operator: str, x: Value) -> Value:
    _require_spread(math.prod(x.shape[2:]))
    return graph.node(operator, x, *_affine(graph, x.shape[1:2], x))


@recipe("GroupNormalization", IMAGES)
def _group_norm(graph: Graph, operator: str, x: Value) -> Value:
    _require_spread(math.prod(x.shape[2:]))
    groups = divisor(graph, x.shape[1])
    return graph.node(operator, x, *_affine(graph, x.shape[1:2], x), num_groups=groups, gives=x.shape)


@recipe("LayerNormalization", WITH_AXES, weight=3)
@recipe("RMSNormalization", WITH_AXES)
def _layer_norm(graph: Graph, operator: str, x: Value) -> Value:
    axis = graph.usually(-1, graph.axis(x.rank))
    _require_spread(math.prod(x.shape[axis:]))
    with_bias = graph.has(operator, "B") and graph.chance(0.7)
    return graph.node(operator, x, *_affine(graph, x.shape[axis:], x)[: 1 + with_bias], axis=axis)


@recipe("MeanVarianceNormalization", (4,), first_only=True)
def _mean_variance(graph: Graph, operator: str, x: Value) -> Value:
    _require_spread(math.prod(x.shape[2:]))
    return graph.node(operator, x, axes=graph.pick(([0, 2, 3], [2, 3], [1, 2, 3])), gives=x.shape)


@recipe("LRN", (4,))
def _local_response(graph: Graph, operator: str, x: Value) -> Value:
    return graph.node(operator, x, size=graph.pick((1, 3, 5)))


@recipe("LSTM GRU", (3,), weight=3)
@recipe("RNN", (3,))
def _recurrent(graph: Graph, operator: str, x: Value) -> list[Value]:
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    batch_first = graph.has(operator, "layout") and graph.odd() and graph.chance(0.3)
    steps, batch = x.shape[1::-1] if batch_first else x.shape[:2]
    hidden = min(product_columns(graph, x, x.shape[2]) // gates + 1, 256)
    direction = graph.pick(("forward", "forward", "bidirectional", graph.usually("forward", "reverse")))
    ways = 1 + (direction == "bidirectional")
    state = (batch, ways, hidden) if batch_first else (ways, batch, hidden)
    inputs: list[Value | None] = [
        graph.weights((ways, gates * hidden, x.shape[2]), x.dtype, x.shape[2]),
        graph.weights((ways, gates * hidden, hidden), x.dtype, 4 * hidden),
        graph.operand((ways, 2 * gates * hidden), x.dtype, (-1, 1), live=0) if graph.chance(0.8) else None,
        graph.operand((batch,), INT32, (steps, steps)) if graph.odd() else None,
    ]
    if graph.chance():
        inputs += [graph.operand(state, x.dtype, (-1, 1)) for _ in range(1 + (operator == "LSTM"))]
        if operator == "LSTM" and graph.odd():
            inputs.append(graph.operand((ways, 3 * hidden), x.dtype, (-1, 1), live=0))
    outputs = graph.between(1, 2 + (operator == "LSTM"))
    layout = 1 if batch_first else None
    return graph.nodes(operator, outputs, x, *inputs, hidden_size=hidden, direction=direction, layout=layout)


@recipe("Attention", (4,), weight=2)
def _attention(graph: Graph, operator: str, x: Value) -> Value:
    batch, heads, length, size = x.shape
    shared, keys = graph.pick((heads, heads // divisor(graph, heads))), graph.pick((length, graph.side()))
    key, value = (graph.input((batch, shared, keys, size), x.dtype, (-1, 1)) for _ in range(2))
    mask = graph.operand((length, keys), x.dtype, (-2, 0)) if graph.chance() else None
    causal = int(keys == length and graph.chance())
    return graph.node(operator, x, key, value, mask, is_causal=causal, scale=graph.usually(None, 0.25))


@recipe("RotaryEmbedding", (4,))
def _rotary(graph: Graph, operator: str, x: Value) -> Value:
    batch, _, length, size = x.shape
    if size % 2:
        raise UnfitError("it rotates pairs")
    tables = [graph.operand((length + 3, size // 2), x.dtype, (-1, 1), live=0.1) for _ in range(2)]
    return graph.node(operator, x, *tables, graph.operand((batch, length), INT64, (0, length + 2)))


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", MATRICES)
def _loss(graph: Graph, operator: str, x: Value) -> Value:
    labels = graph.operand((x.shape[0], *x.shape[2:]), INT64, (0, x.shape[1] - 1))
    weights = graph.operand(x.shape[1:2], x.dtype, (0.5, 2)) if graph.chance() else None
    return graph.node(operator, x, labels, weights, reduction=graph.pick(("none", "sum", "mean")))
