"""Loads each version in a fresh process, and lets them serve the same bursts of calls in turn. That is one round."""

import math
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from inferdiff import words
from inferdiff.probes.concurrency import compare
from inferdiff.probes.concurrency.record import Concurrency, Served
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.leak.measure import sources_of
from inferdiff.probes.placement import verify_placement
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.job import PlannedTask
from inferdiff.records.measurement import Measurement
from inferdiff.records.timing import Process
from inferdiff.records.tolerance import OutputRule, Tolerance
from inferdiff.stats import sequential, stopping
from inferdiff.stats.intervals import LEAST_ROUNDS
from inferdiff.system import OS, machine

_BURST_S = 0.04
_CALLS_PER_CALLER = 3, 200  # in a burst, at least and at most
_LEAST_CYCLES = 2
_ROUNDS_IN_BUDGET = 30
_LEAST_ROUND_S = 0.5


class _Rounds:
    def __init__(self, launches: dict[str, Launch], result: Concurrency, rule: dict[str, object]) -> None:
        self.launches, self.result, self.rule = launches, result, rule
        self.count = self.place = 0  # calls in a burst, and the sample that the next one starts at
        self.cores = result.callers * max(launch.subject.cores for launch in launches.values())
        self.live: dict[str, ProbeProcess] = {}

    @property
    def alive(self) -> list[str]:
        return [label for label, version in self.result.versions.items() if version.status == "ok"]

    @contextmanager
    def guarded(self, label: str) -> Iterator[None]:
        """A version that dies leaves, and the rest go on. A hang has to come twice, and so may a lack of room."""
        try:
            yield
        except ProbeError as error:
            if self.live.pop(label, None):
                self.round.pop(label, None)
            version = self.result.versions[label]
            if error.status == "out_of_memory" and len(self.alive) > 1:
                error.status, error.of_machine = "unavailable", True
                error.message = f"memory ran out with all versions loaded at once. {error.message}"
            if not (error.status == "timeout" and error.unconfirmed):
                version.status, version.message, version.retry = error.status, error.message, error.may_pass

    def _load(self, stack: ExitStack) -> None:
        cores, alone_s = machine.idlest_cores(min(self.cores, machine.cores())), []
        for label in self.alive:
            with self.guarded(label):
                self.live[label] = stack.enter_context(ProbeProcess(self.launches[label]))
        for label, probe in list(self.live.items()):
            with self.guarded(label):
                probe.ready()
                OS.confine(probe.pid, cores)
                self.round[label] = Served(Process(probe.call("load"), probe.first_inference(), fresh=False))
                sources = sources_of(probe.launch.model)
                alone_s.append(probe.call("add_callers", count=self.result.callers, sources=sources, rule=self.rule))
                probe.pause()
        least, most = (calls * self.result.callers for calls in _CALLS_PER_CALLER)
        self.count = self.count or min(max(math.ceil(_BURST_S / min(alone_s, default=1)), least), most)

    def _cycle(self, counts: bool) -> None:
        for label in random.sample(list(self.live), len(self.live)):
            with self.guarded(label):
                probe, served = self.live[label], self.round[label]
                probe.resume()
                burst = probe.call("burst", steps=_CALLS_PER_CALLER[0], start=self.place, count=self.count)
                probe.pause()
                served.wrong, served.example = served.wrong + burst["wrong"], served.example or burst["example"]
                if counts:
                    served.wall_s.append(burst["wall_s"])
                    served.process.turns_s.append(burst["samples_s"])
        self.place += self.count

    def run(self, budget_s: float) -> dict[str, Served]:
        self.round: dict[str, Served] = {}
        self.live, began = {}, time.monotonic()
        with ExitStack() as stack:
            self._load(stack)
            self._cycle(counts=False)  # Each caller's first call sets up its buffers.
            started, cycles = time.monotonic(), 0
            least_s = min(max(started - began, _LEAST_ROUND_S), budget_s / _ROUNDS_IN_BUDGET)
            while self.live:
                self._cycle(counts=True)
                cycles, elapsed_s = cycles + 1, time.monotonic() - started
                has_tail = cycles * self.count >= sequential.TAIL_BLOCK or elapsed_s > budget_s / (2 * LEAST_ROUNDS)
                if cycles >= _LEAST_CYCLES and elapsed_s > least_s and has_tail:
                    break
        return self.round


def _rule(planned: PlannedTask) -> dict[str, object]:
    """Another's answer is far off, so the loosest tolerance serves, and rounding never counts."""
    rules, loose = (
        msgspec.convert(planned.task.settings["rules"], dict[str, OutputRule]),
        Tolerance().low_precision_outputs,
    )
    return {"rtol": loose.rtol, "atol": loose.atol, "ignored": [name for name, rule in rules.items() if rule.ignore]}


def run(context: JobContext, planned: PlannedTask, stored: Concurrency | None) -> Concurrency:
    launches = {label: prepare(context, subject) for label, subject in planned.task.subjects.items()}
    versions = {label: launch.record(Measurement) for label, launch in launches.items()}
    result = Concurrency(versions=versions, callers=planned.task.settings["callers"], budget_s=planned.budget_s)
    rounds = _Rounds(launches, result, _rule(planned))
    if rounds.cores > machine.cores():
        result.warnings.append(
            f"{words.count(result.callers, 'caller')} could use {rounds.cores} cores, and had {machine.cores()}."
        )
    for label in rounds.alive:
        with rounds.guarded(label):
            verify_placement(launches[label])
    started = time.monotonic()
    while rounds.alive:
        result.rounds.append(rounds.run(planned.budget_s))
        elapsed_s = time.monotonic() - started
        has_hung_once = len(result.rounds[-1]) < len(rounds.alive)
        is_spent = elapsed_s * (1 + 1 / len(result.rounds)) > planned.budget_s
        if not has_hung_once and (is_spent or compare.is_decided(result, planned)):
            break
    result.finished_for = stopping.effort(planned)
    return result
