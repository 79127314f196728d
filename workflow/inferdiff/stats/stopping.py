"""The stopping rule: which versions a timing still needs, and for what."""

import math
from collections import defaultdict
from functools import cached_property
from itertools import product
from statistics import median
from typing import Literal

from msgspec import Struct, structs

from inferdiff.files import digest
from inferdiff.records.comparison import Comparison
from inferdiff.records.job import PlannedTask
from inferdiff.records.timing import Process, Timing
from inferdiff.stats import delays, intervals, sequential
from inferdiff.stats.sequential import STARTUP, TIME_ASPECTS, Judgement, TimeAspect

_ROUNDS_WITHOUT_COMPARISON = 3
_PLENTY_OF_ROUNDS = 5  # with fewer left in the budget, none goes into what is only good to know
_UNGATED_STARTUP_SHARE = 2 / 3  # of the budget
_UNGATED_STARTUP_ROUNDS = 12
_PRECISION = 0.3  # of the tolerance; about eight rounds can then decide
_WITH_A_TAIL = sequential.TAIL_BLOCK + 10  # inferences, of which some may be a warm-up
_LONG = 50  # inferences in one process; shorter rounds would dilute a delay that they cannot reach

# The exit code waits for it; it would be good to know; or its rounds cost far more, as a tail's or a start-up's do.
_Rank = Literal["gated", "wanted", "costly"]


class Request(Struct):
    """The next round."""

    steady: dict[str, bool]  # who takes part, and whether past the first inference
    fresh: bool = False  # with nothing beside each load, for load time and first inference
    least_inferences: int = 0  # in each process, to show its delays or its tail
    precision: float = 0.015  # the standard error of a ratio at which the round has sampled enough


def _has_suspicious_tail(processes: list[tuple[Process, Process]], share: float, floor_s: float) -> bool:
    """Whether over 1% of the candidate's inferences are slower than nearly all of the baseline's."""
    processes = processes[:1] + [pair for pair in processes[1:] if len(sequential.steady_samples(pair[1])) >= _LONG]
    own, other = ([sample for pair in processes for sample in sequential.steady_samples(pair[at])] for at in (0, 1))
    if min(len(own), len(other)) < 20:
        return False
    usual = sorted(own)[len(own) * 95 // 100 - 1]
    if median(other) > usual * (1 + share):  # all of it is slower, which `latency` says
        return False
    threshold = max(usual * (1 + share), usual + floor_s)
    before, after = (sum(sample > threshold for sample in samples) for samples in (own, other))
    far = max(3 * max(own), threshold)
    return (
        max(sum(sample > far for sample in other), after - before if after >= 2 * before + 2 else 0) > len(other) / 100
    )


def _can_be_decided(found: Judgement | None, rounds_left: float, risk: float) -> bool:
    """Whether the interval can get clear of a limit with the rounds that are left."""
    if found is None or found.estimate.interval is None:
        return True
    ratio, count = found.estimate.ratio, found.estimate.count
    if count < intervals.LEAST_ROUNDS or math.isinf(now := intervals.width(count, risk)):
        return count + rounds_left >= intervals.LEAST_ROUNDS
    narrowing = intervals.width(count + int(rounds_left), risk) / now
    needed = max(abs(math.log(ratio / found.allowed[1])), math.log(found.allowed[1]))
    return math.log(found.estimate.interval[1] / ratio) * narrowing < 1.5 * needed


class _Pair:
    """What one comparison still needs."""

    def __init__(self, timing: Timing, planned: PlannedTask, comparison: Comparison, rounds_left: float) -> None:
        self.timing, self.planned, self.comparison, self.rounds_left = timing, planned, comparison, rounds_left
        self.labels = (comparison.baseline, comparison.candidate)
        self.tolerance = comparison.tolerance or planned.tolerance
        self.processes = sequential.shared(timing.rounds, *self.labels, "latency")

    @cached_property
    def _has_tail(self) -> bool:
        """Only long rounds can follow it up, so the model must be fast enough for those."""
        if self.timing.pause_s or not self.processes:
            return False
        is_fast = 700 * sum(sequential.seconds(one, "latency") for one in self.processes[0]) < self.planned.budget_s
        return is_fast and _has_suspicious_tail(self.processes, *sequential.limits("latency_p99", self.tolerance))

    def _is_wanted(self, aspect: TimeAspect, found: Judgement | None) -> bool:
        """For a comparison that the gate can do without."""
        looks_worse = found is not None and found.estimate.ratio > found.allowed[1]
        if aspect == "latency_p99":
            return self._has_tail
        if aspect in sequential.TOTALS:
            matters = aspect == "latency" or looks_worse or bool(self.timing.pause_s)
            return matters and _can_be_decided(found, self.rounds_left, self.planned.risk)
        affordable = self.timing.wall_s < _UNGATED_STARTUP_SHARE * self.planned.budget_s
        return looks_worse and affordable and found is not None and found.estimate.count < _UNGATED_STARTUP_ROUNDS

    def inferences(self, aspect: TimeAspect, precision: float) -> int:
        """Rounds that end before a delay comes would leave it out of the total time."""
        if aspect == "latency_p99" or (aspect == "latency" and self._has_tail):
            return _WITH_A_TAIL
        if aspect != "latency" or any(own.mixed for own, _ in self.processes):
            return 0
        sides = zip(*self.processes, strict=True)
        return max((delays.reach(list(map(sequential.steady_samples, side)), precision) for side in sides), default=0)

    def rank(self, aspect: TimeAspect) -> _Rank | None:
        """None where it needs no more."""
        found = sequential.judge(self.timing.rounds, *self.labels, aspect, self.tolerance, self.planned.risk)
        if found and found.decided:
            # A gain is worth naming, and is cheap to confirm once a loss is ruled out.
            looks_better = found.verdict == "inconclusive" and found.estimate.ratio < found.allowed[0] ** 2
            return "wanted" if aspect == "latency" and looks_better and self.rounds_left > _PLENTY_OF_ROUNDS else None
        if aspect in self.comparison.required:
            return "gated"
        if not self._is_wanted(aspect, found):
            return None
        if aspect not in sequential.TOTALS:
            return "costly"
        return "gated" if aspect in self.comparison.gated else "wanted"


def _most_urgent(pairs: list[_Pair], is_late: bool, rounds_left: float) -> list[tuple[_Pair, TimeAspect]]:
    """It `is_late` in the second half of the budget. What the gate reads then goes before all else."""
    ranked: dict[_Rank | None, list[tuple[_Pair, TimeAspect]]] = defaultdict(list)
    for pair, aspect in product(pairs, TIME_ASPECTS):
        ranked[pair.rank(aspect)].append((pair, aspect))
    tails = [entry for entry in ranked["costly"] if entry[1] == "latency_p99"]
    tail_is_due = is_late and any(aspect in pair.comparison.gated for pair, aspect in tails)
    chosen = ranked["gated"] + ranked["wanted"] * (not tail_is_due) or tails or ranked["costly"]
    versions = {label for pair, _ in chosen for label in pair.labels}
    missing = intervals.LEAST_ROUNDS - min((len(pair.processes) for pair, _ in chosen), default=0)
    is_short = rounds_left < len(versions) / 2 * missing  # the others cannot get an answer too
    return ranked["gated"] if ranked["gated"] and (is_late or is_short) else chosen


def next_round(timing: Timing, planned: PlannedTask) -> Request | None:
    alive = [label for label, version in timing.versions.items() if version.status == "ok"]
    tolerances = [(one.tolerance or planned.tolerance).latency for one in planned.comparisons]
    precision = _PRECISION * min(tolerances, default=planned.tolerance.latency)
    if not timing.rounds or not alive:
        return Request(dict.fromkeys(alive, True), fresh=True, precision=precision) if alive else None
    rounds_left = max(planned.budget_s - timing.wall_s, 0) / max(2 * timing.round_s, 1e-3)  # for two versions
    pairs = [
        _Pair(timing, planned, structs.replace(one, baseline=baseline), rounds_left)
        for one in planned.comparisons
        for baseline in [label for label in (one.baseline, *one.later_baselines) if label in alive][:1]
        if one.candidate in alive
    ]
    request = Request({}, precision=precision)
    for pair, aspect in _most_urgent(pairs, timing.wall_s > planned.budget_s / 2, rounds_left):
        for label in pair.labels:
            request.steady[label] = request.steady.get(label, False) or aspect not in STARTUP
        request.fresh |= aspect in STARTUP
        request.least_inferences = max(request.least_inferences, pair.inferences(aspect, precision))
    if len(timing.rounds) < _ROUNDS_WITHOUT_COMPARISON and (not pairs or rounds_left > _PLENTY_OF_ROUNDS * len(alive)):
        request.steady |= dict.fromkeys(alive, True)
    fits = timing.wall_s + timing.round_s * len(request.steady) / 2 < planned.budget_s
    return request if request.steady and fits else None


def effort(planned: PlannedTask) -> str:
    return digest(planned.budget_s, planned.tolerance, planned.comparisons, planned.risk)


def is_finished(timing: Timing, planned: PlannedTask) -> bool:
    return timing.finished_for == effort(planned) or next_round(timing, planned) is None
