"""The shapes that generated inputs take besides their own, and the label of each inference."""

import math
import random
from itertools import count, islice

from inferdiff.records.model import Input, Model, Shapes, within_bounds
from inferdiff.workloads import variety

ADVICE = "If the model takes only some sizes, give the input a `step`."
LATE = ("a late call", "the last of many calls")  # The first inference again, by two probes.
_BETWEEN = 5
_STRIDE = 32  # networks that halve an image five times run only on multiples of this
_MOST_CHANNELS = 4  # an open dimension this small is rarely meant to change
_LARGEST_FOR_A_BATCH = 8 << 20
_LARGEST_FOR_A_SECOND_SHAPE = 256 << 20


def _distinct(candidates: list[Shapes], inputs: list[Input]) -> list[Shapes]:
    own = {input_.name: input_.shape for input_ in inputs}
    changed = ({name: shape for name, shape in shapes.items() if shape != own[name]} for shapes in candidates)
    return list({repr(shapes): shapes for shapes in changed if shapes}.values())


def _between(inputs: list[Input], seed: int | None, strides: int | None = None) -> Shapes:
    """Sizes that are so many strides above `shape`, or random ones. Without either, they are the largest."""

    def size(axis: int, low: int, high: int, step: int) -> int:
        most = (high - low) // step if high - low >= step else high - low  # a batch of 1 to 8 ignores a step of 32
        step = step if high - low >= step else 1
        if seed is None:
            return high if strides is None else low + step * min(strides, most)
        # Dimensions with the same place and range get the same size, as token ids and their mask must.
        return low + step * random.Random(f"{seed} {axis} {low} {high}").randint(0, most)

    return {
        input_.name: [
            size(axis, low, high, input_.step)
            for axis, (low, high) in enumerate(zip(input_.shape, input_.max_shape, strict=True))
        ]
        for input_ in inputs
        if input_.max_shape
    }


def up_to_the_largest(inputs: list[Input], between: int = _BETWEEN) -> list[Shapes]:
    """The largest, the next after `shape`, and some at random. So sizes rise, fall, and change their parity."""
    drawn = islice((_between(inputs, seed) for seed in count()), between)
    return _distinct([_between(inputs, None), _between(inputs, None, strides=1), *drawn], inputs)


def second_shapes(inputs: list[Input]) -> list[Shapes]:
    """For open dimensions with no `max_shape`: a larger batch, the next multiple of 32, and one more than now."""
    size_bytes = sum(math.prod(input_.shape) * input_.itemsize for input_ in inputs)

    def changed(batch: int, sides: int) -> Shapes:
        def size(input_: Input, axis: int, own: int) -> int:
            if not isinstance(declared := (input_.declared or input_.shape)[axis], str):
                return own
            more = sides if own > _MOST_CHANNELS and own % (sides or 1) == 0 else 0
            more = batch if axis == 0 and own <= _MOST_CHANNELS else more
            is_at_bound = within_bounds(declared, own + more) < own + more
            return within_bounds(declared, max(own - more, 1)) if is_at_bound else own + more

        return {
            input_.name: [size(input_, axis, own) for axis, own in enumerate(input_.shape)]
            for input_ in inputs
            if 0 not in input_.shape
        }

    candidates = [changed(1, 0)] if size_bytes <= _LARGEST_FOR_A_BATCH else []
    if size_bytes <= _LARGEST_FOR_A_SECOND_SHAPE:
        candidates += [changed(0, _STRIDE), changed(0, 1)]
    return _distinct(candidates, inputs)


def label(shapes: Shapes) -> str:
    listed = [str(shape) for shape in shapes.values()]
    if len(set(listed)) == 1:
        return f"shape {listed[0]}"
    return "shapes " + ", ".join(f"{name} {shape}" for name, shape in shapes.items())


def labels(model: Model) -> list[str]:
    """The name of each sample or shape, in the order in which the outputs probe runs them."""
    return model.samples or ["", *map(label, model.other_shapes), *model.other_values]


def ours(model: Model) -> list[str]:
    """The labels of the inputs that we chose besides the first, and that a model need not take."""
    return [] if model.samples else [*labels(model)[1:], variety.WIDE]


def phrase(label: str) -> str:
    """Where an inference took place, for any label but a sample's."""
    if label.startswith(("shape", "batch")):
        return f"at {'the ' * label.startswith('shape')}{label}"
    return label and f"{'in' if label in LATE else 'on'} {label}"


def batch_label(size: int) -> str:
    return f"batch {size}"


def of_label(model: Model, wanted: str) -> Shapes:
    """The shapes that a label stands for, where they are not the first inference's."""
    size = wanted.removeprefix("batch ")
    if size == wanted or not size.isdecimal() or wanted in model.samples:
        return next((shapes for shapes in model.other_shapes if label(shapes) == wanted), {})
    return {input_.name: [int(size), *input_.shape[1:]] for input_ in model.inputs if input_.batched}
