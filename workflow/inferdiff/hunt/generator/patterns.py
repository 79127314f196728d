"""Groups of operators as exporters write them. Runtimes look for these, and replace them with fused kernels."""

import math

from inferdiff.hunt.generator.graph import FLOAT, HALF, INT8, INT64, UINT8, Graph, UnfitError, Value, element_type
from inferdiff.hunt.generator.layers import convolution, window
from inferdiff.hunt.generator.layout import divisor
from inferdiff.hunt.generator.quantised import round_trip
from inferdiff.hunt.generator.recipes import IMAGES, MATRICES, WITH_AXES, apply, apply_any, recipe

_ACTIVATIONS = "Relu Relu Clip LeakyRelu Sigmoid Tanh HardSigmoid HardSwish Elu PRelu"
_WINDOWS = "Conv Conv ConvTranspose MaxPool AveragePool"
_PRODUCTS = "MatMul MatMul Gemm"
# For each kind of layer: what optimisers fold into it from before, the layers, and what they fold in from after.
_NEIGHBOURS = {
    "fused_window": (
        "Pad Pad Pad Pad Mul Add BatchNormalization Relu",
        _WINDOWS,
        "BatchNormalization Add Mul Sub activation activation",
    ),
    "fused_product": (
        "Transpose Transpose Reshape Mul Div Cast",
        _PRODUCTS,
        "BatchNormalization Add Add Mul Div Transpose Reshape activation",
    ),
    "fused_reduction": (
        "Transpose Reshape Mul Add Abs Cast",
        "ReduceMean ReduceSum ReduceMax Softmax",
        "Transpose Reshape Squeeze Mul Div",
    ),
}
_LAYOUT = "Transpose Reshape Squeeze Unsqueeze Flatten Slice Concat Gather Expand Split Pad Identity Cast"


def _number(graph: Graph, x: Value, number: float) -> Value:
    return graph.constant(number, x.dtype)


@recipe("activation", WITH_AXES, weight=3)
def _activation(graph: Graph, _: str, x: Value) -> Value:
    """A single operator, or an activation that is spelled out."""
    kind = graph.pick(("single",) * 4 + ("swish", "gelu", "tanh gelu", "hard swish", "mish"))
    if kind == "single":
        return apply_any(graph, _ACTIVATIONS, x)
    if kind == "swish":
        gate = graph.node("Sigmoid", graph.usually(x, graph.node("Mul", x, _number(graph, x, 1.702))))
    elif kind == "mish":
        gate = graph.node("Tanh", graph.node("Softplus", x))
    elif kind == "hard swish":
        shifted = graph.node("Add", x, _number(graph, x, 3))
        gate = graph.node(
            "Div", graph.node("Clip", shifted, min=x.dtype.type(0), max=x.dtype.type(6)), _number(graph, x, 6)
        )
    else:
        if kind == "gelu":
            curve = graph.node("Erf", graph.node("Div", x, _number(graph, x, math.sqrt(2))))
        else:
            cubed = graph.node("Mul", graph.node("Pow", x, _number(graph, x, 3)), _number(graph, x, 0.044715))
            scale = _number(graph, x, math.sqrt(2 / math.pi))
            curve = graph.node("Tanh", graph.node("Mul", graph.node("Add", x, cubed), scale))
        product = graph.node("Mul", x, graph.node("Add", curve, _number(graph, x, 1)))
        return graph.node("Mul", product, _number(graph, x, 0.5))
    return graph.node("Mul", *graph.shuffled([x, gate]))


@recipe("fused_window", IMAGES, weight=30)
@recipe("fused_product", MATRICES, weight=24)
@recipe("fused_reduction", WITH_AXES, weight=6)
def _fused(graph: Graph, name: str, x: Value) -> Value:
    """A layer with neighbours on one side or both."""
    before, layers, after = _NEIGHBOURS[name]
    counts = graph.pick(((1, 0), (1, 0), (0, 1), (0, 1), (0, 2), (1, 1)))
    for names in [before] * counts[0] + [layers] + [after] * counts[1]:
        x = apply_any(graph, names, x)
    return x


def _keeping_shape(graph: Graph, x: Value) -> Value:
    kind = graph.pick(("layer", "layer", "layer", "pool", "other"))
    if kind == "other":
        return apply_any(graph, "activation BatchNormalization Softmax", x)
    if x.rank < 4:
        if x.shape[-1] > 1024:
            raise UnfitError("it would take too long")
        return graph.node("MatMul", x, graph.weights((x.shape[-1],) * 2, x.dtype, x.shape[-1]))
    if kind == "layer":
        return convolution(graph, x, keep_shape=True)
    pool = graph.pick(("MaxPool", "AveragePool"))
    return graph.node(pool, x, **window(graph, pool, x.shape[2:], keep_size=True))


@recipe("branches", (2, *IMAGES), weight=20)
def _branches(graph: Graph, _: str, x: Value) -> Value | list[Value]:
    """Paths from one tensor that meet again, as in residual and inception blocks. A path may be an output too."""
    ends = []
    for length in graph.pick(((0, 1), (0, 2), (1, 1), (1, 1), (1, 2), (1, 1, 1))):
        end = x
        for _step in range(length):
            end = _keeping_shape(graph, end)
        ends.append(end)
    join = graph.pick(("Add", "Add", "Add", "Mul", "Sub", "Concat", "Max") if len(ends) == 2 else ("Sum", "Concat"))
    joined = graph.node(join, *graph.shuffled(ends), axis=1 if join == "Concat" else None)
    if graph.chance(0.3):
        joined = apply(graph, "activation", joined)
    return [joined, ends[-1]] if graph.odd() else joined


@recipe("layout_chain", WITH_AXES, weight=10)
def _layout_chain(graph: Graph, _: str, x: Value) -> Value:
    """Moves that an optimiser merges, cancels, or pushes through the operator between them."""
    first = graph.pick(_LAYOUT.split())
    x = apply(graph, first, x)
    if graph.chance(0.4):
        x = apply_any(graph, "Add Mul Relu Sigmoid Softmax ReduceMean ReduceSum", x)
    return apply(graph, first, x) if graph.chance() else apply_any(graph, _LAYOUT, x)


@recipe("arithmetic_chain", WITH_AXES, weight=5)
def _arithmetic_chain(graph: Graph, _: str, x: Value) -> Value:
    """Steps that an optimiser folds together, or drops because they change nothing."""
    for _step in range(graph.between(2, 3)):
        if graph.chance(0.3):
            operator, neutral = graph.pick((("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1)))
            operands = [x, graph.operand((1,) * graph.between(0, x.rank + 1), x.dtype, (neutral, neutral), live=0)]
            x = graph.node(operator, *(operands if operator in ("Div", "Pow") else graph.shuffled(operands)))
        else:
            x = apply_any(graph, "Add Sub Mul Div Neg Abs Relu Clip Max Min Dropout Identity Cast", x)
    return x


@recipe("computed_shape", (2, *IMAGES), weight=10)
def _computed_shape(graph: Graph, _: str, x: Value) -> Value:
    """`x.view(x.size(0), -1)` and its kin: a shape that the graph works out from another tensor's."""
    if graph.chance():
        x = apply_any(graph, f"{_WINDOWS} {_PRODUCTS} Relu", x)
    kept = graph.between(1, max(x.rank - 1, 1))
    shape = graph.node("Shape", x)
    if graph.chance(0.7):
        sizes = [graph.node("Gather", shape, graph.constant(axis, INT64), axis=0) for axis in range(kept)]
        parts = [graph.node("Unsqueeze", size, axes=[0]) for size in sizes]
    else:
        parts = [graph.node("Slice", shape, starts=[0], ends=[kept], axes=[0])]
    target = graph.node("Concat", *parts, graph.constant([-1], INT64), axis=0)
    return graph.node("Reshape", x, target, gives=(*x.shape[:kept], math.prod(x.shape[kept:])))


@recipe("spelled_normalisation", MATRICES, weight=4)
def _spelled_normalisation(graph: Graph, _: str, x: Value) -> Value:
    """Layer normalisation, or without the mean RMS normalisation, sometimes after a residual sum."""
    if x.shape[-1] < 4:
        raise UnfitError("the variance of so few values can be nearly zero")
    if graph.chance(0.3):
        x = graph.node("Add", x, graph.input(x.shape, x.dtype))
    axes = [graph.usually(x.rank - 1 if graph.opset < 11 else -1, x.rank - 1)]
    if graph.chance(0.7):
        x = graph.node("Sub", x, graph.node("ReduceMean", x, axes=axes, keepdims=1))
    squares = graph.node("Pow", x, _number(graph, x, 2)) if graph.chance(0.7) else graph.node("Mul", x, x)
    variance = graph.node("Add", graph.node("ReduceMean", squares, axes=axes, keepdims=1), _number(graph, x, 1e-3))
    x = graph.node("Div", x, graph.node("Sqrt", variance))
    for operator in ("Mul", "Add")[: graph.between(0, 2)]:
        x = graph.node(operator, x, graph.operand(x.shape[-1:], x.dtype, (0.5, 1.5), live=0))
    return x


@recipe("spelled_softmax", WITH_AXES, within=(-4, 4))
def _spelled_softmax(graph: Graph, _: str, x: Value) -> Value:
    axes = [graph.axis(x.rank)]
    if graph.chance():
        x = graph.node("Sub", x, graph.node("ReduceMax", x, axes=axes, keepdims=1))
    powers = graph.node("Exp", x)
    return graph.node("Div", powers, graph.node("ReduceSum", powers, axes=axes, keepdims=1))


@recipe("unit_length", WITH_AXES, first_only=True)
def _unit_length(graph: Graph, _: str, x: Value) -> Value:
    length = graph.node("ReduceL2", x, axes=[graph.axis(x.rank)], keepdims=1)
    length = graph.node("Clip", length, min=x.dtype.type(1e-3))
    if graph.chance():
        length = graph.node("Expand", length, graph.node("Shape", x), gives=x.shape)
    return graph.node("Div", x, length)


@recipe("spelled_attention", (3,), within=(-1, 1), weight=4)
def _spelled_attention(graph: Graph, _: str, x: Value) -> Value:
    batch, length, width = x.shape
    if width > 512 or length > 1024:
        raise UnfitError("it would take too long")
    heads, with_bias = divisor(graph, width), graph.chance()

    def project(order: list[int]) -> Value:
        projected = graph.node("MatMul", x, graph.operand((width, width), x.dtype, (-(width**-0.5), width**-0.5), 0))
        if with_bias:
            projected = graph.node("Add", projected, graph.operand((width,), x.dtype, (-1, 1), live=0))
        return graph.node(
            "Transpose", graph.node("Reshape", projected, shape=[0, 0, heads, width // heads]), perm=order
        )

    scores = graph.node("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    scores = graph.node(graph.pick(("Div", "Mul")), scores, _number(graph, x, graph.pick((0.5, 2))))
    if graph.chance():
        scores = graph.node("Add", scores, graph.input((batch, 1, graph.pick((1, length)), length), x.dtype, (-4, 0)))
    mixed = graph.node("MatMul", graph.node("Softmax", scores, axis=3), project([0, 2, 1, 3]))
    return graph.node("Reshape", graph.node("Transpose", mixed, perm=[0, 2, 1, 3]), shape=[0, 0, width])


@recipe("squeeze_and_excite", (4,), weight=2)
def _squeeze_and_excite(graph: Graph, _: str, x: Value) -> Value:
    pooled = (
        graph.node("GlobalAveragePool", x) if graph.chance() else graph.node("ReduceMean", x, axes=[2, 3], keepdims=1)
    )
    gate = apply_any(graph, "Sigmoid HardSigmoid", convolution(graph, pooled, keep_shape=True))
    return graph.node("Mul", *graph.shuffled([x, gate]))


@recipe("classifier_head", (4,), weight=2)
def _classifier_head(graph: Graph, _: str, x: Value) -> Value:
    features = graph.node("Flatten", apply_any(graph, "GlobalAveragePool GlobalMaxPool", x), axis=1)
    scores = apply_any(graph, _PRODUCTS, features)
    return apply(graph, "Softmax", scores) if graph.chance() else scores


@recipe("channel_shuffle", (4,), weight=2)
def _channel_shuffle(graph: Graph, _: str, x: Value) -> Value:
    groups = divisor(graph, x.shape[1])
    split = graph.node("Reshape", x, shape=[x.shape[0], groups, -1, *x.shape[2:]])
    return graph.node("Reshape", graph.node("Transpose", split, perm=[0, 2, 1, 3, 4]), shape=list(x.shape))


@recipe("channels_last", (4,), weight=3)
def _channels_last(graph: Graph, _: str, x: Value) -> Value:
    """How converters from TensorFlow wrap each layer."""
    x = apply_any(graph, f"{_WINDOWS} Resize BatchNormalization", graph.node("Transpose", x, perm=[0, 3, 1, 2]))
    return graph.node("Transpose", x, perm=[0, 2, 3, 1])


@recipe("mixed_precision", (2, *IMAGES), last_only=True, weight=2)
def _mixed_precision(graph: Graph, _: str, x: Value) -> Value:
    """The result stays in float16, so that it is compared as loosely as it was computed."""
    return apply_any(graph, f"{_WINDOWS} {_PRODUCTS} Add activation", graph.node("Cast", x, to=element_type(HALF)))


@recipe("quantised_layer", (2, *IMAGES), within=(-1, 1), last_only=True, weight=8)
def _quantised_layer(graph: Graph, _: str, x: Value) -> Value:
    """A float operator between quantisation marks, which a runtime may replace with an integer kernel."""
    if x.dtype != FLOAT:
        raise UnfitError("quantisers start from float32")
    dtype = graph.pick((UINT8, INT8))
    x = round_trip(graph, x, dtype, 0.02)
    layers = f"{_WINDOWS} {_PRODUCTS} GlobalAveragePool Add Mul Concat Sigmoid LeakyRelu Softmax Transpose Resize"
    graph.quantising = True
    x = apply_any(graph, layers, x)
    if graph.chance(0.3):
        x = apply_any(graph, "Relu Clip", x)
    graph.rounding_step = 0.04
    return round_trip(graph, x, dtype, graph.rounding_step)
