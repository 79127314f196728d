"""A model's inputs as arrays: the first inference, each sample, and the other shapes and values."""

import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from inferdiff.records.model import Input, Model, input_paths, is_symbol
from inferdiff.workloads import patterns, shapes, variety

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
    if input_.columns and shape[-1] == len(input_.columns):
        lows, highs = np.transpose(input_.columns)
        return np.asarray(lows + floats * (highs - lows), input_.dtype)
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
        if is_symbol(symbol)
    }
    for seed, input_ in enumerate(model.inputs):
        if not input_.file and input_.declared:
            shape = [symbols.get(str(symbol), size) for symbol, size in zip(input_.declared, input_.shape, strict=True)]
            if shape != input_.shape:
                feed[input_.name] = generate(input_, seed, shape)
    return feed


def _varied(input_: Input, seed: int, label: str) -> NDArray[Any]:
    """The same for a variant, whose inputs have their model's seeds."""
    seed = zlib.crc32(f"{seed if input_.seed is None else input_.seed} {label}".encode())
    if label in (variety.PATCHES, variety.STROKES) and variety.is_signal(input_) and input_.range:
        pattern, (low, high) = patterns.patches if label == variety.PATCHES else patterns.strokes, input_.range
        values = low + pattern(np.random.default_rng(seed), input_.shape) * (high - low)
        return np.asarray(values if input_.dtype[0] == "f" else np.floor(values), input_.dtype)
    ranges = {variety.THRESHOLDS: input_.wider_range or input_.range}
    if variety.has_any_range(input_):
        ranges |= {variety.BOTH_SIGNS: [-1.0 * input_.takes_negatives, 1.0], variety.WIDE: [0.0, 255.0]}
    return generate(structs.replace(input_, seed=seed, range=ranges.get(label, input_.range)), seed)


def with_other_values(model: Model, label: str) -> Feed:
    """The inputs that a label of `variety` changes. Any other label changes none."""
    if label == variety.SHIFTED:
        own = {one.name: first_value(one, 0) for one in model.inputs if one.file and variety.is_signal(one)}
        return {name: np.roll(one, max(one.shape) // 3, int(np.argmax(one.shape))) for name, one in own.items()}
    changing = variety.changing(model) if label in (*model.other_values, variety.WIDE) else []
    return {one.name: _varied(one, seed, label) for seed, one in enumerate(model.inputs) if one in changing}


def changed(model: Model, first: Feed, label: str) -> Feed:
    """The inputs that differ from the first inference's, for any label but a sample's."""
    resized = {name: np.resize(first[name], shape) for name, shape in shapes.of_label(model, label).items()}
    return resized or with_other_values(model, label)


def feeds(model: Model, record: str) -> Iterator[tuple[str, Feed]]:
    """Each label, with all the inputs of that sample's first step. `record` is the path of the model's record."""
    first = {name: np.load(path) for name, path in input_paths(record, model).items()}
    for index, label in enumerate(shapes.labels(model)):
        yield label, first | (sample(model, index) if model.samples else changed(model, first, label))
