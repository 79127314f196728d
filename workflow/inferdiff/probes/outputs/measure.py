"""The outputs probe."""

import time
from pathlib import Path

import msgspec

from inferdiff import locations, words
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import passes
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.process import ProbeProcess, attempt
from inferdiff.records.measurement import Attempt
from inferdiff.records.outputs import Inference, OutputRun, Pass
from inferdiff.records.tolerance import Tolerance
from inferdiff.workloads import shapes, variety

_SLOW_S = 0.25
_SCRIPT_RUNS_S = 3
_FIRST_RUNS = 2  # The same on every version, since what a random model draws depends on the calls before.
_LEAST_CALLS, _CALLS_IF_RANDOM, _CALLS_S = 5, 32, 0.03  # before the late one


def stored(probe: ProbeProcess, folder: str | Path = locations.TENSORS) -> OutputRun:
    """The outputs of its last inference."""
    answer = probe.call("store_outputs", folder=str(folder))
    return msgspec.convert(answer | {"threads": probe.launch.subject.threads}, OutputRun)


def _add_first_runs(probe: ProbeProcess, result: Outputs) -> bool:
    """Also says whether the model is slow."""
    seconds, runs = probe.first_inference(), [stored(probe)]
    for _ in range(_FIRST_RUNS - 1):
        probe.call("rewind")
        seconds = min(seconds, *probe.call("infer", seconds=0)["samples_s"])
        runs.append(stored(probe))
    result.runs += runs
    return seconds > _SLOW_S


def run(launch: Launch) -> OutputRun:
    """The outputs of a new process's first inference."""
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        probe.first_inference()
        return stored(probe)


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


def _add_wide_values(probe: ProbeProcess, pass_: Pass) -> None:
    """Only as a last resort, since values that a model is never given may overflow in it."""
    model = probe.launch.model
    if model.other_values and any(map(variety.has_any_range, variety.changing(model))):
        from inferdiff.probes.outputs import proof
        from inferdiff.stats import tensors

        if proof.lack(pass_, [], tensors.allowance(Tolerance()), model):
            pass_.inferences += passes.record(probe, locations.TENSORS, chosen=[variety.WIDE]).inferences
            pass_.varied.append(variety.WIDE)


def _add_late_call(probe: ProbeProcess, result: Outputs, calls: int, is_slow: bool) -> None:
    """Some faults come only once a model has been called a few times."""
    with attempt(probe.launch, shapes.phrase(shapes.LATE[0]), shapes.LATE[0]):
        # What a random model draws depends on the number of calls, so that must not depend on the clock.
        is_random = len({run_.file for run_ in result.runs}) > 1
        for _ in range(calls, _CALLS_IF_RANDOM if is_random and not is_slow else _LEAST_CALLS):
            probe.call("run_sample")
        deadline = time.monotonic() + _CALLS_S * (not (is_slow or is_random))
        while time.monotonic() < deadline:
            probe.call("run_sample")
        result.seen = Pass(probe.launch.subject.threads, [], [])
        passes.add_first_again(probe, shapes.LATE[0], result.seen)


def _add_process(launch: Launch, result: Outputs, setting: str = "") -> None:
    model, is_slow, tried = launch.model, False, Attempt()
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        if model.samples[1:]:  # They are still compared if the first sample fails.
            first = Inference(model.samples[0], model.steps and 1)
            with attempt(launch, f"{passes.place(model, first)} {setting}".strip(), first.sample) as tried:
                is_slow = _add_first_runs(probe, result)
            if tried.status != "ok":
                probe.restart()
        else:
            is_slow = _add_first_runs(probe, result)
        calls = _FIRST_RUNS
        if passes.has_workload(model) or (model.other_values and not (setting and is_slow)):
            result.passes.append(pass_ := passes.record(probe, locations.TENSORS, setting=setting))
            calls += len(pass_.inferences)
        if setting:
            return
        if passes.has_workload(model) and result.statuses == {"ok"}:
            when = "over all samples" if model.samples else "over all shapes and steps"
            launch.note_peak(when, probe.private_bytes()[1], in_passing=True)
        for pass_ in result.passes:
            _add_wide_values(probe, pass_)
        if tried.status == "ok":
            _add_late_call(probe, result, calls, is_slow)


def _add_script_runs(launch: Launch, result: Outputs) -> None:
    """A quick one runs more often, so that no line passes for steady by luck."""
    with ProbeProcess(launch) as probe:
        probe.load()
        started = time.monotonic()
        _add_first_runs(probe, result)
        while len(result.runs) < _LEAST_CALLS and time.monotonic() - started < _SCRIPT_RUNS_S:
            probe.call("infer", seconds=0)
            result.runs.append(stored(probe))


def measure(launch: Launch, result: Outputs) -> None:
    """Repeats within a process show whether the model itself is random."""
    if launch.model.format == "script":
        _add_script_runs(launch, result)
        return
    _add_process(launch, result)
    failed = {where: tried for where, tried in result.attempts.items() if tried.status != "ok"}
    other = with_other_threads(launch)
    with attempt(launch, setting := f"with {words.count(other.subject.threads, 'thread')}"):
        _add_process(other, result, setting)
    # Inputs that we chose may fail, while the user's own decide the status.
    if where := next((where for where, tried in failed.items() if tried.sample in (None, *launch.model.samples)), None):
        result.status, result.message = failed[where].status, f"{where[0].upper()}{where[1:]}: {failed[where].message}"
    elif failed and launch.model.varies:
        more = f" and {len(failed) - 1} more" * (len(failed) > 1)
        result.warnings.append(f"It does not run {next(iter(failed))}{more}. {shapes.ADVICE}")
