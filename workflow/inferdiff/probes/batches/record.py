"""What the sweep over batch sizes stores."""

from msgspec import Struct

from inferdiff.records.measurement import Measurement
from inferdiff.records.names import Status


class Batch(Struct, omit_defaults=True):
    size: int
    status: Status
    message: str | None = None
    input_bytes: int | None = None
    peak_memory_bytes: int | None = None
    gpu_memory_bytes: int | None = None
    extra_bytes: int | None = None  # what inference adds to the loaded model and the input, on the target
    samples_s: list[float] = []


class Batches(Measurement, kw_only=True):
    batches: list[Batch] = []
