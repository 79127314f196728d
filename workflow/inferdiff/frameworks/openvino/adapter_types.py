"""Inputs of the float types that NumPy lacks. We round them ourselves, so that every release gets the same bits."""

from __future__ import annotations

from typing import Any

import numpy as np

NARROW = ("bf16", "f8e4m3", "f8e5m2")


def bits(array: Any, name: str) -> Any:
    """Each type is the top bits of a wider one. For f8e4m3, that float16 is first scaled to its exponent's bias."""
    values = np.asarray(array, np.float32).reshape(-1)
    if name == "bf16":
        return ((values.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)
    largest, scale, dropped = (448, 256, 7) if name == "f8e4m3" else (57344, 1, 8)
    halves = (np.minimum(np.abs(values), largest) / scale).astype(np.float16).view(np.uint16)
    return ((halves + (1 << dropped - 1)) >> dropped).astype(np.uint8) | (values < 0).astype(np.uint8) << 7
