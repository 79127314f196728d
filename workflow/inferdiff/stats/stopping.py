"""The stopping rule: which versions a timing still needs, and for what."""

import math
from itertools import product
from statistics import median

from msgspec import Struct, structs

from inferdiff.files import digest
from inferdiff.records.comparison import Comparison
from inferdiff.records.job import PlannedTask
from inferdiff.records.timing import Round, Timing
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import delays, intervals, sequential
from inferdiff.stats.sequential import STARTUP, TIME_ASPECTS, Judgement, TimeAspect

_ROUNDS_WITHOUT_COMPARISON = 3
_PLENTY_OF_ROUNDS = 5  # with fewer left in the budget, none goes into what is only good to know
_UNGATED_STARTUP_SHARE = 2 / 3  # of the budget
_UNGATED_STARTUP_ROUNDS = 12
_PRECISION = 0.3  # of the tolerance; about eight rounds can then decide
_WITH_A_TAIL = sequential.TAIL_BLOCK + 10  # inferences, of which some may be a warm-up
_LONG = 50  # inferences in one process; shorter rounds would dilute a delay that they cannot reach


class Request(Struct):
    """The next round."""

    steady: dict[str, bool]  # who takes part, and whether past the first inference
    fresh: bool = False  # with nothing beside each load, for load time and first inference
    least_inferences: int = 0  # in each process, to show its delays or its tail
    precision: float = 0.015  # the standard error of a ratio at which the round has sampled enough


def _has_suspicious_tail(rounds: list[Round], comparison: Comparison, share: float, floor_s: float) -> bool:
    """Whether over 1% of the candidate's inferences are slower than nearly all of the baseline's."""
    processes = sequential.shared(rounds, comparison.baseline, comparison.candidate, "latency_p99")
    processes = processes[:1] + [pair for pair in processes[1:] if len(sequential.steady_samples(pair[1])) >= _LONG]
    own, other = ([sample for pair in processes for sample in sequential.steady_samples(pair[at])] for at in (0, 1))
    if min(len(own), len(other)) < 20:
        return False
    usual = sorted(own)[len(own) * 95 // 100 - 1]
    threshold = max(usual * (1 + share), usual + floor_s)
    if median(other) > threshold:  # all of it is slower, which `latency` says
        return False
    before, after = (sum(sample > threshold for sample in samples) for samples in (own, other))
    far = max(3 * max(own), threshold)
    return (
        max(sum(sample > far for sample in other), after - before if after >= 2 * before + 2 else 0) > len(other) / 100
    )


def _can_be_decided(found: Judgement | None, rounds_left: float, risk: float) -> bool:
    """Whether the interval can get clear of a limit with the rounds that are left."""
    if found is None or found.estimate.interval is None or found.estimate.count < intervals.LEAST_ROUNDS:
        return True
    ratio, count = found.estimate.ratio, found.estimate.count
    if math.isinf(now := intervals.width(count, risk)):
        return True
    narrowing = intervals.width(count + int(rounds_left), risk) / now
    needed = max(abs(math.log(ratio / found.allowed[1])), math.log(found.allowed[1]))
    return math.log(found.estimate.interval[1] / ratio) * narrowing < 1.5 * needed


class _Needs:
    def __init__(self, timing: Timing, planned: PlannedTask) -> None:
        self.timing, self.planned = timing, planned
        self.rounds_left = max(planned.budget_s - timing.wall_s, 0) / max(2 * timing.round_s, 1e-3)

    def _tolerance(self, comparison: Comparison) -> Tolerance:
        return comparison.tolerance or self.planned.tolerance

    def _is_wanted(self, comparison: Comparison, aspect: TimeAspect, found: Judgement | None) -> bool:
        """For a comparison that the gate can do without."""
        looks_worse = found is not None and found.estimate.ratio > found.allowed[1]
        if aspect == "latency" or (aspect == "cpu_time" and self.timing.pause_s):
            return _can_be_decided(found, self.rounds_left, self.planned.risk)
        if aspect == "latency_p99":
            return self._has_tail(comparison)
        if aspect == "cpu_time":
            return looks_worse and _can_be_decided(found, self.rounds_left, self.planned.risk)
        affordable = self.timing.wall_s < _UNGATED_STARTUP_SHARE * self.planned.budget_s
        return looks_worse and affordable and found is not None and found.estimate.count < _UNGATED_STARTUP_ROUNDS

    def _has_tail(self, comparison: Comparison) -> bool:
        """Only long rounds can follow them up, so the model must be fast enough for those."""
        limits = sequential.limits("latency_p99", self._tolerance(comparison))
        is_fast = not self.timing.pause_s and self._latency_s(comparison) * 700 < self.planned.budget_s
        return is_fast and _has_suspicious_tail(self.timing.rounds, comparison, *limits)

    def inferences(self, comparison: Comparison, aspect: TimeAspect, precision: float) -> int:
        """Rounds that end before a delay comes would leave it out of the total time."""
        if aspect == "latency_p99" or (aspect == "latency" and self._has_tail(comparison)):
            return _WITH_A_TAIL
        processes = sequential.shared(self.timing.rounds, comparison.baseline, comparison.candidate, "latency")
        if aspect != "latency" or any(own.mixed for own, _ in processes):
            return 0
        sides = zip(*processes, strict=True)
        return max((delays.reach(list(map(sequential.steady_samples, side)), precision) for side in sides), default=0)

    def rounds_of(self, comparison: Comparison) -> int:
        return len(sequential.shared(self.timing.rounds, comparison.baseline, comparison.candidate, "latency"))

    def _latency_s(self, comparison: Comparison) -> float:
        processes = sequential.shared(self.timing.rounds, comparison.baseline, comparison.candidate, "latency")
        return sum(sequential.seconds(process, "latency") for process in processes[0]) if processes else math.inf

    def rank(self, comparison: Comparison, aspect: TimeAspect) -> int | None:
        """0 where the exit code waits for it, 1 where it would be good to know, and None where it needs no more.

        A tail or a start-up time that is not required gets 2, since its rounds cost far more than the others.
        """
        pair = (comparison.baseline, comparison.candidate)
        found = sequential.judge(self.timing.rounds, *pair, aspect, self._tolerance(comparison), self.planned.risk)
        if found and found.decided:
            # A gain is worth naming, and is cheap to confirm once a loss is ruled out.
            looks_better = found.verdict == "inconclusive" and found.estimate.ratio < found.allowed[0] ** 2
            return 1 if aspect == "latency" and looks_better and self.rounds_left > _PLENTY_OF_ROUNDS else None
        if aspect in comparison.required:
            return 0
        if not self._is_wanted(comparison, aspect, found):
            return None
        return 2 if aspect in ("latency_p99", *STARTUP) else int(aspect not in comparison.gated)


def next_round(timing: Timing, planned: PlannedTask) -> Request | None:
    alive = [label for label, version in timing.versions.items() if version.status == "ok"]
    tolerances = [(one.tolerance or planned.tolerance).latency for one in planned.comparisons]
    precision = _PRECISION * min(tolerances, default=planned.tolerance.latency)
    if not timing.rounds or not alive:
        return Request(dict.fromkeys(alive, True), fresh=True, precision=precision) if alive else None
    needs = _Needs(timing, planned)
    compared = [
        structs.replace(one, baseline=baseline)
        for one in planned.comparisons
        for baseline in [label for label in (one.baseline, *one.later_baselines) if label in alive][:1]
        if one.candidate in alive
    ]
    ranked = [(needs.rank(one, aspect), one, aspect) for one, aspect in product(compared, TIME_ASPECTS)]
    open_ones = [entry for entry in ranked if entry[0] is not None]
    # A gated tail goes before the comparisons that are not gated, once those have had half the budget.
    costly = [entry for entry in open_ones if entry[0] == 2]
    tails = [entry for entry in costly if entry[2] == "latency_p99"]
    late = timing.wall_s > planned.budget_s / 2 and any("latency_p99" in entry[1].gated for entry in tails)
    open_ones = [entry for entry in open_ones if entry[0] == 0 or (entry[0] == 1 and not late)] or tails or costly
    versions = {label for _, comparison, _ in open_ones for label in (comparison.baseline, comparison.candidate)}
    # The gated comparisons come first in the second half, and before it unless the others can get an answer too.
    met = min((needs.rounds_of(comparison) for _, comparison, _ in open_ones), default=0)
    if timing.wall_s > planned.budget_s / 2 or needs.rounds_left < len(versions) / 2 * (intervals.LEAST_ROUNDS - met):
        open_ones = [entry for entry in open_ones if entry[0] == 0] or open_ones
    request = Request({}, precision=precision)
    for _, comparison, aspect in open_ones:
        for label in (comparison.baseline, comparison.candidate):
            request.steady[label] = request.steady.get(label, False) or aspect not in STARTUP
        request.fresh |= aspect in STARTUP
        request.least_inferences = max(request.least_inferences, needs.inferences(comparison, aspect, precision))
    has_plenty = needs.rounds_left > _PLENTY_OF_ROUNDS * len(alive)
    if len(timing.rounds) < _ROUNDS_WITHOUT_COMPARISON and (not compared or has_plenty):
        request.steady |= dict.fromkeys(alive, True)
    fits = timing.wall_s + timing.round_s * len(request.steady) / 2 < planned.budget_s
    return request if request.steady and fits else None


def effort(planned: PlannedTask) -> str:
    return digest(planned.budget_s, planned.tolerance, planned.comparisons, planned.risk)


def is_finished(timing: Timing, planned: PlannedTask) -> bool:
    return timing.finished_for == effort(planned) or next_round(timing, planned) is None
