"""Decides whether a smaller model shows the same fault as a larger one, and not just any fault."""

import re
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inferdiff.diagnose.reduce import subgraphs
from inferdiff.diagnose.reduce.example import Example
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs.measure import with_other_threads
from inferdiff.probes.process import ProbeError
from inferdiff.records.explanation import Subgraph
from inferdiff.records.measurement import Measurement
from inferdiff.records.outputs import OutputDifference
from inferdiff.stats import sequential, tensors
from inferdiff.system.machine import MIB

_SHARED_WORDS = 0.85
_REPEATS = 4  # A race between threads does not show in every inference.
_LONGEST_TRY_S = 20
_LEAK_BUDGETS_S = (1.5, 6, 24)  # A slow model needs a longer one.
_PLAIN_ERROR = 0.02  # An error of this share of the values cannot be mistaken for rounding.
# A shrunk model keeps at least this much of a gap, so that a plain script still shows it.
_PLAIN_GAPS = {"load_time": 5e-3, "first_inference": 5e-3, "peak_memory": 32 * MIB, "gpu_memory": 64 * MIB}
_PLAIN_GAP_S = 1e-4
_PLAIN_LEAKS = {"bytes_per_inference": 256, "bytes_per_load": 64 << 10}


def words_of(message: str) -> set[str]:
    """What identifies an error: its words, without the names and numbers that change as a model shrinks."""
    return set(re.findall(r"(?<![\w/!])[A-Za-z]{3,}(?![\w/])", re.sub(r"^With threads: \d+, ", "", message)))


def says_the_same(message: str, other: str) -> bool:
    """Whether `other` holds nearly all the words of `message`."""
    wanted = words_of(message)
    return len(wanted & words_of(other)) >= _SHARED_WORDS * len(wanted)


@contextmanager
def _saved(example: Example | Subgraph) -> Iterator[Subgraph]:
    if isinstance(example, Subgraph):
        yield example
    else:
        with tempfile.TemporaryDirectory(prefix="inferdiff-") as folder:
            yield example.save(Path(folder))


class Fault(ABC):
    """The first model that shows it defines it. `repeats` and `loads` say how long that model has to run."""

    def __init__(self, baseline: Launch, candidate: Launch, repeats: int = 1, loads: int = 1) -> None:
        self.baseline, self.candidate, self.repeats, self.loads = baseline, candidate, repeats, loads
        self.cures: list[Launch] = []  # Settings of the candidate that have to remove it, as they did at first.

    @abstractmethod
    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None: ...

    def shows(self, example: Example | Subgraph, candidate: Launch | None = None) -> bool | None:
        """None where a version cannot run the example for another reason."""
        with _saved(example) as subgraph:
            try:
                shown = self._shows(subgraph, candidate or self.candidate)
                if shown and not candidate:
                    return all(self._shows(subgraph, cure) is False for cure in self.cures)
                return shown
            except ProbeError:
                return None

    def run(self, example: Example) -> list[tensors.Arrays] | None:
        """The baseline's outputs for each feed."""
        with _saved(example) as subgraph:
            try:
                return subgraphs.outputs(self.baseline, subgraph)
            except ProbeError:
                return None


class Failure(Fault):
    error: ProbeError | None = None

    def _is_same(self, error: ProbeError) -> bool:
        if self.error is None or error.status != self.error.status:
            return self.error is None and error.status != "unavailable"
        first, second = self.error.message, error.message
        return error.status != "failed" or (says_the_same(first, second) and says_the_same(second, first))

    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None:
        try:
            subgraphs.exercise(candidate, subgraph, self.repeats, self.loads)
        except ProbeError as error:
            if not self._is_same(error):
                return None
            subgraphs.exercise(self.baseline, subgraph)
            self.error = self.error or error
            return True
        return False


class WrongOutputs(Fault):
    loosely = True  # It passes over types and dimensions of size 1, unless they are all that differs.
    keeps_its_kind = True  # Otherwise any difference counts, as it does on the way to the first node that differs.
    first: OutputDifference | None = None

    @property
    def allowed(self) -> tensors.Allowance:
        sides = (Measurement(origin=side.origin, in_effect=side.in_effect) for side in (self.baseline, self.candidate))
        return tensors.allowance(self.baseline.context.tolerance, *sides)

    def _is_same(self, found: OutputDifference) -> bool:
        if not found.differs or self.first is None or not self.keeps_its_kind:
            return bool(found.differs)
        least = min((self.first.max_relative_error or 0) / 4, _PLAIN_ERROR) if found.differs == "values" else 0
        return found.differs == self.first.differs and (found.max_relative_error or least) >= least

    def _compare(
        self, expected: list[tensors.Arrays], found: list[tensors.Arrays], allowed: tensors.Allowance
    ) -> list[OutputDifference]:
        runs = zip(expected, found, strict=True)
        return [difference for run in runs for difference in tensors.compare(*run, allowed, loosely=self.loosely)]

    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None:
        expected, found = (subgraphs.outputs(launch, subgraph, self.repeats) for launch in (self.baseline, candidate))
        allowed = self.allowed
        if not any(map(self._is_same, self._compare(expected, found, allowed))):
            return False
        # A subgraph that draws random numbers differs from itself, too.
        for own in self._compare(expected, subgraphs.outputs(self.baseline, subgraph, self.repeats), allowed):
            allowed.noise[own.name] = max(allowed.noise.get(own.name, 0), own.max_absolute_error or 0)
        same = list(filter(self._is_same, self._compare(expected, found, allowed)))
        self.first = self.first or max(same, key=tensors.badness, default=None)
        return bool(same)


class Slowdown(Fault):
    """A subgraph must keep most of the largest ratio so far, or harmless nodes could pass for the slow ones."""

    def __init__(self, baseline: Launch, candidate: Launch, aspect: sequential.TimeAspect, pause_s: float) -> None:
        super().__init__(baseline, candidate)
        self.aspect, self.pause_s = aspect, pause_s
        self.least_ratio = 1 + baseline.context.tolerance.latency
        self.least_gap_s: float | None = None

    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None:
        rounds = []
        for _ in range(2):
            times = subgraphs.times_s((self.baseline, candidate), subgraph, self.aspect, self.pause_s)
            if times is None:
                return None
            rounds.append((times[1] / times[0], times[1] - times[0]))
            if rounds[-1][0] < self.least_ratio or rounds[-1][1] < (self.least_gap_s or 0):
                return False
        ratio, gap_s = min(rounds)
        self.least_ratio = max(self.least_ratio, ratio**0.7)
        self.least_gap_s = self.least_gap_s or min(gap_s / 2, _PLAIN_GAPS.get(self.aspect, _PLAIN_GAP_S))
        return True


class MoreMemory(Fault):
    def __init__(self, baseline: Launch, candidate: Launch, aspect: str, with_import: bool) -> None:
        super().__init__(baseline, candidate)
        self.aspect, self.with_import = aspect, with_import
        self.least_gap: float | None = None

    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None:
        before, after = (
            subgraphs.peak_bytes(launch, subgraph, self.aspect == "gpu_memory", self.with_import)
            for launch in (self.baseline, candidate)
        )
        if after - before < (self.least_gap or max(self.baseline.context.tolerance.memory_floor_mb / 2, 1) * MIB):
            return False
        self.least_gap = self.least_gap or min(0.7 * (after - before), _PLAIN_GAPS[self.aspect])
        return True


class NewLeak(Fault):
    def __init__(self, baseline: Launch, candidate: Launch, budget_s: float) -> None:
        super().__init__(baseline, candidate)
        self.budget_s = budget_s
        self.least: dict[str, float] | None = None

    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None:
        rates = subgraphs.leaked(candidate, subgraph, self.budget_s)
        if self.least:
            rates = {name: rate for name, rate in rates.items() if rate >= self.least.get(name, float("inf"))}
        before = subgraphs.leaked(self.baseline, subgraph, self.budget_s) if rates else {}
        new = [name for name, rate in rates.items() if rate > 2 * before.get(name, 0)]
        if new and not self.least:
            self.least = {new[0]: min(rates[new[0]] / 2, _PLAIN_LEAKS.get(new[0], 1))}
        return bool(new)


def _late_failures(baseline: Launch, candidate: Launch) -> Iterator[Fault]:
    """Ever longer runs, until the next would take too long."""
    for series in ([(count, 1) for count in (30, 300, 3000, 30000)], [(1, count) for count in (3, 30, 300)]):
        for repeats, loads in series:
            started = time.monotonic()
            yield Failure(baseline, candidate, repeats, loads)
            if 10 * (time.monotonic() - started) > _LONGEST_TRY_S:
                break


def _suspected(aspect: str, baseline: Launch, candidate: Launch, thorough: bool, pause_s: float) -> Iterator[Fault]:
    """The ways in which a regression can show, the simplest first."""
    if aspect in ("status", "outputs"):
        pairs = [(baseline, candidate), (with_other_threads(baseline), with_other_threads(candidate))]
        if aspect == "status":
            yield from (Failure(*pair, repeats) for pair in pairs for repeats in (1, _REPEATS))
            yield from _late_failures(baseline, candidate) if thorough else ()
            return
        for loosely in (True, False):
            for pair in pairs:
                for repeats in (1, _REPEATS) if pair[1].subject.threads == 1 else (_REPEATS,):
                    fault = WrongOutputs(*pair, repeats)
                    fault.loosely = loosely
                    yield fault
    elif aspect in ("peak_memory", "gpu_memory"):
        yield from (MoreMemory(baseline, candidate, aspect, with_import) for with_import in (False, True))
    elif aspect == "leak":
        yield from (NewLeak(baseline, candidate, budget_s) for budget_s in _LEAK_BUDGETS_S[: None if thorough else 1])
    elif aspect in sequential.TIME_ASPECTS:
        yield from (Slowdown(baseline, candidate, aspect, pause_s) for _ in range(1 + thorough))


def find(
    aspect: str,
    baseline: Launch,
    candidate: Launch,
    example: Example | Subgraph,
    *,
    thorough: bool = True,
    pause_s: float = 0,
) -> Fault | None:
    """The fault that this example shows, if any. `thorough` also looks for what takes a long run to show."""
    with _saved(example) as subgraph:
        suspected = _suspected(aspect, baseline, candidate, thorough, pause_s)
        return next((fault for fault in suspected if fault.shows(subgraph)), None)
