"""Tries the switches that could matter for one version's regressions.

Each is screened cheaply, and only one that seems to help is measured in full, with what it costs.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import structs

from inferdiff.diagnose.reduce import sequences, subgraphs
from inferdiff.diagnose.workarounds import passes
from inferdiff.diagnose.workarounds.record import BASELINE, UNCHANGED, Trial, Trials
from inferdiff.files import read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.batches import measure as batches
from inferdiff.probes.batches.record import Batches
from inferdiff.probes.latency import measure as latency
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.leak import measure as leak
from inferdiff.probes.leak.record import Leak
from inferdiff.probes.memory import compare as peaks_of
from inferdiff.probes.memory import measure as memory
from inferdiff.probes.memory.record import Memory, MemoryRun
from inferdiff.probes.outputs import measure as outputs
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.placement import verify_placement
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.measurement import Measurement, Snapshot
from inferdiff.records.names import Concern, Phase, SwitchValue
from inferdiff.records.task import Task
from inferdiff.records.timing import Process, Round, Timing
from inferdiff.stats import sequential

_LEAST_GAIN = 0.03  # of the version's own figure
_LEAST_RECOVERY = 0.2  # of the regression. It is less than a workaround needs, since one look is noisy.
_GOOD_RECOVERY = 0.75  # For a slow model, no further switch is tried after one that recovers this much.
_LEAST_ROUNDS = 3  # for an interval
_ROUNDS = 8
_MOST_PASSES = 6
_SLOW_S = 1.0  # for a first inference


def switched(launch: Launch, switch: str, value: SwitchValue) -> Launch:
    subject = structs.replace(launch.subject, switches=launch.subject.switches | {switch: value})
    return prepare(launch.context, subject)


@contextmanager
def _recorded(trial: Trial) -> Iterator[None]:
    try:
        yield
    except ProbeError as error:
        trial.status, trial.message, trial.promising = error.status, error.message, False


class _Trials:
    def __init__(self, context: JobContext, task: Task) -> None:
        self.context, self.task = context, task
        self.known = FRAMEWORKS[task.subject.framework]
        self.concerns = {concern for aspect in task.aspects if (concern := ASPECTS[aspect].concern)}
        self.unchanged = prepare(context, task.subject)
        self.own: list[MemoryRun] = read_record(Path(task.reads[0]), Memory).runs if task.reads else []
        self.result = Trials()
        self.launches: dict[str, Launch] = {}  # by label

    def add(self, switch: str, value: SwitchValue) -> Trial:
        self.result.trials.append(trial := Trial(switch, value))
        self.launches[trial.label] = switched(self.unchanged, switch, value)
        return trial

    def relevant(self) -> Iterator[tuple[str, tuple[SwitchValue, ...], set[Concern]]]:
        """Each switch with its values, and the concerns that it shares with the regressions."""
        wanted = set(self.concerns)
        if "status" in self.task.aspects:  # It may have run out of memory.
            wanted.add("memory")
        for name, switch in self.known.switches.items():
            fits = switch.cuda in (None, self.task.on_cuda) and name not in self.task.subject.switches
            if fits and (shared := wanted & set(switch.concerns)):
                yield name, switch.tries, shared

    def recovery_bar(self, aspect: str, share: float = _LEAST_RECOVERY) -> float:
        """The ratio to the version's own figure that recovers this share of the regression."""
        return 1 - max(_LEAST_GAIN, share * (1 - 1 / self.task.ratios.get(aspect, 1)))

    def saves_memory(self, runs: list[MemoryRun], share: float = _LEAST_RECOVERY) -> bool:
        for aspect in {"peak_memory", "gpu_memory"} & set(self.task.aspects):
            before, after = (peaks_of.peaks(side, aspect == "gpu_memory") for side in (self.own, runs))
            if before and after and after[0] < self.recovery_bar(aspect, share) * min(before):
                return True
        return False

    def saves_time(self, rounds: list[Round], label: str) -> bool:
        aspects = [aspect for aspect in sequential.TIME_ASPECTS if aspect in self.task.aspects]
        found = {aspect: sequential.estimate(rounds, UNCHANGED, label, aspect) for aspect in aspects}
        return any(estimate and estimate.ratio < self.recovery_bar(aspect) for aspect, estimate in found.items())

    def find_cures(self, scratch: Path) -> None:
        """The pass that is to blame for a fault, and the mildest value of each switch that removes it."""
        task, aspect = self.task, "status" if "status" in self.task.aspects else "outputs"
        sides = prepare(self.context, task.subjects[BASELINE]), self.unchanged
        found = sequences.first_showing(aspect, sides, task.sample, task.step, scratch)
        if found is None:
            return
        fault, subgraph = found[0], sequences.shortened(*found)
        cures = []

        def is_cured(switch: str, value: SwitchValue) -> bool:
            return fault.shows(subgraph, switched(fault.candidate, switch, value)) is False

        if name := self.known.pass_switch:
            blamed = passes.to_blame(
                passes.applied(subgraphs.on(fault.candidate, subgraph)),
                lambda names: is_cured(name, ",".join(names)),
                lambda without: passes.applied(subgraphs.on(switched(fault.candidate, name, without), subgraph)),
            )
            cures += [self.add(name, ",".join(blamed))] if blamed else []
        for switch, values, shared in self.relevant():
            for value in values if "correctness" in shared or aspect == "status" else ():
                trial = self.add(switch, value)
                shown = fault.shows(subgraph, switched(fault.candidate, switch, value))
                if shown is False:
                    cures.append(trial)
                    break
                if shown is None:
                    with _recorded(trial):  # It may be a switch that this release lacks.
                        subgraphs.exercise(self.launches[trial.label], subgraph)
        for trial in cures:
            trial.promising = trial.cures = True

    def screen(self, trial: Trial, concerns: set[Concern]) -> None:
        launch = self.launches[trial.label]
        with _recorded(trial):
            verify_placement(launch)
            if "memory" in concerns and {"peak_memory", "gpu_memory"} & set(self.task.aspects):
                trial.memory = [memory.run(launch)]
                trial.promising |= self.saves_memory(trial.memory)
            if "memory" in concerns and "max_batch" in self.task.aspects:
                sweep = launch.record(Batches)
                batches.measure(launch, sweep, self.task.settings["sizes"])
                trial.batches, trial.promising = sweep.batches, True
            if "leak" in concerns:
                trial.leak, trial.promising = launch.record(Leak), True
                leak.measure(launch, trial.leak, self.context.leak_budget_s)

    def screen_switches(self) -> list[Trial]:
        """Returns the trials that could save time, which only a timing can screen."""
        to_time = []
        for switch, values, shared in self.relevant() if "status" not in self.task.aspects else ():
            for value in values if shared != {"correctness"} else ():
                earlier = (trial for trial in self.result.trials if (trial.switch, trial.value) == (switch, value))
                trial = next(earlier, None) or self.add(switch, value)
                self.screen(trial, shared)
                to_time += [trial] if "time" in shared else []
        return to_time

    def screen_passes(self) -> list[Trial]:
        """A switch has helped with time or memory, so a single pass may do the same at less cost."""
        names = passes.applied(self.unchanged)[:_MOST_PASSES]
        tried = {trial.label for trial in self.result.trials}
        switch = self.known.pass_switch or ""
        added = [self.add(switch, name) for name in names if Trial(switch, name).label not in tried]
        for trial in added:
            self.screen(trial, self.concerns & {"memory"})
        return added

    def time(self, suspects: list[Trial]) -> None:
        """Times the promising trials, and the suspects for as long as they look faster."""
        trials = [trial for trial in self.result.trials if trial.status == "ok"]
        promising = {trial.label for trial in trials if trial.promising}
        launches = {trial.label: self.launches[trial.label] for trial in trials if trial.promising or trial in suspects}
        if not launches:
            return
        references = {} if "status" in self.task.aspects else {UNCHANGED: self.unchanged}
        if BASELINE in self.task.subjects:
            references[BASELINE] = prepare(self.context, self.task.subjects[BASELINE])
        only_startup = self.concerns == {"time"} and set(self.task.aspects) <= set(sequential.STARTUP)

        def policy(rounds: list[Round], alive: list[str], rounds_left: float) -> dict[str, bool]:
            if rounds:
                alive = [one for one in alive if one in (*references, *promising) or self.saves_time(rounds, one)]
            if len(rounds) >= _ROUNDS or set(alive) <= set(references):
                return {}
            return dict.fromkeys(alive, not only_startup or rounds_left > 0)

        # Recovered time needs an interval, whatever the budget. A cost can do with an estimate.
        self.result.timing = timing = latency.sample(
            self.context,
            references | launches,
            policy,
            self.context.budget_s,
            least_rounds=_LEAST_ROUNDS if "time" in self.concerns else 1,
            fresh=bool(set(sequential.STARTUP) & set(self.task.aspects)),
            pause_s=self.task.settings["pause_s"],
        )
        for trial in trials:
            if (timed := timing.versions.get(trial.label)) and timed.status != "ok":
                trial.status, trial.message, trial.promising = timed.status, timed.message, False
            elif timed:
                trial.promising |= self.saves_time(timing.rounds, trial.label)

    def measure(self, trial: Trial) -> None:
        launch = self.launches[trial.label]
        with _recorded(trial):
            trial.memory = memory.repeated(launch, trial.memory, least=2)
            trial.workload = launch.record(Outputs)
            outputs.measure(launch, trial.workload)

    @property
    def is_slow_and_hungry(self) -> bool:
        """Whether the regression is peak memory alone, in a model of one slow inference."""
        model = self.unchanged.model
        plain = self.task.aspects == ["peak_memory"] and model.sequence_length == 1 and not model.varies
        seconds = [run.phases["first_inference"].time_s - run.phases["load"].time_s for run in self.own]
        return plain and not self.task.on_cuda and not self.known.pass_switch and min(seconds, default=0) > _SLOW_S

    def _beside_unchanged(self, trial: Trial, probe: ProbeProcess, phases: dict[Phase, Snapshot]) -> None:
        """Takes the outputs and the latency from the process whose memory was just measured."""
        trial.promising = self.saves_memory([MemoryRun(phases, [])])
        if not trial.promising:
            return
        trial.outputs = [outputs.stored(probe)]
        own, other = Process(0, 0, turns_s=[[]], fresh=False), Process(0, 0, turns_s=[[]], fresh=False)
        probe.pause()
        with ProbeProcess(self.unchanged, fork=True) as unchanged:
            unchanged.load()
            unchanged.first_inference()
            unchanged.pause()
            # An inference before and one after cancel a steady drift of the machine.
            for process, timed in ((unchanged, other), (probe, own), (unchanged, other)):
                process.resume()
                timed.turns_s[0] += process.call("infer", seconds=0)["samples_s"]
                process.pause()
        probe.resume()
        timing = self.result.timing = self.result.timing or Timing(
            versions={}, schedule="inferences", rounds=[], budget_s=0, wall_s=0, warnings=[]
        )
        timing.rounds.append({UNCHANGED: other, trial.label: own})
        for label, launch in ((UNCHANGED, self.unchanged), (trial.label, probe.launch)):
            timing.versions[label] = launch.record(Measurement)

    def try_sparingly(self) -> None:
        """One process for each switch, since every inference takes seconds."""
        for switch, values, _ in self.relevant():
            for value in values:
                trial = self.add(switch, value)
                with _recorded(trial):
                    further = partial(self._beside_unchanged, trial)
                    trial.memory = [memory.run(self.launches[trial.label], before_release=further)]
                if trial.promising and self.saves_memory(trial.memory, _GOOD_RECOVERY):
                    return


def run(context: JobContext, task: Task) -> Trials:
    trials = _Trials(context, task)
    if trials.is_slow_and_hungry:
        trials.try_sparingly()
        return trials.result
    if "correctness" in trials.concerns:
        with tempfile.TemporaryDirectory(prefix="inferdiff-") as scratch:
            trials.find_cures(Path(scratch))
    trials.time(trials.screen_switches())
    helpful = [trial for trial in trials.result.trials if trial.promising and not (trial.cures or trial.leak)]
    added = trials.screen_passes() if helpful else []
    if suspects := [trial for trial in added if trial.promising or "time" in trials.concerns]:
        trials.time(suspects)
    for trial in trials.result.trials:
        if trial.promising:
            trials.measure(trial)
    return trials.result
