"""What `findings.json` holds."""

from typing import Literal

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.frameworks import SwitchValue
from inferdiff.judge.sequential import Verdict
from inferdiff.measure.records import Phase, Status
from inferdiff.plan.config import Sources
from inferdiff.plan.schema import Aspect

Interval = tuple[float, float]
ObservationKind = Literal[
    "fails",
    "leak",
    "retained",
    "extra_memory",
    "blank_outputs",
    "random_outputs",
    "thread_outputs",
    "cpu_fallback",
]


class Observation(Struct):
    kind: ObservationKind
    summary: str


class Retention(Struct):
    libraries_bytes: int
    allocator_bytes: int
    heap_bytes: int
    other_bytes: int


class LeakResult(Struct):
    verdict: Literal["leak", "retained", "none", "inconclusive"]
    bytes_per_inference: int = 0
    bytes_per_load: int = 0
    retained_bytes: int = 0
    retained: Retention | None = None
    other_rates: dict[str, float] = {}  # such as `descriptors_per_load`
    detectable_bytes_per_inference: int | None = None
    detectable_bytes_per_load: int | None = None


class PhaseMemory(Struct):
    resident_bytes: int
    peak_bytes: int
    gpu_peak_bytes: int | None


class BatchResult(Struct):
    size: int
    status: Status
    message: str | None
    peak_memory_bytes: int | None
    gpu_memory_bytes: int | None
    extra_input_multiple: float | None
    throughput_per_s: float | None


class Case(Struct, kw_only=True):
    model: str
    framework: str
    version: str
    target: str
    requested: bool
    status: Status = "ok"
    message: str | None = None
    observations: list[Observation] = []
    warnings: list[str] = []
    not_measured: dict[str, str] = {}  # by probe, the reason
    imported_version: str | None = None
    device: str | None = None
    precision: str | None = None
    tf32: bool | None = None
    cpu_layers: list[str] | None = None
    latency_s: float | None = None
    latency_range_s: Interval | None = None  # the fastest and the slowest process
    latency_p95_s: float | None = None
    latency_p99_s: float | None = None
    throughput_per_s: float | None = None
    cpu_time_s: float | None = None
    first_inference_s: float | None = None
    load_time_s: float | None = None
    peak_memory_bytes: int | None = None
    peak_memory_interval_bytes: Interval | None = None
    gpu_memory_bytes: int | None = None
    phases: dict[Phase, PhaseMemory] = {}
    leak: LeakResult | None = None
    batches: list[BatchResult] = []
    max_batch: int | None = None
    results: dict[str, str] = {}  # by probe, its file


class OutputDifference(Struct):
    name: str
    threads: int
    differs: Literal["missing", "shape", "dtype", "finiteness", "values"] | None = None
    detail: str | None = None
    max_absolute_error: float | None = None
    max_relative_error: float | None = None  # over the baseline's largest value
    allowed_error: float | None = None
    cosine_similarity: float | None = None
    top1_agreement: float | None = None


class Suspect(Struct, omit_defaults=True):
    """A layer, or all layers of one operator."""

    name: str
    operator: str
    baseline_s: float | None = None
    candidate_s: float | None = None
    share: float | None = None  # of all the time that was gained or lost in its direction
    beyond_noise: bool | None = None


class Workaround(Struct):
    switch: str
    value: SwitchValue
    code: str
    recovered: float  # the share of the regression
    summary: str
    ratios: dict[str, float]  # by aspect, with the switch over without
    peak_memory_bytes: int | None
    latency_s: float | None


class Finding(Struct, kw_only=True):
    id: str
    model: str
    framework: str
    target: str
    aspect: Aspect
    baseline: str
    candidate: str
    verdict: Verdict
    ratio: float | None = None
    interval: Interval | None = None
    confidence: float | None = None
    summary: str
    phase: Phase | None = None
    outputs: list[OutputDifference] = []
    layers: list[Suspect] = []
    operators: list[Suspect] = []
    workarounds: list[Workaround] = []
    notes: list[str] = []
    command: str | None = None  # the next step: sample more, or bisect
    accepted: str | None = None  # the reason


class SideBySide(Struct):
    """A framework's newest version that runs a model, against the first framework's."""

    model: str
    target: str
    framework: str
    version: str
    latency_s: float | None
    peak_memory_bytes: int | None
    outputs_agree: bool | None
    max_relative_error: float | None


class InputUsed(Struct):
    name: str
    dtype: str
    shape: list[int]
    values: str
    guessed: list[str]


class Findings(Struct, kw_only=True):
    format: int = FORMAT
    inferdiff: str
    command: str
    config: Sources
    versions: dict[str, list[str]]
    inputs: dict[str, list[InputUsed]]  # by model
    cases: list[Case]
    findings: list[Finding]
    side_by_side: list[SideBySide]
