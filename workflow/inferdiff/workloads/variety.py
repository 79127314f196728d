"""Which other values a model is run on where it has no samples. One input cannot show an answer that is stale."""

import math

from inferdiff.records.model import Input, Model

PATCHES, STROKES = "generated patches", "generated strokes"
BOTH_SIGNS = "generated values of both signs"
WIDE = "generated values up to 255"  # only where all the others prove nothing
THRESHOLDS = "generated values around its thresholds"
SHIFTED = "shifted inputs"
MAY_BE_OUT_OF_RANGE = (BOTH_SIGNS, WIDE, THRESHOLDS)
_DRAWN = "generated values"
_MOST_SETTINGS = 16  # An input this small, beside a larger one, is likely a setting, such as a scale.
_LARGEST_BYTES = 128 << 20
_SMALL_MODEL_BYTES = 16 << 20


def is_large(input_: Input) -> bool:
    return math.prod(input_.shape) > _MOST_SETTINGS


def is_signal(input_: Input) -> bool:
    """Whether it may be a picture or a sound, in which neighbours are alike."""
    return is_large(input_) and not input_.columns and (input_.dtype[0] == "f" or input_.dtype in ("uint8", "int8"))


def has_any_range(input_: Input) -> bool:
    """Whether nothing says in what range its values lie."""
    return input_.made_up and input_.dtype[0] == "f" and input_.range == [0, 1]


def changing(model: Model) -> list[Input]:
    """The generated inputs that get other values."""
    drawn = [one for one in model.inputs if len(one.words) > 1 or (one.range and one.range[0] < one.range[1])]
    has_large = any(is_large(one) for one in model.inputs if one.file or one in drawn)
    return [one for one in drawn if is_large(one) or not has_large]


def other_values(model: Model) -> list[str]:
    """Their labels."""
    if sum(math.prod(input_.shape) * input_.itemsize for input_ in model.inputs) > _LARGEST_BYTES:
        return []
    inputs = changing(model)
    if any(map(is_signal, inputs)):
        labels = [PATCHES, STROKES]
    else:  # A small model may give no more than a label, and needs a few draws to give another.
        count = 0 if not inputs else 8 if model.size_bytes < _SMALL_MODEL_BYTES else 2
        labels = [f"{_DRAWN} {draw + 2}" for draw in range(count)]
    labels += [BOTH_SIGNS] * any(has_any_range(input_) and input_.takes_negatives for input_ in inputs)
    labels += [THRESHOLDS] * any(input_.wider_range for input_ in inputs)
    return labels + [SHIFTED] * any(input_.file and is_signal(input_) for input_ in model.inputs)
