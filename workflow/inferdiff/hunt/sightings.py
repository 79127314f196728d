"""The kinds of fault that the search can sight. Each can check whether a model shows it, which shrinking needs.

They ask the gate's comparators, with a wider tolerance, since a look at a generated model is short.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from msgspec import structs
from onnx.helper import tensor_dtype_to_np_dtype

from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reference import evaluator
from inferdiff.hunt import symptoms
from inferdiff.hunt.generator.draws import Array
from inferdiff.hunt.generator.generate import TestCase
from inferdiff.hunt.runner import Runner, Seen
from inferdiff.probes import status
from inferdiff.probes.registry import is_worse
from inferdiff.records.hunt import Dismissal
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Arrays
from inferdiff.system.machine import MIB

# Smaller changes in time are mostly noise in so short a look, or the fixed cost of a call.
_LEAST_RATIO, _LEAST_SLOWDOWN_S = 1.25, 40e-6
_LONGEST_TIMED_S = 0.1  # to follow up a slower model would take many seconds, and a smaller one will come
_LEAST_LEAK, _LEAST_LOAD_LEAK = 16, 1024  # bytes for each repeat
REAL_DIFFERENCES: tuple[Dismissal, ...] = ("fixed", "wrong_before")


class DismissedError(Exception):
    """A difference that is no regression."""

    def __init__(self, reason: Dismissal) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass
class Pair:
    """Two consecutive versions."""

    names: tuple[str, str]
    baseline: Runner
    candidate: Runner
    tolerance: Tolerance
    outputs: symptoms.OutputCheck

    def examine(self, test_case: TestCase, fresh: bool = False, **checks: int) -> tuple[Seen, Seen]:
        return self.baseline.examine(test_case, fresh, **checks), self.candidate.examine(test_case, fresh, **checks)


@dataclass
class Sighting(ABC):
    aspect: ClassVar[str]
    exact: ClassVar[bool] = False  # whether one run decides it
    pair: Pair
    symptom: str = ""
    ratio: float | None = None

    @property
    def sizes_can_shrink(self) -> bool:
        return False

    @abstractmethod
    def shows(self, test_case: TestCase) -> bool: ...

    def verify(self, test_case: TestCase) -> None:
        """Takes a second look. Raises DismissedError."""
        if not self.shows(test_case):
            raise DismissedError("not_repeated")

    def verify_smallest(self, test_case: TestCase) -> None:  # noqa: B027 (most faults need no last look)
        """Takes a last look at the model that is to stand for the cause. Raises DismissedError."""

    def is_shared_by(self, sibling: TestCase) -> bool:
        """Whether the same model with a related operator has this fault too. False where that costs too much to ask."""
        return False

    def with_fewest_threads(self, test_case: TestCase) -> TestCase:
        """A fault that needs two threads is another fault than one that does not."""
        single = replace(test_case, threads=1)
        return single if test_case.threads > 1 and self._shows_at_a_glance(single) else test_case

    def _shows_at_a_glance(self, test_case: TestCase) -> bool:
        return self.shows(test_case)


@dataclass
class _Exact(Sighting):
    """A fault that one run decides, at any size."""

    exact: ClassVar[bool] = True
    evaluated: bool = False  # once the reference evaluator has run the model, it has to run each smaller one
    refusal: str | None = None  # why the evaluator did not run the first model

    @property
    def sizes_can_shrink(self) -> bool:
        """Only the evaluator can tell that a smaller tensor has left an index or a window out of bounds."""
        return self.evaluated or not self.refusal

    def _expected(self, test_case: TestCase) -> list[Arrays] | None:
        """Shrinking can make a model invalid, so an evaluator that finds a new reason to refuse it dismisses it."""
        try:
            return evaluator.expected(test_case.example)
        except evaluator.UndefinedError:
            raise DismissedError("undefined") from None
        except evaluator.NoAnswerError as error:
            if self.refusal is None:
                self.refusal = str(error)
            if self.evaluated or str(error) not in (self.refusal, ""):
                raise DismissedError("undefined") from None
            return None

    @abstractmethod
    def _observe(self, test_case: TestCase) -> tuple[Seen, Seen] | None:
        """What both versions did, if that is this fault's symptom."""

    @abstractmethod
    def _weigh(self, test_case: TestCase, before: Seen, after: Seen, truth: list[Arrays] | None) -> None:
        """Raises DismissedError unless the older version is right, as far as that can be told here."""

    def _shows_at_a_glance(self, test_case: TestCase) -> bool:
        return self._observe(test_case) is not None

    def verify(self, test_case: TestCase) -> None:
        seen = self._observe(test_case)
        if seen is None:
            raise DismissedError("not_repeated")
        truth = self._expected(test_case)
        self._weigh(test_case, *seen, truth)
        self.evaluated = truth is not None

    def verify_smallest(self, test_case: TestCase) -> None:
        """A version that reads memory which it never wrote can be right by luck, so it is tried on two fillings."""
        first, second = (self.pair.baseline.examine_on_filled_memory(test_case, byte) for byte in (0, 0x5A))
        if not first.status == second.status == "ok":
            raise DismissedError("not_repeated")
        others = [second.outputs]
        with suppress(evaluator.NoAnswerError, evaluator.UndefinedError):
            others.append(evaluator.expected(test_case.example))
        if any(self.pair.outputs.difference(test_case, other, first.outputs, loosely=True) for other in others):
            raise DismissedError("wrong_before")

    def is_shared_by(self, sibling: TestCase) -> bool:
        return self.shows(sibling)

    def shows(self, test_case: TestCase) -> bool:
        try:
            self.verify(test_case)
        except DismissedError:
            return False
        return True


@dataclass
class FailureSighting(_Exact):
    aspect: ClassVar[str] = "status"

    def _observe(self, test_case: TestCase) -> tuple[Seen, Seen] | None:
        after = self.pair.candidate.examine(test_case)
        if after.status == "ok" or symptoms.of_failure(after, test_case.operators) != self.symptom:
            return None
        before = self.pair.baseline.examine(test_case)
        return (before, after) if before.status == "ok" else None

    def _weigh(self, test_case: TestCase, before: Seen, after: Seen, truth: list[Arrays] | None) -> None:
        """To refuse a model is better than to compute it wrongly."""
        if truth and self.pair.outputs.difference(test_case, truth, before.outputs, loosely=True):
            raise DismissedError("wrong_before")


def _jittered(test_case: TestCase) -> TestCase:
    """Its float inputs, each moved by about one rounding error."""
    rng = np.random.default_rng(0)

    def jitter(array: Array) -> Array:
        if array.dtype.kind != "f":
            return array
        step = max(1e-6, float(np.finfo(array.dtype).eps))
        return np.asarray(array * (1 + step * rng.uniform(-1, 1, array.shape)), array.dtype)

    feeds = [{name: jitter(array) for name, array in feed.items()} for feed in test_case.example.feeds]
    return replace(test_case, example=Example(test_case.example.model, feeds))


def _is_as_declared(test_case: TestCase, seen: Seen) -> bool:
    """Whether the outputs have the types and ranks that the model states."""
    declared = {output.name: output.type.tensor_type for output in test_case.example.model.graph.output}
    return all(
        (array.dtype, array.ndim) == (tensor_dtype_to_np_dtype(declared[name].elem_type), len(declared[name].shape.dim))
        for arrays in seen.outputs
        for name, array in arrays.items()
    )


@dataclass
class OutputSighting(_Exact):
    aspect: ClassVar[str] = "outputs"

    def _observe(self, test_case: TestCase) -> tuple[Seen, Seen] | None:
        before, after = self.pair.examine(test_case)
        ran = before.status == after.status == "ok"
        same_symptom = ran and self.pair.outputs.difference(test_case, before.outputs, after.outputs) == self.symptom
        return (before, after) if same_symptom else None

    def _weigh(self, test_case: TestCase, before: Seen, after: Seen, truth: list[Arrays] | None) -> None:
        differ = self.pair.outputs.difference
        if self.symptom == "values":
            again = self.pair.baseline.outputs(_jittered(test_case))
            if again is None or differ(test_case, before.outputs, again):
                raise DismissedError("rounding")
        if truth is None:
            if not all(np.isfinite(array).all() for arrays in before.outputs for array in arrays.values()):
                raise DismissedError("undefined")
            only_in_form = not differ(test_case, before.outputs, after.outputs, loosely=True)
            if only_in_form and _is_as_declared(test_case, after):
                raise DismissedError("fixed")
            return
        right = tensors.which_are_right(
            lambda side, loosely: not differ(test_case, truth, (before, after)[side].outputs, loosely)
        )
        if right[1]:
            raise DismissedError("rounding" if right[0] else "fixed")
        if not right[0]:
            raise DismissedError("wrong_before")


def slower(before_s: float, after_s: float, tolerance: Tolerance) -> bool:
    wider = structs.replace(tolerance, latency=max(tolerance.latency, _LEAST_RATIO - 1))
    return after_s - before_s > _LEAST_SLOWDOWN_S and is_worse("latency", before_s, after_s, wider)


@dataclass
class TimeSighting(Sighting):
    aspect: ClassVar[str] = "latency"

    def shows(self, test_case: TestCase, fresh: bool = False) -> bool:
        """Each of a few turns has to agree, since a busy machine can slow either side for a while."""
        times: list[tuple[float, float]] = []
        count = 5
        for _ in range(2):
            before, after = self.pair.examine(test_case, fresh, times=count)
            if not (
                before.status == after.status == "ok" and slower(before.latency_s, after.latency_s, self.pair.tolerance)
            ):
                return False
            times.append((before.latency_s, after.latency_s))
            count = min(max(int(0.01 / after.latency_s), 2), 30)
        before_s, after_s = map(min, zip(*times, strict=True))
        # A smaller model has to keep most of the slowdown, or it is a different one.
        if not slower(before_s, after_s, self.pair.tolerance) or after_s / before_s < (self.ratio or 1) ** 0.7:
            return False
        self.ratio = after_s / before_s
        return True

    def verify(self, test_case: TestCase) -> None:
        if not (self.shows(test_case) and self.shows(test_case, fresh=True)):
            raise DismissedError("not_repeated")

    def is_shared_by(self, sibling: TestCase) -> bool:
        return replace(self).shows(sibling)  # a copy, since the ratio stays that of this model


def hungrier(before: Seen, after: Seen, tolerance: Tolerance, floor_mb: float) -> bool:
    wider = structs.replace(tolerance, memory=2 * tolerance.memory, memory_floor_mb=floor_mb)
    return is_worse("peak_memory", max(before.peak_bytes, 1), after.peak_bytes, wider)


@dataclass
class MemorySighting(Sighting):
    aspect: ClassVar[str] = "peak_memory"

    def shows(self, test_case: TestCase) -> bool:
        before, after = self.pair.examine(test_case, fresh=True, memory=1, times=1)
        tolerance = self.pair.tolerance
        if not (
            before.status == after.status == "ok" and hungrier(before, after, tolerance, tolerance.memory_floor_mb)
        ):
            return False
        self.ratio = after.peak_bytes / max(before.peak_bytes, MIB)
        return True


def leaking(before: Seen, after: Seen, tolerance: Tolerance) -> str | None:
    """What the newer release leaks on, where the older one does not."""
    if after.leak_bytes >= _LEAST_LEAK and is_worse("leak", before.leak_bytes, after.leak_bytes, tolerance):
        return "inferences"
    if after.load_leak_bytes >= _LEAST_LOAD_LEAK and is_worse(
        "leak", before.load_leak_bytes, after.load_leak_bytes, tolerance
    ):
        return "loads"
    return None


@dataclass
class LeakSighting(Sighting):
    aspect: ClassVar[str] = "leak"

    def shows(self, test_case: TestCase) -> bool:
        """A longer run only for what a short one leaves suspect, since most growth is a cache that is filling."""
        for repeats in (40, 400) if self.symptom == "inferences" else (12, 40):
            before, after = self.pair.examine(test_case, False, **{self.symptom: repeats})
            if not before.status == after.status == "ok" or leaking(before, after, self.pair.tolerance) != self.symptom:
                return False
        return True


def spot(pair: Pair, test_case: TestCase, before: Seen, after: Seen) -> Iterator[Sighting]:
    """The faults that a first look suggests, on a model that the older release ran."""
    if after.status != "ok":
        if status.is_worse(before.status, after.status):
            yield FailureSighting(pair, symptoms.of_failure(after, test_case.operators))
    elif symptom := pair.outputs.difference(test_case, before.outputs, after.outputs):
        yield OutputSighting(pair, symptom)  # and what it costs to compute something else is beside the point
    else:
        if symptom := leaking(before, after, pair.tolerance):
            yield LeakSighting(pair, symptom)
        if hungrier(before, after, pair.tolerance, pair.tolerance.memory_floor_mb):
            yield MemorySighting(pair)
        if slower(before.latency_s, after.latency_s, pair.tolerance) and before.latency_s < _LONGEST_TIMED_S:
            yield TimeSighting(pair)
