"""A pair of cases that differ in one thing: the version, an option or the model's file."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from inferdiff.records.tolerance import Tolerance

T = TypeVar("T")
RISK = 0.001  # that the interval of a timed comparison ever misses


class Comparison(Struct):
    baseline: str  # the labels of two subjects of one timing task
    candidate: str
    gated: list[str] = []  # the aspects on which it decides the exit code
    required: list[str] = []  # those of them that the gate needs an answer on
    later_baselines: list[str] = []  # where the baseline does not run, the first of these that does takes its place
    tolerance: Tolerance | None = None  # in place of the task's


def pairs(versions: Sequence[T], baselines: Sequence[int] = (0,)) -> list[tuple[T, T]]:
    """Each later version against the one before it, and against the baselines at these places."""
    later = range(baselines[0] + 1, len(versions))
    return [(versions[a], versions[b]) for b in later for a in sorted({*baselines, b - 1}, reverse=True) if a < b]
