"""Times several versions against each other, in rounds of fresh processes.

Within a round the versions take turns on the same cores, so that a slow second hits them all alike.
"""

import math
import mmap
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from statistics import median
from typing import Literal

from inferdiff.host import gpu, machine
from inferdiff.host.conditions import Conditions
from inferdiff.measure.launch import JobContext, Launch, prepare
from inferdiff.measure.process import ProbeError, ProbeProcess, StarvedError, verify_placement
from inferdiff.records.job import PlannedTask
from inferdiff.records.measurement import Measurement
from inferdiff.records.timing import Process, Round, Timing
from inferdiff.stats import sequential

# From the rounds so far, the labels still alive and the rounds that the budget still holds:
# who takes part in the next, and whether past the first inference.
Policy = Callable[[list[Round], list[str], float], dict[str, bool]]

_SAMPLING_S = 0.3  # for each version in a round
_PILOT_S = 1.0  # in the first round, which also looks for a long warm-up
_TURN_S = 0.004
_TURN_MOST = 40
_SLOW_S = 0.1  # beside this, refilling the caches is nothing
_WORTH_PRIMING = 8 * machine.MIB
_REFILL_SAMPLES = 30
_FREE_REFILL = 1.01
_LEAST_CYCLES = 3  # so that one slow inference does not move the middle
_MOST_CYCLES = 60


class _DoesNotFitError(Exception):
    """The versions need more memory together than there is."""


def _prime(size: int) -> None:
    """In a virtual machine, memory that has lain idle costs up to five times more to touch first.

    Whoever came first in a round would pay that, so we touch as much as the version will need, and free it.
    """
    size = min(size, machine.free_bytes() // 2)
    if size > _WORTH_PRIMING:
        with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as area:
            with suppress(OSError):
                area.madvise(mmap.MADV_HUGEPAGE)
            area[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))


class _Contest:
    def __init__(self, launches: dict[str, Launch]) -> None:
        self.launches = launches
        self.versions = {
            label: Measurement(origin=launch.origin, in_effect=launch.in_effect) for label, launch in launches.items()
        }
        self.schedule: Literal["inferences", "processes"] = "inferences"
        self.threads = max(launch.subject.threads for launch in launches.values())
        self.warm_up = dict.fromkeys(launches, 1)
        self.growth_bytes = {label: 9 * launch.model.size_bytes for label, launch in launches.items()}
        # The first inference of a turn refills the caches, and is dropped until that proves to cost nothing.
        self.refill = True
        self.refill_costs: dict[str, list[float]] = {label: [] for label in launches}
        self.held_bytes: dict[str, int] = {}
        self.live: dict[str, ProbeProcess] = {}
        self.round: Round = {}

    @property
    def alive(self) -> list[str]:
        return [label for label, version in self.versions.items() if version.status == "ok"]

    @contextmanager
    def guarded(self, label: str) -> Iterator[None]:
        """A version that dies leaves the contest, and the rest go on."""
        try:
            yield
        except StarvedError:
            if len(self.live) > 1:
                raise _DoesNotFitError from None
            raise
        except ProbeError as error:
            # A full card, or one that admits a single process, shows as all kinds of error. It ran alone before.
            crowded = self.launches[label].context.card or (error.status == "out_of_memory" and error.doubtful)
            if crowded and len(self.live) > 1:
                raise _DoesNotFitError from None
            self.versions[label].status, self.versions[label].message = error.status, error.message
            self.round.pop(label, None)
            if label in self.live:
                self.live.pop(label).close()

    def _start(self, labels: list[str], cores: list[int]) -> None:
        """Imports run side by side, as they are not timed. Then each process moves to the same cores."""
        width = machine.cores()
        for at in range(0, len(labels), width):
            for label in labels[at : at + width]:
                with self.guarded(label):
                    self.live[label] = ProbeProcess(self.launches[label])
            for label in filter(self.live.__contains__, labels[at : at + width]):
                with self.guarded(label):
                    self.live[label].ready()
                    self.live[label].call("scatter_heap")
                    self.live[label].pause()
                    self.live[label].confine(cores)

    def _load(self, label: str, steady: bool) -> None:
        probe = self.live[label]
        _prime(self.growth_bytes[label])
        probe.resume()
        before = probe.snapshot().resident_bytes
        process = self.round[label] = Process(probe.call("load"), probe.first_inference())
        self.held_bytes[label] = probe.snapshot().peak_bytes
        self.growth_bytes[label] = self.held_bytes[label] - before
        # Each probe's supervisor sees only its own share of what a scheduler granted.
        if len(self.live) > 1 and sum(self.held_bytes.get(one, 0) for one in self.live) > 0.9 * machine.memory_bytes():
            raise _DoesNotFitError
        if not steady:
            self.live.pop(label).close()
            return
        # A slow model's second inference goes into the turns, where it is dropped if it proves slower.
        while process.first_inference_s < 3 * _SLOW_S and len(process.warm_up_s) < self.warm_up[label]:
            count = self.warm_up[label] - len(process.warm_up_s)
            process.warm_up_s += probe.call("infer", count=count, seconds=0.5)["samples_s"]
        process.major_faults = -probe.major_faults()
        probe.pause()

    def _turn(self, label: str) -> None:
        probe, process = self.live[label], self.round[label]
        last_s = min(process.turns_s[-1] if process.turns_s else process.warm_up_s or [process.first_inference_s])
        count = min(math.ceil(_TURN_S / max(last_s, 1e-7)), _TURN_MOST)
        refill = int(self.refill and last_s < _SLOW_S and len(self.live) > 1)
        probe.resume()
        answer = probe.call("infer", count=count, seconds=0.5, unmeasured=refill)
        probe.pause()
        process.turns_s.append(answer["samples_s"])
        process.cpu_s += answer["cpu_s"]
        if refill:
            self.refill_costs[label].append(answer["unmeasured_s"] / median(answer["samples_s"]))

    def _take_turns(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds * len(self.live)
        for cycle in range(round(_MOST_CYCLES * seconds / _SAMPLING_S)):
            if cycle >= _LEAST_CYCLES and time.monotonic() > deadline:
                break
            for label in random.sample(list(self.live), len(self.live)):
                with self.guarded(label):
                    self._turn(label)
        for label, probe in self.live.items():
            process = self.round[label]
            process.major_faults += probe.major_faults()
            process.steady_from, self.warm_up[label] = sequential.warm_up(process)

    def play(self, wanted: dict[str, bool], seconds: float) -> Round:
        self.round = {}
        order = random.sample(list(wanted), len(wanted))
        cores = machine.idlest_cores(self.threads)
        for group in [order] if self.schedule == "inferences" else [[label] for label in order]:
            try:
                self._start(group, cores)
                for label in filter(self.live.__contains__, group):
                    with self.guarded(label):
                        self._load(label, wanted[label])
                self._take_turns(seconds)
            finally:
                while self.live:
                    self.live.popitem()[1].close()
        costs = [own for own in self.refill_costs.values() if own]
        self.refill = not all(len(own) >= _REFILL_SAMPLES and median(own) < _FREE_REFILL for own in costs)
        return self.round


def contest(
    context: JobContext, launches: dict[str, Launch], policy: Policy, budget_s: float, least_rounds: int = 1
) -> Timing:
    conditions = Conditions()
    warnings = gpu.other_processes(context.card) if context.card else []
    game = _Contest(launches)
    for label, launch in launches.items():
        with game.guarded(label):
            verify_placement(launch)
    started = time.monotonic()
    rounds: list[Round] = []
    clocks = []
    last_s, rounds_left = 0.0, math.inf
    while wanted := policy(rounds, game.alive, rounds_left):
        began = time.monotonic()
        if len(rounds) >= least_rounds and began - started + last_s / 2 > budget_s:
            break
        pilot_s = max(min(_PILOT_S, budget_s / 12 / len(wanted)), _SAMPLING_S)
        try:
            rounds.append(game.play(wanted, _SAMPLING_S if rounds else pilot_s))
        except _DoesNotFitError:
            game.schedule, rounds, started, last_s = "processes", [], time.monotonic(), 0
            warnings.append("The versions don't fit in memory together, so processes alternated. That is less sharp.")
            continue
        last_s = time.monotonic() - began
        rounds_left = len(rounds) * (budget_s / (time.monotonic() - started) - 1)
        if context.card:
            clocks.append(gpu.clock_mhz(context.card))
            warnings += gpu.throttling(context.card)
    faults = sum(process.major_faults for one in rounds for process in one.values())
    return Timing(
        versions=game.versions,
        schedule=game.schedule,
        rounds=rounds,
        budget_s=budget_s,
        wall_s=round(time.monotonic() - conditions.started, 3),
        warnings=list(dict.fromkeys(warnings + conditions.warnings(game.threads, faults))),
        clocks_mhz=[clock for clock in clocks if clock],
    )


def run(context: JobContext, planned: PlannedTask, stored: object) -> Timing:
    launches = {label: prepare(context, subject) for label, subject in planned.task.subjects.items()}
    pairs = [(one.baseline, one.candidate) for one in planned.comparisons]
    return contest(
        context,
        launches,
        lambda rounds, alive, left: sequential.next_round(rounds, alive, pairs, context.tolerance, left),
        context.budget_s,
    )
