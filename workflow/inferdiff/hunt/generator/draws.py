"""The random choices that every operator shares: sizes, axes and values."""

import math
import random
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]
Shape = tuple[int, ...]
Range = tuple[float, float]
Scale = Literal["degenerate", "small", "medium", "layer", "large"]

# Roughly the most elements in a model's first input.
ELEMENTS: dict[Scale, int] = {"degenerate": 64, "small": 2_000, "medium": 40_000, "layer": 300_000, "large": 6_000_000}
_SIDES = {"degenerate": (1, 1, 1, 2, 3), "small": (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 10, 12, 16, 17)}
_CHANNELS = {"medium": (3, 8, 16, 16, 24, 32, 33, 64), "layer": (3, 16, 32, 64, 64, 96, 128, 256)}
_WIDTHS = {"medium": (32, 48, 64, 100, 128, 257), "layer": (256, 384, 768, 1000, 1024, 2048)}
_REPEATING = 0.3  # the share of small models whose dimensions have only two sizes
_POOL_SIZE = 1_048_573  # a prime, so that the values of a larger tensor don't repeat row by row


@cache
def _pool() -> Array:
    """Distinct values in (0, 1). Slicing them is far cheaper than drawing anew, and leaves no ties to break."""
    return ((np.random.default_rng(0).permutation(_POOL_SIZE) + 0.5) / _POOL_SIZE).astype(np.float32)


class Draws:
    """Sizes and values have random streams of their own, so one seed gives the same graph at another scale."""

    def __init__(self, seed: int, scale: Scale) -> None:
        self.scale = scale
        self.random = random.Random(seed)
        self._sizes = random.Random(seed + 1)
        self._offsets = random.Random(seed + 2)
        # One unusual choice is enough for a framework to refuse a model, so many models make few of them.
        self._oddness = self.pick((0.1, 0.1, 0.3, 0.5))
        # An optimiser can take one axis for another only where their sizes are equal, as they often are in real layers.
        self._sides = _SIDES["degenerate" if scale == "degenerate" else "small"]
        if self.chance(_REPEATING):
            self._sides = tuple(random.Random(seed + 3).choices(self._sides, k=2))

    @property
    def realistic(self) -> bool:
        return self.scale not in _SIDES

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.random.random() * len(choices))]

    def between(self, low: int, high: int) -> int:
        """Both ends are included. It takes one draw whatever the bounds, which keeps later draws in step."""
        return low + int(self.random.random() * (high - low + 1))

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def odd(self) -> bool:
        """Whether to make a choice that exporters rarely make."""
        return self.chance(self._oddness)

    def usually(self, usual: T, *others: T) -> T:
        return self.pick(others) if self.odd() else usual

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.random.random())

    def spelled(self, axis: int, rank: int) -> int:
        """The same axis, sometimes counted from the end."""
        return axis - rank if self.chance(0.5 if axis == rank - 1 else self._oddness) else axis

    def axis(self, rank: int) -> int:
        return self.spelled(self.between(0, rank - 1), rank)

    def axes(self, rank: int) -> list[int]:
        """One axis, the last few, all, or any subset."""
        count = self.pick((1, 1, min(2, rank), self.between(1, rank), rank))
        chosen = self.shuffled(range(rank))[:count] if self.chance(0.7) else list(range(rank - count, rank))
        chosen = chosen if self.odd() else sorted(chosen)
        return [axis - rank for axis in chosen] if self.odd() else chosen

    def side(self) -> int:
        """A size for a dimension that no input decides, such as a number of heads or boxes."""
        return self._sizes.choice(self._sides)

    def channels(self) -> int:
        if not self.realistic:
            return self.side()
        return self._sizes.choice(_CHANNELS["medium" if self.scale == "medium" else "layer"]) * self._magnified(2)

    def width(self) -> int:
        """The length of a feature vector."""
        if not self.realistic:
            return self.side()
        width = self._sizes.choice(_WIDTHS["medium" if self.scale == "medium" else "layer"])
        return max(3072, min(4 * width, 4096)) if self.scale == "large" else width

    def _magnified(self, factor: int) -> int:
        return factor if self.scale == "large" else 1

    def shape(self, rank: int) -> Shape:
        """At the realistic scales: a vector, rows of features, a sequence of them, an image or a volume."""
        most = ELEMENTS[self.scale]
        if not self.realistic or rank > 5:
            sides = [self.side() for _ in range(rank)]
            while math.prod(sides) > most:
                sides[sides.index(max(sides))] //= 2
            return tuple(sides)
        most = int(most * self._sizes.choice((0.3, 0.6, 1)))
        if rank < 2:
            return (most,) * rank
        batch = self._sizes.choice((1, 1, 1, 2))
        if rank < 4:
            width = self.width()
            return (batch,) * (rank - 2) + (max(most // width // batch, 1), width)
        channels = self.channels()
        side = max(int((most / batch / channels) ** (1 / (rank - 2))), 2)
        return (batch, channels, *[side] * (rank - 3), side + self._sizes.choice((0, 0, 0, 1, 3)))

    def value_range(self) -> Range:
        """Signs decide which branches a kernel takes, and magnitudes where its approximations end."""
        return self.pick(((0, 1), (0, 1), (0, 1), (-1, 1), (-1, 1), (-4, 4), (-1, 0), self.usually((-8, 8), (-60, 60))))

    def values(self, shape: Shape, dtype: np.dtype[Any], within: Range) -> Array:
        """Uniform in `within`. For integers both ends are included."""
        low, high = within
        count, start = math.prod(shape), self._offsets.randrange(_POOL_SIZE)
        pool = _pool()
        start = min(start, max(_POOL_SIZE - count, 0))
        uniform = pool[start : start + count]
        if dtype.kind == "b":
            values = uniform < 0.5
        elif dtype.kind in "iu":
            low = max(math.ceil(low), 0) if dtype.kind == "u" else math.ceil(low)
            high = max(math.floor(high), low)
            values = np.minimum(np.floor(uniform * (high - low + 1)) + low, high).astype(dtype)
        else:
            values = (uniform * np.float32(high - low) + np.float32(low)).astype(dtype, copy=False)
        return (values if count <= _POOL_SIZE else np.resize(values, count)).reshape(shape)
