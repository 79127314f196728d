"""Writes a model's input tensors once, so that every version reads the same bytes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inferdiff.files import replacing, write_record
from inferdiff.models import builtin
from inferdiff.records.model import Input, Model, Prepared, input_paths


def generate(one: Input, seed: int) -> NDArray[Any]:
    assert one.range is not None
    low, high = one.range
    random = np.random.default_rng(seed)
    if low == high:
        return np.full(one.shape, low).astype(one.dtype)
    if one.dtype[0] != "f":
        values = random.integers(math.ceil(low), max(math.ceil(high), math.ceil(low) + 1), one.shape)
        return np.asarray(values).astype(one.dtype)
    floats = np.asarray(random.random(one.shape, np.float32))
    floats *= high - low
    floats += low
    return floats.astype(one.dtype, copy=False)


def prepare(model: Model, receipt: str) -> None:
    path, _ = builtin.files(model)
    for seed, (one, stored) in enumerate(zip(model.inputs, input_paths(receipt, model).values(), strict=True)):
        if one.file:
            from inferdiff.models import input_files

            array = input_files.read(one)
        else:
            array = generate(one, seed)
        with replacing(Path(stored)) as temporary, temporary.open("wb") as file:
            # Not `np.save`, whose error on a full disk has no errno.
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
            file.write(array.reshape(-1).view(np.uint8).data)
    nodes = []
    if model.format == "onnx":
        from inferdiff.models import onnx_file

        nodes = onnx_file.nodes(path)
    write_record(Path(receipt), Prepared(model=model, nodes=nodes))
