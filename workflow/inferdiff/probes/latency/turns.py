"""Lets the loaded processes of one round alternate: first in whole turns, and then in slices.

The machine's speed changes within one inference, so only slices give every version the same machine. They count
work alone, since a sleep goes on while its process is stopped. Whole turns give the waits, the tail and the figures.
"""

import math
import random
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from itertools import chain, pairwise
from statistics import fmean, median
from typing import NamedTuple

from msgspec import Struct

from inferdiff.probes.process import ProbeProcess
from inferdiff.records.timing import Process
from inferdiff.stats import delays, sequential
from inferdiff.stats.sequential import SLOW_S

_SLICES_IN_INFERENCE = 80
_SLICE_RANGE_S = (0.0025, 0.012)  # each slice refills the CPU's caches, which takes long for a large model
_HELD_UP_SLICE_S = 0.0008
_ENOUGH_IN_SLICES_S = 0.2  # for each version, where a start of Python is cheap
_SHARE_OF_SLICES = 0.8  # of a round that noise keeps going
_TURN_S = 0.002
_TURN_WITH_THREADS_S = 0.012  # a pool's threads take some milliseconds to settle on their cores after a stop
_MOST_IN_TURN = 40
_CHEAP_REFILL_S = 0.004  # above this latency, refilling the CPU caches adds about 1% to every version alike
_LEAST_AFTER_REFILL = 4
_LEAST_CYCLES = 4
_PILOT_INFERENCES = 64  # the first round looks for a long warm-up, and for a delay in every so many inferences
_ENOUGH_WITHOUT_SLICES = 32  # turns
_QUIET_POLL_S = 0.25  # each look at a probe takes a core from it


class Effort(Struct, kw_only=True):
    """How long one round goes on."""

    precision: float  # the standard error of a ratio at which it ends
    least_s: float
    worth_s: float  # what its turns may take, and its slices too, before a new start of Python would tell more
    most_s: float
    longest_s: float  # what the first round and a pass over the samples may take
    deadline: float
    is_first: bool
    least_inferences: int


class Window(Struct):
    """The places in the workload that a round runs, which are the same for every version."""

    length: int
    start: int = 0
    size: int | None = None
    sliced: bool = True
    warm_up: int = 0  # places that do not count: the first of several passes meets each sample while it is new


class Turn(NamedTuple):
    place: int
    inferences: int


class _Answer(Struct):
    samples_s: list[float] = []
    work_s: list[float] = []
    queued_s: float = 0
    excused_s: float = 0
    cpu_s: float = 0


class Timed:
    """A process that is loaded, warm and stopped."""

    def __init__(self, probe: ProbeProcess, process: Process, latency_s: float, on_cpu: bool, pause_s: float) -> None:
        self.probe, self.process, self.latency_s, self.on_cpu, self.pause_s = probe, process, latency_s, on_cpu, pause_s
        self.framework = probe.launch.subject.framework
        self.level_bytes = probe.private_bytes()[0]
        self.turns: list[Turn] = []
        self.work_s: list[float] = []  # of each turn
        self.sliced_s: list[list[float]] = []  # the work of each inference, for each turn that ran in slices
        probe.poll_s = _QUIET_POLL_S

    def begin(self, turn: Turn, seed: int) -> None:
        self.turn, self.seed, self.got = turn, seed, _Answer()
        self._ask()

    def _ask(self) -> None:
        done = len(self.got.samples_s)
        place, count = self.turn.place + done, self.turn.inferences - done
        self.probe.ask(
            "infer", count=count, seconds=0.5 + self.pause_s, start=place, pause_s=self.pause_s, stir=self.seed
        )

    def run(self, slice_s: float | None = None) -> bool:
        """Goes on with its turn for a slice, or to its end. Returns whether it has ended."""
        self.probe.resume()
        while len(self.got.samples_s) < self.turn.inferences and (not slice_s or self.probe.has_answered(slice_s)):
            answer = self.probe.answer()
            for name, value in answer.items():
                setattr(self.got, name, getattr(self.got, name) + value)
            if len(self.got.samples_s) < self.turn.inferences:
                self._ask()
        self.probe.pause(wait=bool(slice_s))
        return len(self.got.samples_s) == self.turn.inferences

    def take_turn(self, turn: Turn, seed: int, refill: bool) -> None:
        """The inference that refills the CPU caches and wakes the threads counts only if it was held up."""
        self.begin(turn._replace(inferences=turn.inferences + refill), seed)
        self.run()
        got, process, probe = self.got, self.process, self.probe
        first = int(refill and not delays.is_delay(got.samples_s[0], median(got.samples_s[1:])))
        self.turns.append(turn)
        self.work_s.append(sum(got.work_s[first:]))
        process.turns_s.append(got.samples_s[first:])
        counted = 1 - first / len(got.samples_s)
        process.cpu_s += got.cpu_s * counted
        process.queued_s += got.queued_s * counted
        process.excused_s += got.excused_s * counted
        now, peak = probe.private_bytes()
        grown = max(now - self.level_bytes, 0)  # what a leak adds depends on the number of inferences
        probe.launch.note_peak("while it was timed", peak - grown, probe.inferences, in_passing=True)
        # Over several turns, or one delay would pass for a slow model, whose turns are short.
        self.latency_s = median(map(median, process.turns_s[-5:]))

    @property
    def inferences(self) -> int:
        return sum(map(len, self.process.turns_s))

    @property
    def pace(self) -> float:
        """A second look at its time, over that in turns: the work in slices, and the usual wait.

        A hypervisor's pause in a call that sleeps looks like a longer sleep. The turns keep every wait.
        """
        process, steady = self.process, slice(self.process.steady_from, None)
        waits, work_s = self.waits[steady], sum(self.work_s[steady])
        total_s, count = sum(map(sum, process.turns_s[steady])), sum(map(len, process.turns_s[steady]))
        wait = median(waits) if len(waits) >= _LEAST_CYCLES and not process.mixed else total_s / work_s
        return round(wait * (fmean(chain(*self.sliced_s)) * count if self.sliced_s else work_s) / total_s, 4)

    @property
    def waits(self) -> list[float]:
        """Each turn's time over its work: what slices cannot show."""
        return [sum(turn) / work_s for turn, work_s in zip(self.process.turns_s, self.work_s, strict=True)]


def new_seed() -> int:
    return random.randrange(1, 1 << 30)


def _is_precise(series: Iterable[list[float]], precision: float) -> bool:
    """Whether each ratio of neighbours' means is known that well. The series have a value for each cycle."""
    scaled = [[value / mean for value in values] for values in series if (mean := fmean(values))]
    for own, other in pairwise(scaled):
        if len(own) < _LEAST_CYCLES or math.dist(own, other) / (len(own) - 1) > precision:
            return False
    return True


class Turns:
    def __init__(
        self,
        live: dict[str, Timed],
        guarded: Callable[[str], AbstractContextManager[None]],
        effort: Effort,
        window: Window,
        slicing: dict[str, bool],
    ) -> None:
        """`guarded` takes a version that dies out of `live`. `slicing` is by framework, and holds for all rounds."""
        self.slicing = slicing
        self.live, self.guarded, self.effort, self.window = live, guarded, effort, window
        self.pause_s = max(timed.pause_s for timed in live.values())
        self.has_threads = any(timed.probe.launch.subject.cores > 1 for timed in live.values())
        self.played = 0  # places of the window, over all passes
        self.may_shorten = window.size is None  # where processes alternate, the later ones follow the first
        if window.size is None:
            fit = int(effort.longest_s / sum(timed.latency_s + self.pause_s for timed in live.values()))
            window.sliced = fit >= 2 * window.length or fit < min(window.length, _ENOUGH_WITHOUT_SLICES)
            window.size = max(min(window.length, fit // 2 if window.sliced else fit), 1)
            window.start *= window.size < window.length
            window.warm_up = window.length if fit >= 3 * window.length > 3 else 0

    @property
    def are_held_up(self) -> bool:
        """Whether neighbours take the cores of threads that wait for each other, which makes their work vary."""
        return self.has_threads and sequential.was_busy([timed.process for timed in self.live.values()])

    def _groups(self) -> list[list[str]]:
        """The versions of one framework stay together, so that their turns lie close in time."""
        groups: dict[str, list[str]] = {}
        for label in random.sample(list(self.live), len(self.live)):
            groups.setdefault(self.live[label].framework, []).append(label)
        return list(groups.values())

    def _count(self, latency_s: float, refill: bool) -> int:
        """It varies, so that a delay in every so many inferences cannot keep step with the turns."""
        turn_s = (_TURN_WITH_THREADS_S if self.has_threads else _TURN_S) * random.uniform(0.5, 1.5)
        count = min(math.ceil(turn_s / max(latency_s, 1e-7)), _MOST_IN_TURN - random.randrange(4))
        return 1 if self.pause_s else max(count, _LEAST_AFTER_REFILL * refill)

    def _cycle(self) -> None:
        window, size = self.window, self.window.size or 1
        is_cheap = any(one.latency_s < (_CHEAP_REFILL_S if one.on_cpu else SLOW_S) for one in self.live.values())
        refill = is_cheap and window.length == 1 and not self.pause_s
        refills = {label: refill and timed.latency_s < SLOW_S for label, timed in self.live.items()}
        counts = {label: self._count(timed.latency_s, refills[label]) for label, timed in self.live.items()}
        if window.length > 1:
            counts = dict.fromkeys(counts, min(*counts.values(), size - self.played % size))
        place, seed = window.start + self.played % size, new_seed()
        for label in (label for group in self._groups() for label in group):
            with self.guarded(label):
                self.live[label].take_turn(Turn(place, counts[label]), seed, refills[label])
        for timed in self.live.values() if self.played == window.warm_up > 0 else ():
            timed.process.steady_from = len(timed.turns) - 1
        self.played += min(counts.values())

    def _to_slice(self) -> list[list[str]]:
        """A fast model's turns are as short as slices. On a GPU, and on some systems, no work is counted."""
        groups = {self.live[group[0]].framework: group for group in self._groups()}
        for framework, group in groups.items():
            is_long = median(self.live[label].latency_s for label in group) > _TURN_S
            self.slicing.setdefault(framework, self.has_threads or is_long)
        can = self.window.sliced and not self.pause_s and all(all(timed.work_s) for timed in self.live.values())
        return [group for framework, group in groups.items() if can and self.slicing[framework]]

    def _has_enough_turns(self, elapsed_s: float) -> bool:
        effort, window, all_timed = self.effort, self.window, list(self.live.values())
        if self.played % (window.size or 1):
            if self.may_shorten and self.played < (window.size or 1) and elapsed_s > 2 * effort.longest_s:
                window.size = self.played  # the first sample was far quicker than the others
                window.warm_up = 0
            return window.size == self.played
        if time.monotonic() > effort.deadline:
            return True
        inferences = min(timed.inferences for timed in all_timed)
        is_slow = max(timed.latency_s for timed in all_timed) > SLOW_S
        if (inferences < effort.least_inferences and not self.pause_s) or self.played < 2 * window.warm_up:
            return False
        if effort.is_first and not self.pause_s and elapsed_s < effort.longest_s / (3 if is_slow else 1):
            is_open = window.length == 1 and any(delays.may_come_again(timed.process) for timed in all_timed)
            if is_open or inferences < _PILOT_INFERENCES:
                return False
        if elapsed_s < effort.least_s:
            return False
        sliced = list(chain(*self._to_slice()))
        if sliced and is_slow:  # by chance, or a sleep in every few calls could always fall into the slices
            return elapsed_s > effort.most_s / 2 or random.random() < 0.5
        if elapsed_s > max(effort.most_s * (1 - _SHARE_OF_SLICES * len(sliced) / len(self.live)), effort.worth_s):
            return True
        # Turns are the check on slices, so they have to be sharp too while that is cheap.
        left_to_slices = sliced if elapsed_s > effort.worth_s else []
        series = {
            label: timed.waits if label in left_to_slices else list(map(fmean, timed.process.turns_s))
            for label, timed in self.live.items()
        }
        return len(all_timed[0].turns) >= _LEAST_CYCLES and all(
            _is_precise(map(series.__getitem__, group), effort.precision) for group in self._groups()
        )

    def _slice(self, labels: list[str], at: int, slice_s: float) -> None:
        """Runs each version's turn of that cycle again, all at once."""
        running, seed = random.sample(labels, len(labels)), new_seed()
        for label in running:
            self.live[label].begin(self.live[label].turns[at], seed)
        while running:
            label = running.pop(0)
            with self.guarded(label):
                running += [] if self.live[label].run(slice_s) else [label]
        for timed in (self.live[label] for label in labels if label in self.live):
            timed.sliced_s.append(timed.got.work_s)

    def _take_slices(self, labels: list[str], most_s: float) -> None:
        """With samples it ends after a whole pass, so that it has the same inputs as the turns."""
        deadline, turns = min(time.monotonic() + most_s, self.effort.deadline), self.live[labels[0]].turns
        latency_s = min(self.live[label].latency_s for label in labels)
        slice_s = latency_s / _SLICES_IN_INFERENCE
        slice_s = _HELD_UP_SLICE_S if self.are_held_up else min(max(slice_s, _SLICE_RANGE_S[0]), _SLICE_RANGE_S[1])
        done, enough_s = 0, max(_ENOUGH_IN_SLICES_S, self.effort.worth_s / len(self.live))
        while len(labels := [label for label in labels if label in self.live]) > 1:
            if done and turns[done % len(turns)].place == turns[0].place:
                series = (list(map(fmean, self.live[label].sliced_s)) for label in labels)
                is_long = done * latency_s > enough_s and not self.are_held_up
                if is_long or time.monotonic() > deadline or _is_precise(series, self.effort.precision):
                    return
            self._slice(labels, done % len(turns), slice_s)
            done += 1

    def run(self) -> None:
        started = time.monotonic()
        self._cycle()
        while self.live and not self._has_enough_turns(time.monotonic() - started):
            self._cycle()
        for group in self._to_slice():
            self._take_slices(group, _SHARE_OF_SLICES * self.effort.most_s * len(group) / len(self.live))
