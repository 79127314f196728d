"""Judges the largest batch that runs."""

from statistics import median

from inferdiff import words
from inferdiff.probes.batches.record import Batch, Batches
from inferdiff.probes.pair import Pair, Side
from inferdiff.records.finding import BatchResult, Observation
from inferdiff.records.names import Verdict

_MUCH_EXTRA = (2, 64 << 20)  # times the input, and bytes


def max_batch(batches: list[Batch]) -> int:
    return max((batch.size for batch in batches if batch.status == "ok"), default=0)


def describe(side: Side) -> None:
    case, record = side.case, side.record(Batches)
    case.max_batch = max_batch(record.batches) if record else None
    if record and record.batches and not case.max_batch and case.status == "ok":
        case.warnings.append(
            f"{case.model} runs at none of its `batches`: {words.first_line(record.batches[0].message)}"
        )
    for batch in record.batches if record else ():
        extra = batch.extra_bytes / batch.input_bytes if batch.extra_bytes is not None and batch.input_bytes else None
        throughput = batch.size / median(batch.samples_s) if batch.samples_s else None
        memory = batch.peak_memory_bytes, batch.gpu_memory_bytes
        case.batches.append(BatchResult(batch.size, batch.status, batch.message, *memory, extra, throughput))
        if (
            batch.size == case.max_batch
            and (extra or 0) >= _MUCH_EXTRA[0]
            and (batch.extra_bytes or 0) >= _MUCH_EXTRA[1]
        ):
            summary = f"At batch {batch.size} it needs {extra:.1f}× its input in extra memory."
            case.observations.append(Observation("extra_memory", summary))


def compare(pair: Pair) -> None:
    before, after = (case.max_batch for case in pair.cases)
    if before is not None and after is not None and (before or after):
        verdict: Verdict = "same" if before == after else "regressed" if after < before else "improved"
        what = f"is {after} in both" if before == after else f"went from {before} to {after}"
        pair.add("max_batch", verdict, f"the largest batch that runs {what}", ratio=after / before if before else None)
