"""Runs one round of a timing: a process for each version, which take turns on the same cores.

A slow second of the machine then hits them all alike.
"""

import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Literal

from inferdiff.probes.launch import Launch
from inferdiff.probes.process import ProbeError, ProbeProcess, StarvedError
from inferdiff.records.measurement import Measurement
from inferdiff.records.names import on_cuda
from inferdiff.records.timing import Process, Round
from inferdiff.stats import sequential
from inferdiff.stats.sequential import SLOW_S
from inferdiff.stats.stopping import Request
from inferdiff.system import OS, gpu_monitor, machine
from inferdiff.system.interface import Worker

_TURN_S = 0.002
_PILOT_TURN_S = 0.008  # leaves fewer inferences untimed, among which a delay could hide
_TURN_WITH_THREADS_S = 0.02  # a pool's threads take some milliseconds to settle on their cores after a stop
_MOST_IN_TURN = 40
_CHEAP_REFILL_S = 0.004  # above this latency, refilling the CPU caches adds about 1% to every version alike
_LEAST_CYCLES = 5
_LEAST_SLOW_CYCLES = 4
_SAMPLING_OVER_SETUP = 2
_PILOT_INFERENCES = 64  # the first round looks for a long warm-up, and for a delay in every so many inferences
_FORKS_OF_ONE_WORKER = 12  # forks share their libraries' addresses, so the worker is replaced
_SAMPLING_OVER_IMPORT = 6
_SAME_CORES_S = 3  # finding the idlest takes 40 ms
_WORTH_PRIMING = 8 * machine.MIB
_QUIET_POLL_S = 0.25  # each look at a probe takes a core from it


class UnconfirmedHangError(Exception):
    """A version timed out for the first time. The round is repeated before it is blamed."""


class DoesNotFitError(Exception):
    """The versions need more memory together than there is."""


def _prime(size: int) -> None:
    """In a virtual machine, memory that has lain idle costs up to five times more to touch first.

    Whoever came first in a round would pay that, so we touch as much as the version will need, and free it.
    """
    size = min(size, machine.free_bytes() // 2)
    if size > _WORTH_PRIMING:
        OS.prime(size)


class Session:
    """What the rounds of one timing share."""

    def __init__(self, launches: dict[str, Launch], pause_s: float = 0) -> None:
        self.launches, self.pause_s = launches, pause_s
        self.versions = {label: launch.record(Measurement) for label, launch in launches.items()}
        first = next(iter(launches.values()))
        self.on_gpu = any(on_cuda(launch.subject.target) for launch in launches.values())
        self.watch = gpu_monitor.Watch(first.context.gpu)
        self.sequence_length = first.model.sequence_length
        self.schedule: Literal["inferences", "processes"] = "inferences"
        self.threads = max(launch.subject.cores for launch in launches.values())
        self.warm_up = dict.fromkeys(launches, 1)
        self.latency_s: dict[str, float] = {}
        self.growth_bytes = {label: 9 * launch.model.size_bytes for label, launch in launches.items()}
        self.held_bytes: dict[str, int] = {}
        self.workers: dict[str, Worker] = {}
        self.workers_since = 0.0  # the sampling time at which they started
        self.import_s = self.setup_s = self.sampling_s = 0.0
        self.cores: list[int] = []
        self.cores_until = 0.0
        self.live: dict[str, ProbeProcess] = {}
        self.round: Round = {}
        self.levels_bytes: dict[str, int] = {}  # of private memory, as the turns begin
        self.place = 0  # in the sequence of samples

    @property
    def alive(self) -> list[str]:
        return [label for label, version in self.versions.items() if version.status == "ok"]

    @contextmanager
    def guarded(self, label: str) -> Iterator[None]:
        """A version that dies leaves the timing, and the rest go on."""
        try:
            yield
        except StarvedError:
            if len(self.live) > 1:
                raise DoesNotFitError from None
            raise
        except ProbeError as error:
            if error.status == "timeout" and error.unconfirmed:
                patience = self.launches[label].context.patience
                known_s = (self.launches[other].usage.longest_s for other in self.latency_s if other != label)
                patience.baseline_s = patience.baseline_s or max(known_s, default=None)
                raise UnconfirmedHangError from None
            # A full GPU, or one that admits a single process, shows as all kinds of error. It ran alone before.
            crowded = self.launches[label].context.gpu or (error.status == "out_of_memory" and error.unconfirmed)
            if crowded and len(self.live) > 1:
                raise DoesNotFitError from None
            version = self.versions[label]
            version.status, version.message, version.retry = error.status, error.message, error.may_pass
            self.round.pop(label, None)
            if label in self.live:
                self.live.pop(label).close()

    def close(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()

    def _renew_workers(self, labels: list[str]) -> None:
        worn = any(worker.children >= _FORKS_OF_ONE_WORKER for worker in self.workers.values())
        if worn and self.sampling_s - self.workers_since > _SAMPLING_OVER_IMPORT * self.import_s:
            self.close()
        if not self.workers:
            self.workers_since = self.sampling_s
        started = time.monotonic()
        if missing := [label for label in labels if label not in self.workers]:
            for label in missing:
                launch = self.launches[label]
                self.workers[label] = OS.start_worker(launch.python, launch.variables, launch.subject.framework)
            for label in missing:
                self.workers[label].is_ready()
            self.import_s = time.monotonic() - started

    def _process(self, label: str, fresh: bool) -> ProbeProcess:
        """A worker that has not forked yet is a fresh process, so one import serves as both."""
        return ProbeProcess(self.launches[label], fork=not fresh, worker=self.workers.get(label))

    def _start(self, labels: list[str], fresh: bool) -> None:
        """Imports run side by side, as they are not timed. Then each process moves to the same cores."""
        width = machine.cores()
        for at in range(0, len(labels), width):
            for label in labels[at : at + width]:
                with self.guarded(label):
                    self.live[label] = self._process(label, fresh)
            for label in filter(self.live.__contains__, labels[at : at + width]):
                with self.guarded(label):
                    self.live[label].ready()
                    self.live[label].call("scatter")
                    self.live[label].pause()
        if fresh or time.monotonic() > self.cores_until:
            self.cores, self.cores_until = machine.idlest_cores(self.threads), time.monotonic() + _SAME_CORES_S
        for probe in self.live.values():
            OS.confine(probe.pid, self.cores)

    def _load_fresh(self, label: str) -> Process:
        probe = self.live[label]
        _prime(self.growth_bytes[label])
        probe.resume()
        before = probe.snapshot().resident_bytes
        process = Process(probe.call("load"), probe.first_inference())
        self.held_bytes[label] = probe.snapshot().peak_bytes
        self.growth_bytes[label] = self.held_bytes[label] - before
        # Each probe's supervisor sees only its own share of what a scheduler granted.
        if len(self.live) > 1 and sum(self.held_bytes.get(one, 0) for one in self.live) > 0.9 * machine.memory_bytes():
            raise DoesNotFitError
        return process

    def _load(self, label: str, steady: bool, fresh: bool) -> None:
        probe = self.live[label]
        if fresh:
            process = self._load_fresh(label)
        else:
            probe.resume()
            process = Process(probe.call("load"), probe.first_inference(), fresh=False)
        self.round[label], process.mixed = process, self.sequence_length > 1
        if not steady:
            self.live.pop(label).close()
            return
        before = OS.run_times(probe.pid) if self.threads > 1 else {}
        # A slow model's second inference goes into the turns, where it is dropped if it proves slower.
        while process.first_inference_s < 3 * SLOW_S and len(process.warm_up_s) < self.warm_up[label]:
            count = self.warm_up[label] - len(process.warm_up_s)
            process.warm_up_s += probe.call("infer", count=count, seconds=0.5)["samples_s"]
        self.latency_s.setdefault(label, min(process.warm_up_s or [process.first_inference_s]))
        process.major_faults = -OS.major_faults(probe.pid)
        self.levels_bytes[label] = OS.private_bytes(probe.pid)[0]
        probe.poll_s = _QUIET_POLL_S
        probe.pause()
        if process.warm_up_s and probe.launch.subject.threads == probe.launch.subject.cores == self.threads > 1:
            OS.spread(probe.pid, before, self.cores)

    def _count(self, latency_s: float, is_first: bool = False) -> int:
        """It varies, so that a delay in every so many inferences cannot hide in those that are not timed."""
        turn_s = _TURN_WITH_THREADS_S if self.threads > 1 else _PILOT_TURN_S if is_first else _TURN_S
        turn_s *= random.uniform(0.5, 1.5)
        return 1 if self.pause_s else min(math.ceil(turn_s / max(latency_s, 1e-7)), _MOST_IN_TURN - random.randrange(4))

    def _turn(self, label: str, count: int, refill: int) -> None:
        probe, process = self.live[label], self.round[label]
        probe.resume()
        seconds = 0.5 + self.pause_s
        answer = probe.call(
            "infer", count=count, seconds=seconds, unmeasured=refill, start=self.place, pause_s=self.pause_s, stir=True
        )
        probe.pause()
        now, peak = OS.private_bytes(probe.pid)
        grown = max(now - self.levels_bytes[label], 0)  # what a leak adds depends on the number of inferences
        probe.launch.note_peak("while it was timed", peak - grown, probe.inferences, in_passing=True)
        process.cpu_s += answer["cpu_s"]
        process.turns_s.append(answer["samples_s"])
        # Over several turns, or one delay would pass for a slow model, whose rounds are short.
        self.latency_s[label] = median(map(median, process.turns_s[-_LEAST_CYCLES:]))

    def _cycle(self, is_first: bool) -> None:
        """A turn's first inference refills the CPU caches and wakes the threads. Where that shows, it is not timed."""
        counts = {label: self._count(self.latency_s[label], is_first) for label in self.live}
        if self.sequence_length > 1:  # every version gets the same inputs
            counts = dict.fromkeys(counts, min(counts.values()))
        cheap_s = SLOW_S if self.threads > 1 or self.on_gpu else _CHEAP_REFILL_S
        refill = int(min(self.latency_s[label] for label in self.live) < cheap_s and not self.pause_s)
        self.place = (self.place + refill) % self.sequence_length
        # The versions of one framework stay together, so that their turns lie close in time.
        places = {self.launches[label].subject.framework: random.random() for label in self.live}
        for label in sorted(self.live, key=lambda one: (places[self.launches[one].subject.framework], random.random())):
            with self.guarded(label):
                self._turn(label, counts[label], refill)
        self.place = (self.place + min(counts.values())) % self.sequence_length

    def _is_enough(self, cycles: int, elapsed_s: float, request: Request, is_first: bool, left_s: float) -> bool:
        slowest_s = max(self.latency_s[label] for label in self.live)
        if cycles < (2 if self.pause_s else _LEAST_SLOW_CYCLES if slowest_s > SLOW_S else _LEAST_CYCLES):
            return False
        if self.pause_s or elapsed_s > left_s or slowest_s > 10 * SLOW_S:
            return True
        inferences = min(sum(map(len, self.round[label].turns_s)) for label in self.live)
        if request.long and inferences < 1.1 * sequential.TAIL_BLOCK:
            return False
        if is_first and inferences < _PILOT_INFERENCES and slowest_s <= SLOW_S and elapsed_s < left_s / 8:
            return False
        return is_first or elapsed_s > min(_SAMPLING_OVER_SETUP * self.setup_s, left_s / 10)

    def _take_turns(self, request: Request, is_first: bool, deadline: float) -> None:
        started, cycles = time.monotonic(), 0
        with self.watch.during():
            while self.live and not self._is_enough(
                cycles, time.monotonic() - started, request, is_first, deadline - started
            ):
                self._cycle(is_first)
                cycles += 1
        self.sampling_s += time.monotonic() - started
        for label, probe in self.live.items():
            process = self.round[label]
            process.major_faults += OS.major_faults(probe.pid)
            self.latency_s[label] = sequential.seconds(process, "latency")
            slow = self.latency_s[label] > SLOW_S
            if not process.mixed:  # a large input would look like a slow start
                process.steady_from, self.warm_up[label] = sequential.warm_up(process, is_first or slow)
                process.steady_from = min(process.steady_from, 1) if slow else process.steady_from

    def run(self, request: Request, is_first: bool, deadline: float) -> Round:
        self.round = {}
        order = random.sample(list(request.steady), len(request.steady))
        # Beside a slow model's round, an import costs next to nothing.
        fresh = request.fresh or self.on_gpu or max(self.latency_s.get(label, 0) for label in order) > 5 * SLOW_S
        if not fresh or (is_first and not self.on_gpu):
            self._renew_workers(order)
        place = random.randrange(self.sequence_length)
        for group in [order] if self.schedule == "inferences" else [[label] for label in order]:
            started, self.place = time.monotonic(), place
            try:
                self._start(group, fresh)
                for label in filter(self.live.__contains__, group):
                    with self.guarded(label):
                        self._load(label, request.steady[label], fresh)
                self.setup_s = 0 if fresh and not self.on_gpu else time.monotonic() - started
                self._take_turns(request, is_first, deadline)
            finally:
                while self.live:
                    self.live.popitem()[1].close()
        return self.round
