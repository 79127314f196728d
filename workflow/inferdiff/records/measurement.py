"""What the files in `results/` hold."""

from msgspec import Struct, field

from inferdiff.files import FORMAT
from inferdiff.records.hardware import Host
from inferdiff.records.names import Phase, Status
from inferdiff.records.settings import Limits
from inferdiff.records.task import Subject


class Origin(Struct):
    inferdiff: str
    date: str
    host: Host
    lock_hash: str | None  # or the fingerprint of the user's own environment
    model_hash: str
    settings: Subject
    limits: Limits
    inputs_hash: str | None = None  # of the input tensors as they were written


class Usage(Struct):
    """How near a measurement came to its limits."""

    peak_bytes: int = 0
    longest_s: float = 0  # of one load or inference


class InEffect(Struct):
    """As the framework reported it."""

    version: str | None = None
    device: str | None = None
    precision: str | None = None
    tf32: bool | None = None
    cpu_layers: list[str] | None = None  # on CUDA, those that fell back
    commit: str | None = None  # that the framework was built from
    ignored_options: list[str] = []  # a sentence for each option that this release lacks or ignores


class Measurement(Struct, kw_only=True):
    format: int = FORMAT
    status: Status = "ok"
    message: str | None = None
    origin: Origin
    in_effect: InEffect
    warnings: list[str] = []
    usage: Usage = field(default_factory=Usage)
    spent_budget_s: float | None = None  # set where the budget ended it
    retry: bool = False  # the cause may lie in the machine, so the next run measures it again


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
