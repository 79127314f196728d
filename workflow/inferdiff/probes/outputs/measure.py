"""The outputs probe."""

from pathlib import Path

import msgspec

from inferdiff import locations, words
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import passes
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.process import ProbeProcess, attempt
from inferdiff.records.outputs import Inference, OutputRun
from inferdiff.system import OS
from inferdiff.workloads import shapes

_SLOW_S = 0.25


def stored(probe: ProbeProcess, folder: str | Path = locations.TENSORS) -> OutputRun:
    """The outputs of its last inference."""
    answer = probe.call("store_outputs", folder=str(folder))
    return msgspec.convert(answer | {"threads": probe.launch.subject.threads}, OutputRun)


def _first_runs(probe: ProbeProcess, repeats: int) -> list[OutputRun]:
    slow = probe.first_inference() > _SLOW_S
    runs = []
    for index in range(min(repeats, 2) if slow else repeats):
        if index:
            probe.call("infer", seconds=0)
        runs.append(stored(probe))
    return runs


def run(launch: Launch) -> OutputRun:
    """The outputs of a new process's first inference."""
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        return _first_runs(probe, 1)[0]


def inputs_of(launch: Launch, sample: str | None, step: int | None, folder: Path) -> dict[str, str]:
    """Writes the inputs of one inference. Those that carry state come from running the ones before it."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        for inference in passes.walk(probe, [sample or shapes.labels(launch.model)[0]]):
            if (inference.sample, inference.step) == (sample or inference.sample, step or inference.step):
                break
        return dict(probe.call("store_inputs", folder=str(folder)))


def with_other_threads(launch: Launch) -> Launch:
    """Some faults need two threads; and whoever measures with two learns what one gives."""
    return launch.changed(threads=1 if launch.subject.threads == 2 else 2)


def _add_process(launch: Launch, result: Outputs, setting: str = "") -> None:
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        if launch.model.samples[1:]:  # They are still compared if the first sample fails.
            first = Inference(launch.model.samples[0], launch.model.steps and 1)
            with attempt(launch, f"{passes.place(launch.model, first)} {setting}".strip(), first.sample) as tried:
                result.runs += _first_runs(probe, 4)
            if tried.status != "ok":
                probe.restart()
        else:
            result.runs += _first_runs(probe, 4)
        if passes.is_needed(launch.model):
            result.passes.append(passes.record(probe, locations.TENSORS, setting=setting))
            if not setting and result.statuses == {"ok"}:
                when = "over all samples" if launch.model.samples else "over all shapes and steps"
                launch.note_peak(when, OS.private_bytes(probe.pid)[1], in_passing=True)


def measure(launch: Launch, result: Outputs) -> None:
    """Repeats within a process and across two show whether the model itself is random."""
    _add_process(launch, result)
    failed = {where: tried for where, tried in result.attempts.items() if tried.status != "ok"}
    other = with_other_threads(launch)
    with attempt(launch, setting := f"with {words.count(other.subject.threads, 'thread')}"):
        _add_process(other, result, setting)
    if len({run_.file for run_ in result.runs}) > 1 and result.runs[0].threads == launch.subject.threads:
        result.runs.append(run(launch))
    # A shape that we chose may fail, while the user's own inputs decide the status.
    if where := next((where for where, tried in failed.items() if launch.model.samples or not tried.sample), None):
        result.status, result.message = failed[where].status, f"{where[0].upper()}{where[1:]}: {failed[where].message}"
    elif failed and launch.model.varies:
        more = f" and {len(failed) - 1} more" * (len(failed) > 1)
        result.warnings.append(f"It does not run {next(iter(failed))}{more}. {shapes.ADVICE}")
