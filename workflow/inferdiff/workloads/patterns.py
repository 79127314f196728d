"""Values in [0, 1) with some structure. A network that is trained on pictures or sound finds nothing in noise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_CHANNELS = 4
_PATCHES = 6  # along each side
_NOISE = 0.05  # so that no two values tie


def _sides(shape: list[int]) -> list[int]:
    """The height and the width, wherever the channels are, or else the one long axis."""
    return [axis for axis, size in enumerate(shape) if size > _MOST_CHANNELS][-2:]


def _cells(random: np.random.Generator, shape: list[int], cell: list[int]) -> NDArray[Any]:
    """One random value for each cell of this size."""
    counts = [-(-size // step) for size, step in zip(shape, cell, strict=True)]
    places = np.ix_(*(np.arange(size) // step for size, step in zip(shape, cell, strict=True)))
    return np.asarray(random.random(counts, np.float32)[places])


def _with_noise(random: np.random.Generator, levels: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(levels * np.float32(1 - _NOISE) + random.random(levels.shape, np.float32) * np.float32(_NOISE))


def patches(random: np.random.Generator, shape: list[int]) -> NDArray[Any]:
    """Plain areas, most of them dark."""
    cell = [max(size // _PATCHES, 1) if axis in _sides(shape) else 1 for axis, size in enumerate(shape)]
    return _with_noise(random, _cells(random, shape, cell) ** 2)


def strokes(random: np.random.Generator, shape: list[int]) -> NDArray[Any]:
    """Lines of dark marks on a light ground, like print."""

    def marks(height: int, width: int, share: float) -> NDArray[np.bool_]:
        steps = dict(zip(reversed(_sides(shape)), (width, height), strict=False))
        return _cells(random, shape, [steps.get(axis, size) for axis, size in enumerate(shape)]) < share

    dark = (marks(8, 2, 0.3) | marks(2, 8, 0.15)) & marks(16, 48, 0.85)
    for axis in _sides(shape)[:-1]:
        np.moveaxis(dark, axis, 0)[np.arange(shape[axis]) // 16 % 3 != 1 - (shape[axis] < 32)] = False
    return _with_noise(random, np.where(dark, np.float32(0.05), np.float32(0.95)))
