"""Decides whether a smaller model shows the same fault as a larger one, and not just any fault."""

import math
import re
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from inferdiff.diagnose.reduce import subgraphs
from inferdiff.diagnose.reduce.example import Example
from inferdiff.probes import status
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs.measure import with_other_threads
from inferdiff.probes.process import ProbeError
from inferdiff.probes.registry import is_worse
from inferdiff.records.explanation import Subgraph
from inferdiff.records.outputs import OutputDifference
from inferdiff.stats import sequential, tensors
from inferdiff.system.machine import MIB

_SHARED_WORDS = 0.85
_REPEATS = 4  # A race between threads does not show in every inference.
_NOISE_MARGIN = 3
_LONGEST_TRY_S = 20
_LEAK_BUDGETS_S = (1.5, 6, 24)  # A slow model needs a longer one.
_PLAIN_ERROR = 0.02  # An error of this share of the values cannot be mistaken for rounding.
# A shrunk model keeps at least this much of a gap, so that a plain script still shows it.
_PLAIN_GAPS = {"load_time": 5e-3, "first_inference": 5e-3, "peak_memory": 32 * MIB, "gpu_memory": 64 * MIB}
_PLAIN_GAPS |= {"bytes_per_inference": 256, "bytes_per_load": 64 << 10}
_PLAIN_GAP = 1e-4  # of any other figure


_Look = Callable[[Launch, Launch], subgraphs.Figures | None]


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
            return self.error is None and status.is_worse("ok", error.status)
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
        return tensors.allowance(self.baseline.context.tolerance, self.baseline.in_effect, self.candidate.in_effect)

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
        again = self._compare(expected, subgraphs.outputs(self.baseline, subgraph, self.repeats), allowed)
        noise = [(own.name, own.max_absolute_error or math.inf) for own in again if own.differs]
        same = [
            one
            for one in filter(self._is_same, self._compare(expected, found, allowed))
            if one.differs not in ("values", "shape")
            or all((one.max_absolute_error or 0) > _NOISE_MARGIN * own for name, own in noise if name == one.name)
        ]
        self.first = self.first or max(same, key=tensors.badness, default=None)
        return bool(same)


class Costlier(Fault):
    """More time, memory or growth, by the gate's own comparator.

    A subgraph must keep much of the first gap. A slow one must also keep most of the largest ratio so far, or
    harmless nodes could pass for the slow ones.
    """

    def __init__(self, baseline: Launch, candidate: Launch, aspect: str, look: _Look) -> None:
        super().__init__(baseline, candidate)
        self.aspect, self.look, self.is_time = aspect, look, aspect in sequential.TIME_ASPECTS
        self.least_ratio = 1.0
        self.least_gaps: dict[str, float] = {}  # of the figure that first showed it

    def _counts(self, name: str, before: float, after: float) -> bool:
        least_gap = self.least_gaps.get(name, math.inf if self.least_gaps else 0)
        kept = after - before >= least_gap and after >= self.least_ratio * before
        return kept and is_worse(self.aspect, before, after, self.baseline.context.tolerance)

    def _shows(self, subgraph: Subgraph, candidate: Launch) -> bool | None:
        looks = []
        for _ in range(1 + self.is_time):  # a busy machine can slow either side for a while
            figures = self.look(subgraphs.on(self.baseline, subgraph), subgraphs.on(candidate, subgraph))
            worse = [(name, *pair) for name, pair in (figures or {}).items() if self._counts(name, *pair)]
            if not worse:
                return None if figures is None else False
            looks.append(worse[0])
        name, before, after = min(looks, key=lambda look: look[2] - look[1])
        self.least_gaps = self.least_gaps or {name: min((after - before) / 2, _PLAIN_GAPS.get(name, _PLAIN_GAP))}
        self.least_ratio = max(self.least_ratio, (after / before) ** 0.7 if self.is_time else 1)
        return True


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
    looks: list[_Look] = []
    if aspect in ("peak_memory", "gpu_memory"):
        looks = [partial(subgraphs.peaks, aspect, with_import) for with_import in (False, True)]
    elif aspect == "leak":
        looks = [partial(subgraphs.leak_rates, budget_s) for budget_s in _LEAK_BUDGETS_S[: None if thorough else 1]]
    elif aspect in sequential.TIME_ASPECTS:
        looks = [partial(subgraphs.times, aspect, pause_s)] * (1 + thorough)
    yield from (Costlier(baseline, candidate, aspect, look) for look in looks)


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
