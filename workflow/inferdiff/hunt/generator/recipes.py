"""The register of recipes. A recipe adds one operator, or one pattern of them, with valid random arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inferdiff.hunt.generator.draws import Range
from inferdiff.hunt.generator.graph import Graph, UnfitError, Value, accepts

Build = Callable[[Graph, str, Value], Value | list[Value]]
# Each rank is listed as often as it should be drawn.
ANY_RANK = (0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 5)
WITH_AXES = ANY_RANK[1:]
MATRICES = (2, 2, 3, 3, 4)
IMAGES = (3, 4, 4, 4, 4, 4, 4, 5)
NO_INPUT = ()  # the recipe makes its own inputs, and ignores the value that it is given


@dataclass(frozen=True)
class Recipe:
    name: str  # an operator, or a pattern in lower case
    build: Build
    ranks: Sequence[int]
    within: Range | None  # outside this, the result is undefined or overflows
    first_only: bool
    last_only: bool
    may_be_empty: bool
    weight: float

    @property
    def is_operator(self) -> bool:
        return self.name[0].isupper()

    def can_follow(self, graph: Graph, value: Value) -> bool:
        return (
            not (self.first_only or self.within)
            and value.rank in self.ranks
            and min(value.shape, default=1) > 0
            and (accepts(self.name, graph.opset, value.dtype) if self.is_operator else value.dtype.kind == "f")
        )


RECIPES: dict[str, Recipe] = {}


def recipe(
    names: str,
    ranks: Sequence[int] = ANY_RANK,
    *,
    within: Range | None = None,
    first_only: bool = False,
    last_only: bool = False,
    may_be_empty: bool = False,
    weight: float = 1,
) -> Callable[[Build], Build]:
    """Registers a function for each of the names.

    `first_only` is for results that jump, such as Floor or ArgMax: after another operator, harmless rounding would
    decide them. `last_only` is for results that nothing should compute with. `weight` is higher for operators that
    have more ways to be used, and are in more real models.
    """

    def register(build: Build) -> Build:
        for name in names.split():
            RECIPES[name] = Recipe(name, build, ranks, within, first_only, last_only, may_be_empty, weight)
        return build

    return register


def apply(graph: Graph, name: str, value: Value) -> Value:
    """Adds a recipe after a value, and returns its first output."""
    found = RECIPES[name]
    if not found.can_follow(graph, value):
        raise UnfitError(f"{name} cannot follow {value}")
    result = found.build(graph, name, value)
    return result[0] if isinstance(result, list) else result


def apply_any(graph: Graph, names: str, value: Value) -> Value:
    fitting = [name for name in names.split() if RECIPES[name].can_follow(graph, value)]
    if not fitting:
        raise UnfitError(f"none of {names} can follow {value}")
    return apply(graph, graph.pick(fitting), value)
