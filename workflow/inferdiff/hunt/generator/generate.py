"""Turns a draft, which is a seed and a few choices, into a model with its inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec import Struct

from inferdiff.diagnose.reduce.example import Example

# Importing these registers their recipes.
from inferdiff.hunt.generator import control, elementwise, layers, layout, patterns, quantised, sampling  # noqa: F401
from inferdiff.hunt.generator.draws import ELEMENTS, Array, Scale
from inferdiff.hunt.generator.graph import FLOAT, Graph, UnfitError, Value, accepts, schema
from inferdiff.hunt.generator.recipes import RECIPES as RECIPES
from inferdiff.hunt.generator.recipes import Recipe

# Each with its share of the draws. Exporters default to a few opsets, and most models are float32.
OPSETS = {
    9: 2,
    10: 1,
    11: 8,
    12: 3,
    13: 12,
    14: 3,
    15: 1,
    16: 2,
    17: 6,
    18: 4,
    19: 2,
    20: 2,
    21: 2,
    22: 1,
    23: 1,
    24: 1,
}
DTYPES = {
    "float32": 40.0, "float16": 4, "float64": 1, "int32": 2, "int64": 2, "int8": 1, "uint8": 1.5, "int16": 0.3,
    "uint32": 0.3, "bool": 0.5,
}  # fmt: skip
_ATTEMPTS = 12
_NEED_DISTINCT_VALUES = ("ArgMax", "ArgMin", "Hardmax", "TopK", "MaxUnpool")
_ROW_PRODUCTS = ("MatMul", "Gemm", "fused_product", "MatMulInteger", "QLinearMatMul", "LSTM", "GRU", "RNN")


class Draft(Struct, frozen=True):
    recipe: str
    seed: int
    scale: Scale = "small"
    opset: int = 13
    dtype: str = "float32"
    followers: tuple[str, ...] = ()  # recipes to chain after it, where they fit
    open_dimensions: bool = False
    threads: int = 1


@dataclass(frozen=True)
class TestCase:
    """A model with its inputs, and what it takes to run and judge it."""

    example: Example
    threads: int = 1
    rounding_step: float = 0  # of a quantised output

    @property
    def operators(self) -> list[str]:
        return sorted(set(self.example.operators) - {"Constant"})


@cache
def opsets_for(name: str) -> list[int]:
    return [opset for opset in OPSETS if not RECIPES[name].is_operator or schema(name, opset)]


@cache
def dtypes_for(name: str, opset: int) -> list[str]:
    """Those that the schema allows for the first input. Where that is not the data, floats are safe."""
    direct = (
        RECIPES[name].is_operator
        and RECIPES[name].ranks
        and name not in ("Where", "ConstantOfShape", "If", "Loop", "Scan")
    )
    allowed = [dtype for dtype in DTYPES if direct and accepts(name, opset, np.dtype(dtype))]
    # Sums and products of narrow integers overflow, and ONNX leaves the result open.
    if name.startswith(("Reduce", "Mul", "Pow", "Einsum")) and name not in ("ReduceMax", "ReduceMin"):
        allowed = [dtype for dtype in allowed if dtype.startswith("float") or np.dtype(dtype).itemsize >= 4]
    if name in _NEED_DISTINCT_VALUES:
        allowed = [dtype for dtype in allowed if dtype in ("float32", "float64")]
    # Nor does it say how the result of a real function is rounded to an integer.
    if name.startswith(("ReduceLog", "ReduceL2", "ReduceMean", "Erf", "Shrink", "GridSample", "Resize", "Upsample")):
        allowed = [dtype for dtype in allowed if dtype.startswith("float")]
    return allowed or ["float32"] + ["float16"] * (name not in ("quantised_layer", "mixed_precision"))


def _first_input(graph: Graph, recipe: Recipe) -> Value:
    if not recipe.ranks:
        return Value("", FLOAT, ())
    ranks = [rank for rank in recipe.ranks if rank or not graph.realistic]
    shape = list(graph.shape(graph.pick(ranks)))
    if recipe.name in _ROW_PRODUCTS and len(shape) in (2, 3) and graph.realistic:
        # A classifier or a decoder multiplies one row or a few, and kernels treat that as a case of its own.
        shape[-2] = min(shape[-2], graph.pick((1, 1, 4, 16, 64)))
    if recipe.may_be_empty and graph.scale == "degenerate" and shape and graph.chance(0.15):
        shape[graph.between(0, len(shape) - 1)] = 0
    return graph.input(shape, within=recipe.within)


def _build(draft: Draft, seed: int, stretch: Sequence[int] = ()) -> Graph:
    graph = Graph(seed, draft.scale, draft.opset, np.dtype(draft.dtype), stretch)
    recipe = RECIPES[draft.recipe]
    result = recipe.build(graph, recipe.name, _first_input(graph, recipe))
    outputs = result if isinstance(result, list) else [result]
    for name in draft.followers:
        last, follower = outputs[0], RECIPES[name]
        # Chained arithmetic on integers could overflow.
        safe = last.dtype.kind in "fb" or name in ("Cast", "Reshape", "Transpose", "Concat", "Slice", "Gather")
        if safe and not recipe.last_only and follower.can_follow(graph, last):
            recipe, result = follower, follower.build(graph, name, last)
            outputs[:1] = result if isinstance(result, list) else [result]
    if max(math.prod(output.shape) for output in outputs) > 10 * max(ELEMENTS[draft.scale], 10_000):
        raise UnfitError("an output is far larger than the scale")
    graph.finish(outputs)
    return graph


def _outline(graph: Graph) -> list[object]:
    """All of a graph but the shapes of its inputs and outputs."""
    return [list(graph.model.graph.node), list(graph.model.graph.initializer), list(graph.inputs)]


def _open_dimensions(draft: Draft, seed: int, graph: Graph) -> list[dict[str, Array]]:
    """Builds the model again from a longer input. If the graph comes out the same, it is valid for both shapes."""
    rank = next(iter(graph.inputs.values())).ndim
    for stretch in ([0, *(range(2, rank) if rank > 3 else range(1, rank - 1))], [0])[graph.between(0, 1) :]:
        try:
            longer = _build(draft, seed, stretch)
        except UnfitError:
            continue
        ends = [[*built.model.graph.input, *built.model.graph.output] for built in (graph, longer)]
        shapes = [[end.type.tensor_type.shape.dim for end in side] for side in ends]
        if _outline(longer) != _outline(graph) or [*map(len, shapes[0])] != [*map(len, shapes[1])]:
            continue
        names: dict[tuple[int, int], str] = {}
        for dims, longer_dims in zip(*shapes, strict=True):
            for dim, longer_dim in zip(dims, longer_dims, strict=True):
                if dim.dim_value != longer_dim.dim_value:
                    dim.dim_param = names.setdefault((dim.dim_value, longer_dim.dim_value), f"d{len(names)}")
        return [graph.inputs, longer.inputs]
    return [graph.inputs]


def generate(draft: Draft) -> TestCase | None:
    """None if a few attempts find no valid model, as when a pattern needs an operator that the opset lacks."""
    for attempt in range(_ATTEMPTS):
        seed = (draft.seed * _ATTEMPTS + attempt) * 4
        try:
            graph = _build(draft, seed)
        except UnfitError:
            continue
        feeds = _open_dimensions(draft, seed, graph) if draft.open_dimensions else [graph.inputs]
        return TestCase(Example(graph.model, feeds), draft.threads, graph.rounding_step)
    return None
