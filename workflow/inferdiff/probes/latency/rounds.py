"""Runs one round of a timing: a fresh start of Python for each version, which then alternate on the same cores."""

import random
import time
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Literal

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.latency.turns import Effort, Timed, Turns, Window, new_seed
from inferdiff.probes.launch import Launch
from inferdiff.probes.process import ProbeError, ProbeProcess, StarvedError
from inferdiff.records.measurement import Measurement
from inferdiff.records.names import on_cuda
from inferdiff.records.timing import Process, Round
from inferdiff.stats import delays, sequential
from inferdiff.stats.intervals import LEAST_ROUNDS
from inferdiff.stats.sequential import SLOW_S
from inferdiff.stats.stopping import Request
from inferdiff.system import OS, gpu_monitor, machine

_ROUNDS_IN_BUDGET = 30  # where noise keeps each of them going
_LEAST_SAMPLING = 0.15  # of the time that a round's processes took to start
_WORTH_SAMPLING = 0.7  # of that time too
_WORTH_LOADING_TOGETHER_S = 0.25
_SAME_CORES_S = 3  # finding the idlest takes 40 ms
_WORTH_PRIMING = 8 * machine.MIB


class UnconfirmedHangError(Exception):
    """A version timed out for the first time. The round is repeated before it is blamed."""


class DoesNotFitError(Exception):
    """The versions need more memory together than there is."""


def _prime(size: int) -> None:
    """In a virtual machine, memory that has lain idle costs up to five times more to touch first.

    Whoever came first in a round would pay that, so we touch as much as the version will need, and free it.
    For the same reason a process keeps its memory until the next one of its version loads.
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
        self.start_up_s: dict[str, float] = {}
        self.slicing: dict[str, bool] = {}
        self.sampling_s = 0.0
        self.cores: list[int] = []
        self.cores_until = 0.0
        self.live: dict[str, ProbeProcess] = {}
        self.waiting: dict[str, ProbeProcess] = {}  # started for the next round
        self.retired: dict[str, ProbeProcess] = {}  # the last round's, until their successors need the memory
        self.timed: dict[str, Timed] = {}  # those of them that are warm
        self.round: Round = {}
        self.place = 0  # in the sequence of samples, where a round has time for only a part of it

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
            self.timed.pop(label, None)
            if label in self.live:
                self.live.pop(label).close()

    def close(self, keep: Container[str] = ()) -> None:
        """Ends what is left between rounds."""
        for processes in (self.waiting, self.retired):
            for label in [label for label in processes if label not in keep]:
                processes.pop(label).close()

    def _start_next(self) -> None:
        """The next round's imports run meanwhile, if a core is left that shares nothing with the timed ones."""
        timed = set(map(OS.physical_core, self.cores))
        spare = [core for core in OS.allowed_cores() if OS.physical_core(core) not in timed]
        held_bytes = sum(self.held_bytes[label] for label in self.timed)
        has_room = min(machine.free_bytes(), machine.memory_bytes() - held_bytes) > held_bytes
        has_cores = min(len(spare), machine.cores() - self.threads) >= self.threads  # an import may count them
        if has_cores and has_room and self.schedule == "inferences" and not self.on_gpu:
            for label in self.timed:
                self.waiting[label] = ProbeProcess(self.launches[label])
                OS.confine(self.waiting[label].pid, spare)

    def _start(self, labels: list[str]) -> None:
        """Imports run side by side, as they are not timed. Then each process moves to the same cores."""
        if time.monotonic() > self.cores_until:
            self.cores, self.cores_until = machine.idlest_cores(self.threads), time.monotonic() + _SAME_CORES_S
        for label in labels:
            with self.guarded(label):
                self.live[label] = (
                    self.waiting.pop(label) if label in self.waiting else ProbeProcess(self.launches[label])
                )
                OS.confine(self.live[label].pid, list(OS.allowed_cores()))
        self.close(keep=labels)
        seed = new_seed()
        for label in list(self.live):
            with self.guarded(label):
                self.live[label].ready()
                self.live[label].call("scatter", seed=seed)
                self.live[label].pause()
                OS.confine(self.live[label].pid, self.cores)

    def _choose_clock(self, label: str) -> bool:
        """Returns whether the version runs on the CPU, as far as is known."""
        launch = self.launches[label]
        on_cpu = not on_cuda(launch.subject.target) and launch.in_effect.device in (None, "CPU")
        self.live[label].call("choose_clock", cores=min(launch.subject.cores, len(self.cores)) * on_cpu)
        return on_cpu

    def _load(self, label: str, alone: bool) -> Process:
        """Only a load that is `alone` counts for the start-up times."""
        probe = self.live[label]
        if retired := self.retired.pop(label, None):
            retired.close()
        if alone or not retired:
            _prime(self.growth_bytes[label])
        probe.resume()
        before = probe.snapshot().resident_bytes
        self._choose_clock(label)
        is_fresh = alone and probe.launch.model.format != "script"  # which has no start-up apart from its runs
        process = Process(probe.call("load"), probe.first_inference(), fresh=is_fresh, mixed=self.sequence_length > 1)
        self.start_up_s[label] = process.load_s + process.first_inference_s
        self.held_bytes[label] = probe.snapshot().peak_bytes
        self.growth_bytes[label] = self.held_bytes[label] - before
        # Each probe's supervisor sees only its own share of what a scheduler granted.
        if len(self.live) > 1 and sum(self.held_bytes.get(one, 0) for one in self.live) > 0.9 * machine.memory_bytes():
            raise DoesNotFitError
        return process

    def _warm_up(self, label: str, process: Process) -> Timed:
        probe = self.live[label]
        before = OS.run_times(probe.pid) if self.threads > 1 else {}
        self._choose_clock(label)
        if probe.launch.model.format == "script":  # Each run starts cold, and the first has filled the disk's cache.
            process.warm_up_s, self.warm_up[label] = [process.first_inference_s], 1
        while len(process.warm_up_s) < self.warm_up[label]:
            count = self.warm_up[label] - len(process.warm_up_s)
            process.warm_up_s += probe.call("infer", count=count, seconds=0.5)["samples_s"]
        on_cpu = self._choose_clock(label)
        probe.pause()
        if not process.fresh:
            OS.confine(probe.pid, self.cores)
        if probe.launch.subject.threads == probe.launch.subject.cores == self.threads > 1:
            OS.spread(probe.pid, before, self.cores)
        process.major_faults = -OS.major_faults(probe.pid)
        return Timed(probe, process, self.latency_s.get(label) or min(process.warm_up_s), on_cpu, self.pause_s)

    def _prepare(self, request: Request) -> None:
        """Slow loads run side by side on cores of their own, unless it is their time that is wanted."""
        labels = list(self.live)
        is_slow = max((self.start_up_s.get(label, 0) for label in labels), default=0) > _WORTH_LOADING_TOGETHER_S
        width = min(machine.cores() // self.threads, len(labels))
        frameworks = (FRAMEWORKS[self.launches[label].subject.framework] for label in labels)
        has_program = any(launch.model.is_program for launch in self.launches.values())
        needs_quiet = request.fresh or self.on_gpu or has_program or any(one.pins_threads for one in frameworks)
        if needs_quiet or width < 2 or not is_slow:
            for label in labels:
                with self.guarded(label):
                    self.round[label] = self._load(label, alone=request.fresh or not (is_slow and has_program))
                    if request.steady[label]:
                        self.timed[label] = self._warm_up(label, self.round[label])
                    else:
                        self.live.pop(label).close()
            return
        free: SimpleQueue[list[int]] = SimpleQueue()
        cores = machine.idlest_cores(width * self.threads)
        for at in range(width):
            free.put(cores[at::width])

        def prepare(label: str) -> Timed:
            OS.confine(self.live[label].pid, own := free.get())
            try:
                return self._warm_up(label, self._load(label, alone=False))
            finally:
                free.put(own)

        with ThreadPoolExecutor(width) as pool:
            slowest_first = sorted(labels, key=lambda label: -self.start_up_s.get(label, 0))
            outcomes = {label: pool.submit(prepare, label) for label in slowest_first}
        for label, outcome in outcomes.items():
            with self.guarded(label):
                self.timed[label] = outcome.result()
                self.round[label] = self.timed[label].process

    def _sample(self, effort: Effort, window: Window) -> None:
        started = time.monotonic()
        with self.watch.during():
            Turns(self.timed, self.guarded, effort, window, self.slicing).run()
        self.sampling_s += time.monotonic() - started
        for label, timed in self.timed.items():
            process = timed.process
            process.major_faults += OS.major_faults(timed.probe.pid)
            process.covered = (window.size or 1) / window.length
            if not process.mixed:  # a large input would look like a slow start
                shows_speed = effort.is_first and timed.latency_s <= SLOW_S
                process.steady_from, self.warm_up[label] = delays.warm_up(process, effort.is_first, shows_speed)
            process.pace = timed.pace if all(timed.work_s) else None
            self.latency_s[label] = sequential.seconds(process, "latency") if process.mixed else timed.latency_s

    def run(self, request: Request, is_first: bool, budget_s: float, deadline: float) -> Round:
        self.round, window = {}, Window(self.sequence_length, self.place)
        order = random.sample(list(request.steady), len(request.steady))
        for group in [order] if self.schedule == "inferences" else [[label] for label in order]:
            started, share = time.monotonic(), len(group) / len(order)
            try:
                self._start(group)
                self._prepare(request)
                start_s, most_s = time.monotonic() - started, share * budget_s / _ROUNDS_IN_BUDGET
                effort = Effort(
                    precision=request.precision,
                    least_s=min(_LEAST_SAMPLING * start_s, most_s),
                    worth_s=min(_WORTH_SAMPLING * start_s, most_s / 2),
                    most_s=most_s,
                    longest_s=share * budget_s / (LEAST_ROUNDS + 2),
                    deadline=deadline,
                    is_first=is_first,
                    least_inferences=request.least_inferences,
                )
                if self.timed:
                    self._start_next()
                    self._sample(effort, window)
                if self.schedule == "inferences" and not self.on_gpu:
                    self.retired, self.live = self.retired | self.live, {}
            finally:
                self.timed.clear()
                while self.live:
                    self.live.popitem()[1].close()
        self.place = (window.start + (window.size or 0)) % window.length
        return self.round
