"""Asks ONNX's reference evaluator what a small model should give, without letting it use up the search."""

import warnings
from typing import Any

import numpy as np
from onnx.reference.ops import load_op

from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reference.evaluator import ROOM_BYTES, evaluator_of
from inferdiff.stats.tensors import Arrays
from inferdiff.system import OS

_LIMIT_S = 0.3


class UndefinedError(Exception):
    """Somewhere in the model a value overflows or is divided by zero, so there is no one right answer."""


class NoAnswerError(Exception):
    """The evaluator cannot run the model. The message is the type of its error, or empty if it ran out of room."""


def _is_finite(values: Any) -> bool:
    return not isinstance(values, np.ndarray) or values.dtype.kind != "f" or bool(np.isfinite(values).all())


def expected(example: Example) -> list[Arrays]:
    """The outputs for each feed. Raises NoAnswerError or UndefinedError."""
    try:
        with OS.within(ROOM_BYTES, _LIMIT_S), warnings.catch_warnings(action="ignore"):
            evaluator = evaluator_of(example.model)
            traces: list[Any] = [evaluator.run(None, feed, intermediate=True) for feed in example.feeds]
    except (TimeoutError, MemoryError):
        raise NoAnswerError from None
    except Exception as error:  # It raises errors of every type for what it does not support.
        raise NoAnswerError(type(error).__name__) from None
    for feed, trace in zip(example.feeds, traces, strict=True):
        if all(map(_is_finite, feed.values())) and not all(map(_is_finite, trace.values())):
            raise UndefinedError
    return [{name: np.asarray(trace[name]) for name in example.outputs} for trace in traces]


def load_operators() -> None:
    """Registers the evaluator's operators, which takes longer than its time limit and must not be interrupted."""
    load_op("", "Identity", 13)
