"""Asks ONNX's reference evaluator what a small model should give, without letting it use up the search."""

import signal
import warnings
from typing import Any

import numpy as np
from onnx.reference.ops import load_op

from inferdiff.explain.example import Example
from inferdiff.explain.reference import ROOM_BYTES, evaluator_of
from inferdiff.host import processes
from inferdiff.stats.tensors import Arrays

_LIMIT_S = 0.3


class UndefinedError(Exception):
    """Somewhere in the model a value overflows or is divided by zero, so there is no one right answer."""


class NoAnswerError(Exception):
    """The evaluator cannot run the model. The message is the type of its error, or empty if it ran out of room."""


class _TooSlow(BaseException):
    """Not an Exception, since the evaluator catches those."""


def _interrupt(*_: object) -> None:
    raise _TooSlow


def _is_finite(values: Any) -> bool:
    return not isinstance(values, np.ndarray) or values.dtype.kind != "f" or bool(np.isfinite(values).all())


def expected(example: Example) -> list[Arrays]:
    """The outputs for each feed. Raises NoAnswerError or UndefinedError."""
    handler = signal.signal(signal.SIGPROF, _interrupt)
    try:
        with processes.growing_by_at_most(ROOM_BYTES), warnings.catch_warnings(action="ignore"):
            try:
                signal.setitimer(signal.ITIMER_PROF, _LIMIT_S)
                evaluator = evaluator_of(example.model)
                traces: list[Any] = [evaluator.run(None, feed, intermediate=True) for feed in example.feeds]
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    except (_TooSlow, MemoryError):
        raise NoAnswerError from None
    except Exception as error:  # It raises errors of every type for what it does not support.
        raise NoAnswerError(type(error).__name__) from None
    finally:
        signal.signal(signal.SIGPROF, handler)
    for feed, trace in zip(example.feeds, traces, strict=True):
        if all(map(_is_finite, feed.values())) and not all(map(_is_finite, trace.values())):
            raise UndefinedError
    return [{name: np.asarray(trace[name]) for name in example.outputs} for trace in traces]


def load_operators() -> None:
    """Registers the evaluator's operators, which takes longer than its time limit and must not be interrupted."""
    load_op("", "Identity", 13)
