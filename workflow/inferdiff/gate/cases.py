"""Sums up one version's measurements."""

from statistics import median

from msgspec import Struct

from inferdiff import words
from inferdiff.probes.evidence import Evidence
from inferdiff.probes.latency import figures
from inferdiff.probes.layers import compare as layers
from inferdiff.probes.leak import compare as leaks
from inferdiff.probes.memory import compare as memory
from inferdiff.probes.outputs import compare as outputs
from inferdiff.records.finding import BatchResult, Case, Observation
from inferdiff.records.measurement import Batch
from inferdiff.records.model import Model
from inferdiff.records.names import Status
from inferdiff.records.tolerance import Tolerance

# `unavailable` comes first: a probe that could not prove its target puts the others' figures in doubt.
_WORST_FIRST: tuple[Status, ...] = ("unavailable", "crashed", "out_of_memory", "timeout", "failed", "ok")
_DECIDING = ("outputs", "memory", "latency")
_MUCH_EXTRA = (2, 64 << 20)  # times the input, and bytes


class Summed(Struct):
    """A case, and what comparisons need of it."""

    case: Case
    evidence: Evidence
    behaviour: outputs.Behaviour | None = None
    profile: layers.Profile | None = None


def batch_result(batch: Batch) -> BatchResult:
    multiple = batch.extra_bytes / batch.input_bytes if batch.extra_bytes is not None and batch.input_bytes else None
    throughput = batch.size / median(batch.samples_s) if batch.samples_s else None
    return BatchResult(
        batch.size,
        batch.status,
        batch.message,
        batch.peak_memory_bytes,
        batch.gpu_memory_bytes,
        multiple,
        throughput,
    )


def max_batch(batches: list[Batch]) -> int:
    return max((batch.size for batch in batches if batch.status == "ok"), default=0)


def _add_batches(case: Case, batches: list[Batch]) -> None:
    case.batches = [batch_result(batch) for batch in batches]
    case.max_batch = max_batch(batches)
    for batch, shown in zip(batches, case.batches, strict=True):
        multiple = shown.extra_input_multiple or 0
        if batch.size == case.max_batch and multiple >= _MUCH_EXTRA[0] and (batch.extra_bytes or 0) >= _MUCH_EXTRA[1]:
            summary = f"At batch {batch.size} it needs {multiple:.1f}× its input in extra memory."
            case.observations.append(Observation("extra_memory", summary))


def _set_status(case: Case, evidence: Evidence) -> None:
    measurements = evidence.measurements
    if evidence.planned.skipped:
        case.status, case.message = evidence.planned.skipped
        return
    deciding = [one for kind, one in measurements.items() if kind in _DECIDING] or list(measurements.values())
    worst = min(deciding, key=lambda one: _WORST_FIRST.index(one.status))
    case.status, case.message = worst.status, worst.message
    for one in measurements.values():
        case.imported_version = case.imported_version or one.in_effect.version
        case.commit = case.commit or one.in_effect.commit
        case.warnings += one.warnings + one.in_effect.ignored_options
        if case.status == "ok" and case.device is None:
            ran = one.in_effect
            case.device, case.precision, case.tf32, case.cpu_layers = (
                ran.device,
                ran.precision,
                ran.tf32,
                ran.cpu_layers,
            )


def sum_up(evidence: Evidence, tolerance: Tolerance, graph: layers.Graph, model: Model | None) -> Summed:
    planned = evidence.planned
    case = Case(
        model=planned.model,
        framework=planned.framework,
        version=planned.version,
        target=planned.target,
        requested=planned.requested,
        results=planned.results,
    )
    summed = Summed(case, evidence)
    _set_status(case, evidence)
    if evidence.batches and evidence.batches.status == "ok" and case.status != "unavailable":
        _add_batches(case, evidence.batches.batches)
    if case.status != "ok":
        if case.status != "unavailable":
            summary = f"It {words.STATUSES[case.status]}: {words.first_line(case.message)}"
            case.observations.append(Observation("fails", summary))
        return summed
    for kind, one in evidence.measurements.items():
        if one.status != "ok":
            case.not_measured[kind] = one.message or one.status
            if kind == "leak":
                summary = f"When repeated, it {words.STATUSES[one.status]}: {words.first_line(one.message)}"
                case.observations.append(Observation("fails", summary))
    if evidence.outputs:
        summed.behaviour = outputs.behaviour(evidence.outputs, tolerance)
        case.observations += outputs.observations(summed.behaviour)
    if evidence.memory:
        peaks, on_gpu = memory.peaks(evidence.memory.runs), memory.peaks(evidence.memory.runs, gpu=True)
        case.peak_memory_bytes, case.peak_memory_interval_bytes = int(median(peaks)), memory.interval(peaks)
        case.gpu_memory_bytes = int(median(on_gpu)) if on_gpu else None
        case.phases = memory.phases(evidence.memory.runs)
    if evidence.timing:
        batch = next((one.shape[0] for one in model.inputs if one.batched), 1) if model else 1
        figures.add(case, evidence.timing, planned.label, batch)
    if evidence.leak and evidence.leak.status == "ok":
        case.leak = leaks.result(evidence.leak)
        case.observations += leaks.observations(case.leak)
    if evidence.layers and evidence.layers.status == "ok":
        summed.profile = layers.profile(evidence.layers.layers, graph, case.latency_s)
    if case.cpu_layers:
        case.observations.append(
            Observation(
                "cpu_fallback",
                f"These layers ran on the CPU: {words.first_line(', '.join(case.cpu_layers))}.",
            )
        )
    case.warnings = list(dict.fromkeys(case.warnings))
    return summed
