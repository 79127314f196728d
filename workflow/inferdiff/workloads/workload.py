"""A model's inputs as arrays: the first inference, each sample, and the other shapes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inferdiff.records.model import Input, Model, input_paths
from inferdiff.workloads import shapes

Feed = dict[str, NDArray[Any]]


def generate(input_: Input, seed: int, shape: list[int] | None = None) -> NDArray[Any]:
    shape = input_.shape if shape is None else shape
    random = np.random.default_rng(seed if input_.seed is None else input_.seed)
    if input_.words:
        return np.asarray(random.choice(input_.words, shape))
    if input_.counting:
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(input_.dtype, order="C")
    assert input_.range is not None
    low, high = input_.range
    if low == high:
        return np.full(shape, low).astype(input_.dtype)
    if input_.dtype[0] != "f":
        values = random.integers(math.ceil(low), max(math.ceil(high), math.ceil(low) + 1), shape)
        return np.asarray(values).astype(input_.dtype)
    floats = np.asarray(random.random(shape, np.float32))
    floats *= high - low
    floats += low
    return floats.astype(input_.dtype, copy=False)


def first_value(input_: Input, seed: int) -> NDArray[Any]:
    if not input_.file:
        return generate(input_, seed)
    from inferdiff.workloads import input_files

    return input_files.read(input_)


def sample(model: Model, index: int) -> Feed:
    """What a sample changes: its own inputs, and the generated ones that share an open dimension with them."""
    from inferdiff.workloads import input_files

    path = model.samples[index]
    feed = {input_.name: input_files.read(input_, path, "samples") for input_ in model.inputs if input_.sampled}
    symbols = {
        symbol: size
        for input_ in model.inputs
        if input_.sampled
        for symbol, size in zip(input_.declared or [], feed[input_.name].shape, strict=False)
        if symbol and isinstance(symbol, str)
    }
    for seed, input_ in enumerate(model.inputs):
        if not input_.file and input_.declared:
            shape = [symbols.get(str(symbol), size) for symbol, size in zip(input_.declared, input_.shape, strict=True)]
            if shape != input_.shape:
                feed[input_.name] = generate(input_, seed, shape)
    return feed


def feeds(model: Model, record: str) -> Iterator[tuple[str, Feed]]:
    """Each label, with all the inputs of that sample's first step. `record` is the path of the model's record."""
    first = {name: np.load(path) for name, path in input_paths(record, model).items()}
    for index, label in enumerate(shapes.labels(model)):
        if model.samples:
            yield label, first | sample(model, index)
        else:
            changed = model.other_shapes[index - 1] if index else {}
            yield label, first | {name: np.resize(first[name], shape) for name, shape in changed.items()}
