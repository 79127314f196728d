"""The sweep over batch sizes."""

from inferdiff.probes.batches.record import Batch, Batches
from inferdiff.probes.launch import Launch
from inferdiff.probes.outputs import passes
from inferdiff.probes.process import ProbeError, ProbeProcess, attempt
from inferdiff.records.outputs import Pass
from inferdiff.workloads import shapes


def _run(launch: Launch, size: int, seen: Pass) -> Batch:
    with ProbeProcess(launch, watch_gpu=True) as probe:
        input_bytes = probe.ready(batch=size)
        probe.call("load")
        loaded = probe.snapshot()
        probe.first_inference()
        samples = probe.call("infer", count=20, seconds=0.5)["samples_s"]
        done = probe.snapshot()
        try:
            passes.add_first_again(probe, shapes.batch_label(size), seen)
        except ProbeError as error:
            if error.status != "out_of_memory":  # our copy of the outputs is no part of the model's needs
                raise
    batch = Batch(size, "ok", None, input_bytes, max(loaded.peak_bytes, done.peak_bytes), samples_s=samples)
    if launch.in_effect.device != "CUDA":
        batch.extra_bytes = max(done.peak_bytes - loaded.resident_bytes, 0)
    elif done.gpu_peak_bytes is not None:
        batch.gpu_memory_bytes = max(loaded.gpu_peak_bytes or 0, done.gpu_peak_bytes)
        batch.extra_bytes = max(done.gpu_peak_bytes - (loaded.gpu_bytes or 0) - input_bytes, 0)
    peak = launch.note_peak(f"at batch {size}", max(loaded.private_peak_bytes, done.private_peak_bytes))
    peak.mapped_bytes, peak.gpu_bytes = done.mapped_bytes, batch.gpu_memory_bytes
    peak.sample = shapes.batch_label(size)
    return batch


def measure(launch: Launch, result: Batches, sizes: list[int]) -> None:
    result.seen = Pass(launch.subject.threads, [], [])
    for size in sizes:
        with attempt(launch, f"at batch {size}", shapes.batch_label(size)) as tried:
            if result.batches and result.batches[-1].status == "out_of_memory":
                raise ProbeError("out_of_memory", "Not tried: a smaller batch did not fit.")
            result.batches.append(_run(launch, size, result.seen))
        if tried.status != "ok":
            result.batches.append(Batch(size, tried.status, tried.message))
            tried.aspect = "max_batch" if tried.status == "out_of_memory" else None
