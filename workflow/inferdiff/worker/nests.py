"""Turns what a function returns into arrays, each named by its path, such as `hits[0].score`."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import numbers
import os
from collections import abc
from typing import Any, Callable, Iterator

import numpy as np

from inferdiff.worker.adapter import ProgramError, Tensors

ROOT = "result"
_DEEPEST = 32
_AS_TEXT = (str, type(None), enum.Enum, os.PathLike, datetime.date, datetime.time, datetime.timedelta)


def _fields(value: Any) -> Any:
    """Those of a record, or None."""
    if isinstance(value, abc.Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("_asdict", "model_dump"):  # named tuples and Pydantic's models
        if hasattr(type(value), method):
            return getattr(value, method)()
    return None


def _leaf(value: Any) -> Any:
    """An array, or None for a container."""
    if isinstance(value, _AS_TEXT):
        return np.array(str(value))
    if isinstance(value, (bytes, bytearray)):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, decimal.Decimal):
        return np.array(float(value))
    if hasattr(type(value), "detach"):  # PyTorch's
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    elif hasattr(type(value), "__cuda_array_interface__"):  # CuPy's
        value = value.get()
    if not (isinstance(value, numbers.Number) or hasattr(type(value), "__array__")):
        return None
    array = np.asarray(value)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    if array.dtype == object and array.ndim:
        return None
    return array if array.dtype.kind in "fiub" else array.astype(str)


def _as_one_array(items: list[Any]) -> Any:
    """Numbers alone, strings alone, or equally long lists of those. Each is then judged at the scale of all."""
    kinds = set(map(type, items))
    if kinds and kinds <= {list, tuple}:
        rows = [_as_one_array(row) for row in items]
        alike = {None if row is None else (row.shape, row.dtype.kind == "U") for row in rows}
        return np.stack(rows) if len(alike) == 1 and None not in alike else None
    if kinds <= {str} or all(issubclass(kind, (int, float, np.integer, np.floating, np.bool_)) for kind in kinds):
        array = np.array(items)
        return None if array.dtype == object else array
    return None


def _ids_apart(name: str, items: list[Any], array: Any) -> Iterator[tuple[str, Any]]:
    """An id beside its score has no tolerance. A 0 or a 1 may be a float that was clipped, as by `max(0, score)`."""
    if array.dtype.kind == "f" and array.size:
        values = np.array(items, object)
        is_id = np.reshape(
            [isinstance(one, (int, np.integer)) and abs(int(one)) > 1 for one in values.flat], array.shape
        )
        if is_id.any():
            yield f"{name} (integers)", np.where(is_id, values, 0).astype(np.int64)
            array = np.where(is_id, 0, array)
    yield name, array


def _named(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    name, array = path or ROOT, _leaf(value)
    if depth > _DEEPEST:
        raise ProgramError(f"its result cannot be compared: `{name[:60]}` holds itself. Return a plain nest of values.")
    if array is not None:
        yield name, array
    elif _fields(value) is not None:
        fields = {str(key): item for key, item in _fields(value).items()}
        yield f"{name} (keys)", np.array(", ".join(sorted(fields)))
        for key in sorted(fields):
            part = f"{path}.{key}".lstrip(".") if key.isidentifier() else f"{name}[{key!r}]"
            yield from _named(fields[key], part, depth + 1)
    elif isinstance(value, (abc.Sequence, abc.Set)) or hasattr(type(value), "__array__"):
        items = sorted(value, key=repr) if isinstance(value, abc.Set) else value
        items = np.asarray(items).tolist() if hasattr(type(value), "__array__") else list(items)
        array = _as_one_array(items)
        yield from [(f"{name} (length)", np.array(len(items)))] if array is None else _ids_apart(name, items, array)
        for index, item in enumerate(items if array is None else ()):
            yield from _named(item, f"{name}[{index}]", depth + 1)
    else:
        raise ProgramError(
            f"its result cannot be compared: `{name}` is of the type {type(value).__name__}. Return arrays, numbers, "
            "strings, or lists, dicts and dataclasses of those."
        )


def _masked(array: Any, mask: Callable[[str], str]) -> Any:
    if array.dtype.kind != "U" or not array.size:
        return array
    return np.array([mask(text) for text in array.ravel().tolist()]).reshape(array.shape)


def arrays(result: Any, mask: Callable[[str], str] = str) -> Tensors:
    """`mask` is applied to every text."""
    return {mask(name): _masked(array, mask) for name, array in _named(result, "", 0)}
