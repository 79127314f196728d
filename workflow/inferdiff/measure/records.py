"""What the files in `results/` hold."""

from typing import Literal

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.machine import Host
from inferdiff.plan.records import Subject
from inferdiff.plan.schema import Limits

Status = Literal["ok", "failed", "crashed", "timeout", "out_of_memory", "unavailable"]
Phase = Literal["import", "load", "first_inference", "steady", "release"]


class Origin(Struct):
    inferdiff: str
    date: str
    host: Host
    lock_hash: str | None  # or the fingerprint of the user's own environment
    model_hash: str
    settings: Subject
    limits: Limits


class InEffect(Struct):
    """As the framework reported it."""

    version: str | None = None
    device: str | None = None
    precision: str | None = None
    tf32: bool | None = None
    cpu_layers: list[str] | None = None  # on CUDA, those that fell back


class Measurement(Struct, kw_only=True):
    format: int = FORMAT
    status: Status = "ok"
    message: str | None = None
    origin: Origin
    in_effect: InEffect
    warnings: list[str] = []


class Snapshot(Struct, omit_defaults=True):
    resident_bytes: int
    peak_bytes: int  # since the snapshot before
    anonymous_bytes: int
    heap_bytes: int
    threads: int
    descriptors: int
    time_s: float = 0
    gpu_bytes: int | None = None  # both less the bare context
    gpu_peak_bytes: int | None = None


class Tensor(Struct):
    name: str
    shape: list[int]
    dtype: str
    all_zero: bool
    finite: bool


class OutputRun(Struct):
    threads: int
    file: str  # an .npz with the arrays in the order of `tensors`
    tensors: list[Tensor]


class Outputs(Measurement, kw_only=True):
    runs: list[OutputRun] = []


class MemoryRun(Struct):
    phases: dict[Phase, Snapshot]
    timeline: list[tuple[float, int]]  # seconds and resident bytes
    library_bytes: int = 0  # resident, in the steady state

    @property
    def peak_bytes(self) -> int:
        return max(phase.peak_bytes for phase in self.phases.values())

    @property
    def gpu_peak_bytes(self) -> int | None:
        peaks = [phase.gpu_peak_bytes for phase in self.phases.values() if phase.gpu_peak_bytes is not None]
        return max(peaks, default=None)


class Memory(Measurement, kw_only=True):
    runs: list[MemoryRun] = []


Series = list[tuple[int, Snapshot]]  # after so many repeats, and a trim


class Leak(Measurement, kw_only=True):
    imported: Snapshot | None = None
    released: Snapshot | None = None
    trimmed: Snapshot | None = None
    inferences: Series = []
    loads: Series = []


class Layer(Struct):
    name: str
    operator: str
    samples_s: list[float]


class Layers(Measurement, kw_only=True):
    layers: list[Layer] = []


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


class Process(Struct):
    """One fresh process of one round."""

    load_s: float
    first_inference_s: float
    warm_up_s: list[float] = []
    turns_s: list[list[float]] = []  # turn n of each version lies in the round's cycle n
    steady_from: int = 0  # the first turn after warm-up
    cpu_s: float = 0  # during the turns
    major_faults: int = 0


Round = dict[str, Process]  # by label


class Timing(Struct, kw_only=True):
    format: int = FORMAT
    versions: dict[str, Measurement]  # by label
    schedule: Literal["inferences", "processes"]  # what alternates
    rounds: list[Round]
    budget_s: float
    wall_s: float
    warnings: list[str]
    clocks_mhz: list[int] = []  # the card's, after each round
