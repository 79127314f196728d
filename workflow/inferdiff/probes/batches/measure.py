"""The sweep over batch sizes."""

from inferdiff.probes.launch import Launch
from inferdiff.probes.process import ProbeError, ProbeProcess
from inferdiff.records.measurement import Batch, Batches


def _run(launch: Launch, size: int) -> Batch:
    with ProbeProcess(launch, watch_gpu=True) as probe:
        input_bytes = probe.ready(batch=size)
        probe.call("load")
        loaded = probe.snapshot()
        probe.first_inference()
        samples = probe.call("infer", count=20, seconds=0.5)["samples_s"]
        done = probe.snapshot()
    batch = Batch(size, "ok", None, input_bytes, max(loaded.peak_bytes, done.peak_bytes), samples_s=samples)
    if launch.in_effect.device != "CUDA":
        batch.extra_bytes = max(done.peak_bytes - loaded.resident_bytes, 0)
    elif done.gpu_peak_bytes is not None:
        batch.gpu_memory_bytes = max(loaded.gpu_peak_bytes or 0, done.gpu_peak_bytes)
        batch.extra_bytes = max(done.gpu_peak_bytes - (loaded.gpu_bytes or 0) - input_bytes, 0)
    return batch


def measure(launch: Launch, result: Batches, sizes: list[int], alone: bool) -> None:
    result.batches = []
    for size in sizes:
        if result.batches and result.batches[-1].status == "out_of_memory":
            result.batches.append(Batch(size, "out_of_memory", "Not tried: a smaller batch did not fit."))
            continue
        try:
            result.batches.append(_run(launch, size))
        except ProbeError as error:
            if error.status == "unavailable" or (error.doubtful and not alone):
                raise
            result.batches.append(Batch(size, error.status, error.message))
