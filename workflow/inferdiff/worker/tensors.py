"""Reads inputs and stores outputs."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from inferdiff.worker.adapter import Tensors


def read(path: str, batch: int | None) -> Any:
    """A batch repeats the stored rows. They are read in place, so that no second copy counts in the peak."""
    if batch is None:
        return np.load(path)
    with open(path, "rb") as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        start = file.tell()
        array = np.empty((batch, *shape[1:]), dtype)
        for row in range(0, batch, shape[0]):
            file.seek(start)
            file.readinto(array[row : row + shape[0]].data.cast("B"))
    return array


def reshaped(inputs: Tensors, largest: dict[str, list[int]], step: int) -> Tensors:
    """Dimensions that have the same range get the same size, as token ids and their mask must."""

    def size(axis: int, low: int, high: int) -> int:
        return low + hash((step * 2654435761 % 1000003, axis, low, high)) % (high - low + 1)

    varied = dict(inputs)
    for name, limit in largest.items():
        shape = [size(axis, low, high) for axis, (low, high) in enumerate(zip(inputs[name].shape, limit))]
        varied[name] = inputs[name].take(np.arange(np.prod(shape)) % inputs[name].size).reshape(shape)
    return varied


def store(outputs: Tensors, folder: str) -> dict[str, Any]:
    """Names the file by its content, so that equal runs are stored once and compare at no cost."""
    import hashlib

    content = hashlib.sha256()
    described = []
    for name, array in outputs.items():
        content.update(repr((name, array.shape, array.dtype.str)).encode() + array.tobytes())
        numeric = array.dtype.kind in "fiub"
        described.append(
            {
                "name": name,
                "shape": array.shape,
                "dtype": array.dtype.name,
                "all_zero": bool(numeric and not array.any()),
                "finite": bool(not numeric or np.isfinite(array).all()),
            }
        )
    path = os.path.join(folder, content.hexdigest()[:24] + ".npz")
    if not os.path.exists(path):
        partial = os.path.join(folder, "." + os.urandom(6).hex() + ".npz")
        np.savez(partial, *outputs.values())
        os.replace(partial, path)
    return {"file": path, "tensors": described}
