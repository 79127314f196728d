"""The memory probe: resident and peak memory in each phase of a fresh process."""

from collections.abc import Callable

from inferdiff.probes.launch import Launch
from inferdiff.probes.memory.record import Memory, MemoryRun
from inferdiff.probes.process import ProbeError, ProbeProcess, attempt
from inferdiff.records.measurement import Snapshot
from inferdiff.records.names import Phase
from inferdiff.system import OS
from inferdiff.system.machine import MIB
from inferdiff.workloads import shapes

_LEAST_RUNS = 3
_MOST_RUNS = 10
_SLOW_RUN_S = 3
_TIMELINE_POINTS = 200


def _run_workload(probe: ProbeProcess) -> None:
    model = probe.launch.model
    probe.call("infer", count=5, seconds=0.4, start=1)  # some frameworks lay out their buffers only in the second
    place = 0
    while place < model.sequence_length > 1:
        place += len(probe.call("infer", count=model.sequence_length - place, start=place)["samples_s"])
    for changed in model.other_shapes if model.varies else ():
        with attempt(probe.launch, f"at the {shapes.label(changed)}", shapes.label(changed)) as tried:
            for _ in range(2):
                probe.call("run_sample", shapes=changed)
        if tried.status not in ("ok", "failed"):  # the process is lost, and its peak with it
            raise ProbeError(tried.status, f"At the {tried.sample}: {tried.message}")


def run(
    launch: Launch,
    before_release: Callable[[ProbeProcess, dict[Phase, Snapshot]], None] | None = None,
) -> MemoryRun:
    phases: dict[Phase, Snapshot] = {}
    with ProbeProcess(launch, watch_gpu=True) as probe:
        probe.ready()
        phases["import"] = probe.snapshot()
        probe.call("load")
        phases["load"] = probe.snapshot()
        probe.first_inference()
        phases["first_inference"] = probe.snapshot()
        _run_workload(probe)
        phases["steady"] = probe.snapshot()
        library_bytes = OS.library_bytes(probe.pid)
        if before_release:
            before_release(probe, phases)
        probe.call("release")
        phases["release"] = probe.snapshot()
        step = len(probe.timeline) // _TIMELINE_POINTS + 1
        groups = (probe.timeline[at : at + step] for at in range(0, len(probe.timeline), step))
        return MemoryRun(phases, [max(group, key=lambda point: point[1]) for group in groups], library_bytes)


def _agree(peaks: list[int]) -> bool:
    return not peaks or max(peaks) - min(peaks) <= max(3 * MIB, max(peaks) // 200)


def _are_slow_and_alike(runs: list[MemoryRun]) -> bool:
    """Two peaks within 0.1% already give an interval under 1%, so a third run would only cost its seconds."""
    low, high = sorted(run_.peak_bytes for run_ in runs)
    is_slow = all(run_.phases["release"].time_s > _SLOW_RUN_S for run_ in runs)
    return is_slow and high - low <= high // 1000 and runs[0].gpu_peak_bytes is None


def repeated(launch: Launch, runs: list[MemoryRun], least: int = _LEAST_RUNS) -> list[MemoryRun]:
    while len(runs) < _MOST_RUNS:
        on_gpu = [one.gpu_peak_bytes for one in runs if one.gpu_peak_bytes is not None]
        if len(runs) >= least and _agree([one.peak_bytes for one in runs]) and _agree(on_gpu):
            break
        if len(runs) == 2 and _are_slow_and_alike(runs):
            break
        runs.append(run(launch))
    return runs


def measure(launch: Launch, result: Memory) -> None:
    result.runs = repeated(launch, [run(launch)])
    if failed := [tried.sample for tried in result.attempts.values() if tried.status != "ok"]:
        result.warnings.append(f"The peak leaves out the {failed[0]}, at which it fails. {shapes.ADVICE}")
    if launch.in_effect.device == "CUDA" and result.runs[0].gpu_peak_bytes is None:
        result.warnings.append("GPU memory was not measured, because NVML does not show this process's use.")
