"""Tries the switches that could matter for one version's regressions."""

from pathlib import Path

from msgspec import structs

from inferdiff.files import read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.judge import memory as peaks_of
from inferdiff.measure import batches, latency, leak, memory, outputs
from inferdiff.measure.launch import JobContext, Launch, prepare
from inferdiff.measure.process import ProbeError, verify_placement
from inferdiff.records.explanation import UNCHANGED, Trial, Trials
from inferdiff.records.leak import Leak
from inferdiff.records.measurement import Batches, Memory
from inferdiff.records.names import Concern
from inferdiff.records.task import Task
from inferdiff.records.timing import Round
from inferdiff.stats import sequential

CONCERNS: dict[str, Concern] = {
    "status": "correctness",
    "outputs": "correctness",
    "latency": "time",
    "first_inference": "time",
    "load_time": "time",
    "peak_memory": "memory",
    "gpu_memory": "memory",
    "max_batch": "memory",
    "leak": "leak",
}
_LEAST_GAIN = 0.03  # of the version's own figure
_LEAST_RECOVERY = 0.2  # of the regression; below what a way out needs, since one look is noisy
_LEAST_ROUNDS = 3  # for an interval
_ROUNDS = 8


def _trials(task: Task) -> list[tuple[Trial, set[Concern]]]:
    concerns = {CONCERNS[aspect] for aspect in task.aspects} | ({"memory"} if "status" in task.aspects else set())
    return [
        (Trial(name, value), shared)
        for name, switch in FRAMEWORKS[task.subject.framework].switches.items()
        if (shared := {concern for concern in switch.concerns if concern in concerns})
        and switch.cuda in (None, task.on_cuda)
        and name not in task.subject.switches
        for value in switch.tries
    ]


def _worth_measuring(task: Task, aspect: str) -> float:
    """The ratio to the version's own figure that a switch must get below."""
    return 1 - max(_LEAST_GAIN, _LEAST_RECOVERY * (1 - 1 / task.ratios.get(aspect, 1)))


def _screen(task: Task, launch: Launch, trial: Trial, concerns: set[Concern]) -> None:
    """One cheap look, so that only a switch that does something is measured in full."""
    verify_placement(launch)
    trial.memory = [memory.run(launch)]
    trial.promising = "correctness" in concerns or "status" in task.aspects
    if "memory" in concerns and task.reads:
        own = read_record(Path(task.reads[0]), Memory).runs
        for gpu in (False, True):
            before, after = peaks_of.peaks(own, gpu), peaks_of.peaks(trial.memory, gpu)
            bar = _worth_measuring(task, "gpu_memory" if gpu else "peak_memory")
            trial.promising |= bool(before and after and after[0] < bar * min(before))
    if "max_batch" in task.aspects and "memory" in concerns:
        sweep = Batches(origin=launch.origin, in_effect=launch.in_effect)
        batches.measure(launch, sweep, task.batches, alone=True)
        trial.batches, trial.promising = sweep.batches, True
    if "leak" in concerns:
        trial.leak, trial.promising = Leak(origin=launch.origin, in_effect=launch.in_effect), True
        leak.measure(launch, trial.leak, launch.context.leak_budget_s)


def _faster(rounds: list[Round], label: str, task: Task) -> bool:
    found = {
        one: sequential.estimate(rounds, UNCHANGED, label, one)
        for one in sequential.TIME_ASPECTS
        if one in task.aspects
    }
    return any(estimate and estimate.ratio < _worth_measuring(task, aspect) for aspect, estimate in found.items())


def run(context: JobContext, task: Task) -> Trials:
    result = Trials()
    launches = {UNCHANGED: prepare(context, task.subject)}
    for trial, concerns in _trials(task):
        result.trials.append(trial)
        launch = prepare(
            context, structs.replace(task.subject, switches=task.subject.switches | {trial.switch: trial.value})
        )
        try:
            if concerns != {"time"}:
                _screen(task, launch, trial, concerns)
        except ProbeError as error:
            trial.status, trial.message, trial.promising = error.status, error.message, False
        if trial.status == "ok" and (trial.promising or "time" in concerns):
            launches[trial.label] = launch
    if "status" in task.aspects:
        del launches[UNCHANGED]  # it does not run, so there is nothing to compare a cost with
    if not launches.keys() - {UNCHANGED}:
        return result
    promising = {trial.label for trial in result.trials if trial.promising}

    def policy(rounds: list[Round], alive: list[str], rounds_left: float) -> dict[str, bool]:
        if rounds:
            alive = [one for one in alive if one in (UNCHANGED, *promising) or _faster(rounds, one, task)]
        enough = len(rounds) >= (_ROUNDS if UNCHANGED in alive else 1)
        steady = "latency" in task.aspects or rounds_left > 0
        return {} if enough or alive == [UNCHANGED] else dict.fromkeys(alive, steady)

    # Recovered time needs an interval, whatever the budget. A cost can do with an estimate.
    about_time = any(CONCERNS[aspect] == "time" for aspect in task.aspects)
    result.timing = latency.contest(context, launches, policy, context.budget_s, _LEAST_ROUNDS if about_time else 1)
    for trial in result.trials:
        timed = result.timing.versions.get(trial.label)
        if timed and timed.status != "ok":
            trial.status, trial.message = timed.status, timed.message
        elif timed and (trial.promising or _faster(result.timing.rounds, trial.label, task)):
            launch, trial.promising = launches[trial.label], True
            try:
                trial.memory = memory.repeated(launch, trial.memory, least=2)
                trial.outputs = outputs.run(launch)
                if {"status", "outputs"} & set(task.aspects):
                    trial.outputs += outputs.run(outputs.with_other_threads(launch), repeats=4)
            except ProbeError as error:
                trial.status, trial.message = error.status, error.message
    return result
