"""Reads inputs and stores outputs."""

from __future__ import annotations

import os
from typing import Any, BinaryIO

import numpy as np

from inferdiff.stats import parts
from inferdiff.worker.adapter import Tensors

FOLDED = 2048
_saved: set[str] = set()


def write(file: BinaryIO, array: Any) -> None:
    """As `np.save` does, whose error on a full disk has no errno."""
    array = np.asarray(array, order="C")
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)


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
            file.readinto(array[row : row + shape[0]].reshape(-1).view(np.uint8).data)
    return array


def write_each(arrays: Tensors, folder: str) -> dict[str, str]:
    paths = {name: os.path.join(folder, f"input{index}.npy") for index, name in enumerate(arrays)}
    for name, path in paths.items():
        with open(path, "wb") as file:
            write(file, arrays[name])
    return paths


def describe(outputs: Tensors) -> list[dict[str, Any]]:
    def is_finite(array: Any) -> bool:  # NaN and infinity show in the extremes, which need no copy
        return array.dtype.kind != "f" or not array.size or bool(np.isfinite([array.min(), array.max()]).all())

    return [
        {
            "name": name,
            "shape": array.shape,
            "dtype": array.dtype.name,
            "all_zero": bool(array.dtype.kind in "fiub" and not array.any()),
            "finite": is_finite(array),
        }
        for name, array in outputs.items()
    ]


def save(arrays: list[Any], folder: str) -> str:
    """Names the file by its content, so that equal runs are stored once and compare at no cost.

    It replaces a file of that name once in each process, which mends one that was damaged.
    """
    import hashlib

    content = hashlib.sha256()
    for array in arrays:
        content.update(repr((array.shape, array.dtype.str)).encode())
        content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    path = f"{folder.replace(os.sep, '/')}/{content.hexdigest()[:24]}.npz"
    if path not in _saved or not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        partial = os.path.join(folder, "." + os.urandom(6).hex() + ".npz")
        np.savez(partial, *arrays)
        try:
            os.replace(partial, path)
        except PermissionError:  # Windows keeps a file that is being read.
            if not os.path.exists(path):
                raise
            os.unlink(partial)
        _saved.add(path)
    return path


def store(outputs: Tensors, folder: str) -> dict[str, Any]:
    return {"file": save(list(outputs.values()), folder), "tensors": describe(outputs)}


def fold(array: Any) -> Any:
    """A summary of at most about FOLDED values, in which a change of any value shows.

    Along the longest axes, neighbours are added up with fixed random signs. The short axes stay, and with them
    the parts of different scale. Ids must be equal, so a hash stands for them, with an even spread of them to show
    whether more than near ties have changed.
    """
    if array.size <= FOLDED:
        return array
    if parts.must_be_equal(array):
        import zlib

        some = array.flat[:: array.size // FOLDED + 1] if array.dtype.kind in "iub" else []
        whole = [zlib.crc32(np.ascontiguousarray(array).tobytes()), *array.shape]
        return np.concatenate([whole, np.asarray(some).astype(np.int64)])
    least_mask = parts.least_mask(array)
    if least_mask < np.inf:  # A mask would drown its neighbours, so the largest other value takes its place.
        sizes = np.abs(array)
        marks = np.sign(array) * (sizes[sizes < least_mask].max() or 1)
        array = np.where((sizes >= least_mask) & np.isfinite(array), marks, array)
    folded = array.astype(np.float32)
    while folded.size > FOLDED:
        axis = int(np.argmax(folded.shape))
        length = folded.shape[axis]
        group = -(-length // max(FOLDED * length // folded.size, 1))
        signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), length) / np.float32(group**0.5)
        weighted = np.moveaxis(folded, axis, -1) * signs
        folded = np.moveaxis(np.add.reduceat(weighted, np.arange(0, length, group), axis=-1), -1, axis)
    return folded.astype(np.float16 if array.dtype == np.float16 else np.float32)
