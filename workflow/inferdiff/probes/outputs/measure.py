"""The outputs probe."""

from pathlib import Path

import msgspec

from inferdiff import locations
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import passes
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.outputs import OutputRun, Outputs, Pass
from inferdiff.workloads import shapes

TENSORS = locations.RESULTS / "tensors"
_SLOW_S = 0.25


def _first_runs(probe: ProbeProcess, repeats: int, folder: str) -> list[OutputRun]:
    TENSORS.mkdir(parents=True, exist_ok=True)
    probe.ready()
    probe.call("load")
    slow = probe.first_inference() > _SLOW_S
    runs = []
    for index in range(min(repeats, 2) if slow else repeats):
        if index:
            probe.call("infer", seconds=0)
        stored = probe.call("store_outputs", folder=folder)
        runs.append(msgspec.convert(stored | {"threads": probe.launch.subject.threads}, OutputRun))
    return runs


def run(launch: Launch, repeats: int = 1, folder: str = str(TENSORS)) -> list[OutputRun]:
    """The outputs of one process's first inference, and of some repeats of it."""
    with ProbeProcess(launch, fork=True) as probe:
        return _first_runs(probe, repeats, folder)


def inputs_of(launch: Launch, sample: str | None, step: int | None, folder: Path) -> dict[str, str]:
    """Writes the inputs of one inference. Those that carry state come from running the ones before it."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProbeProcess(launch, fork=True) as probe:
        probe.ready()
        probe.call("load")
        for inference in passes.walk(probe, [sample or shapes.labels(launch.model)[0]]):
            if (inference.sample, inference.step) == (sample or inference.sample, step or inference.step):
                break
        return dict(probe.call("store_inputs", folder=str(folder)))


def with_other_threads(launch: Launch) -> Launch:
    """Some faults need two threads; and whoever measures with two learns what one gives."""
    threads = 1 if launch.subject.threads == 2 else 2
    return msgspec.structs.replace(launch, subject=msgspec.structs.replace(launch.subject, threads=threads))


def _add_process(launch: Launch, result: Outputs) -> None:
    with ProbeProcess(launch, fork=True) as probe:
        result.runs += _first_runs(probe, 4, str(TENSORS))
        if passes.is_needed(launch.model):
            result.passes.append(passes.record(probe, str(TENSORS)))


def _failed_shapes(pass_: Pass) -> list[str]:
    failed = [inference for inference in pass_.inferences if inference.status != "ok"]
    if not failed:
        return []
    more = f" and {len(failed) - 1} more" * (len(failed) > 1)
    return [f"It does not run at the {failed[0].sample}{more}. {shapes.ADVICE}"]


def measure(launch: Launch, result: Outputs) -> None:
    # Repeats within a process and across two show whether the model itself is random.
    _add_process(launch, result)
    other = with_other_threads(launch)
    try:
        _add_process(other, result)
    except ProbeError as error:
        error.message = f"With threads: {other.subject.threads}, {error.message}"
        raise
    if len({run_.file for run_ in result.runs}) > 1:
        result.runs += run(launch)
    if result.passes and launch.model.varies:
        result.warnings += _failed_shapes(result.passes[0])
