"""A pair of cases that differ in one thing: the version, an option or the model's file."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from inferdiff.records.names import Aspect

T = TypeVar("T")
RISK = 0.001  # that the interval of a timed comparison ever misses


class Comparison(Struct):
    baseline: str  # the labels of two subjects of one timing task
    candidate: str
    gated: list[Aspect] = []  # the aspects on which it decides the exit code
    required: list[Aspect] = []  # those of them that are a doubt if they stay undecided


def pairs(versions: Sequence[T]) -> list[tuple[T, T]]:
    """Each version after the first, against the one before it and against the baseline."""
    return [(versions[a], versions[b]) for b in range(1, len(versions)) for a in sorted({0, b - 1}, reverse=True)]
