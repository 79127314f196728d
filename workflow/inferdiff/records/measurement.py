"""What the files in `results/` hold."""

from msgspec import Struct, field

from inferdiff.files import FORMAT
from inferdiff.records.hardware import Host
from inferdiff.records.names import Status
from inferdiff.records.outputs import Pass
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
    reads: str | None = None  # of a program, the folder that lists the files which it uses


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
    models: list[str] = []  # the files that a program loaded
    is_nested: bool = False  # whether its outputs are the parts of what a function returned
    remembers: bool = False  # whether a function answers a sample that it has met before without the framework


class Attempt(Struct, omit_defaults=True):
    """How a probe fared at one setting, such as a shape, a batch size or a number of threads."""

    status: Status = "ok"
    message: str | None = None
    sample: str | None = None  # the inputs that it failed on
    may_pass: bool = False
    aspect: str | None = None  # one that measures this same failure


class Peak(Struct, omit_defaults=True):
    """The most memory that a probe met at one setting, without libraries and other mapped files."""

    private_bytes: int = 0
    mapped_bytes: int = 0  # what it leaves out
    gpu_bytes: int | None = None
    reached_after: int = 0  # so many repeats
    out_of: int = 0
    times: int = 0  # how often it was met
    sample: str | None = None
    in_passing: bool = False  # by a probe that is not there to measure memory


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
    # Whatever a probe sees counts, so each can add to the evidence on status, peak memory and outputs.
    attempts: dict[str, Attempt] = {}  # by a phrase for the setting, such as "at batch 4"
    peaks: dict[str, Peak] = {}  # by the same kind of phrase
    seen: Pass | None = None

    @property
    def statuses(self) -> set[Status]:
        return {self.status, *(tried.status for tried in self.attempts.values())}


class Snapshot(Struct, omit_defaults=True):
    resident_bytes: int
    peak_bytes: int  # since the snapshot before
    anonymous_bytes: int
    heap_bytes: int | None = None  # A system may not count these three.
    threads: int | None = None
    descriptors: int | None = None
    time_s: float = 0
    gpu_bytes: int | None = None  # both less the bare context
    gpu_peak_bytes: int | None = None

    @property
    def mapped_bytes(self) -> int:
        return self.resident_bytes - self.anonymous_bytes

    @property
    def private_peak_bytes(self) -> int:
        return self.peak_bytes - self.mapped_bytes


Series = list[tuple[int, Snapshot]]  # after so many repeats, and a trim
