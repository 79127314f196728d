"""What `findings.json` holds."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from inferdiff.files import FORMAT
from inferdiff.records.explanation import Bisection, Workaround
from inferdiff.records.gate import Check
from inferdiff.records.hardware import Host
from inferdiff.records.hunt import HuntSummary
from inferdiff.records.leak import LeakResult
from inferdiff.records.model import InputUsed
from inferdiff.records.names import Phase, Status, Verdict
from inferdiff.records.outputs import OutputDifference
from inferdiff.records.settings import Sources
from inferdiff.records.tolerance import Tolerance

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
    "shape_cache",
    "mixed_answers",
]


class Observation(Struct):
    kind: ObservationKind
    summary: str
    expected: bool = False  # of a failure: the model is invalid on purpose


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
    failed_samples: list[str] = []  # also shapes and batch sizes; "" stands for any other setting
    imported_version: str | None = None
    commit: str | None = None
    device: str | None = None
    precision: str | None = None
    tf32: bool | None = None
    cpu_layers: list[str] | None = None
    latency_s: float | None = None
    latency_range_s: Interval | None = None  # the fastest and the slowest process
    latency_p95_s: float | None = None
    latency_p99_s: float | None = None
    throughput_per_s: float | None = None
    callers: int | None = None  # and the two figures with so many at once
    concurrent_per_s: float | None = None
    concurrent_p99_s: float | None = None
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
    measured: str | None = None  # the date of its newest result
    machine: str | UnsetType = UNSET  # in a merged report


class Suspect(Struct, omit_defaults=True):
    """A layer, or all layers of one operator."""

    name: str
    operator: str
    baseline_s: float | None = None
    candidate_s: float | None = None
    share: float | None = None  # of all the time that was gained or lost in its direction
    beyond_noise: bool | None = None


class Finding(Struct, kw_only=True):
    id: str
    model: str
    framework: str
    target: str
    aspect: str
    baseline: str
    candidate: str
    verdict: Verdict
    no_worse: bool = False  # a regression beyond the tolerance is ruled out
    ratio: float | None = None
    interval: Interval | None = None
    confidence: float | None = None
    summary: str
    phase: Phase | None = None
    outputs: list[OutputDifference] = []
    packages: list[str] = []  # those to blame, once that was measured
    blamed_model: str | None = None  # of a program, the file of the model that regresses alone too
    layers: list[Suspect] = []
    operators: list[Suspect] = []
    workarounds: list[Workaround] = []
    notes: list[str] = []
    command: str | None = None  # the next step: sample more, or bisect
    accepted: str | None = None  # the reason
    worst_sample: str | None = None
    step: int | None = None  # of a model with state, the first at which the outputs differ
    tolerance: float | None = None  # the share that a ratio may pass 1 by, with any floor counted in
    results: dict[str, str] = {}  # by kind, the files of what explains it
    samples: list[str] = []  # those whose outputs differ
    worst_ratio: float | None = None  # where another probe met a larger one
    relative_error: float | None = None  # of outputs that differ in their values alone; what `up_to` limits
    follows: str | None = None  # the aspect whose acceptance covers this finding too
    machine: str | UnsetType = UNSET  # in a merged report
    against: list[str] | UnsetType = UNSET  # there, the machines that its outputs were compared with

    def __post_init__(self) -> None:
        self.no_worse |= self.verdict in ("same", "improved")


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


class Variant(Struct, kw_only=True):
    """A variant against its model, on one version. Each ratio is the variant's figure over the model's."""

    model: str
    variant: str
    framework: str
    version: str
    target: str
    size_ratio: float | None
    findings: list[Finding]  # their `baseline` and `candidate` name the two models
    summary: str


class Choice(Struct, kw_only=True):
    """One way to run a model: a framework's newest sound version, a variant and a number of threads."""

    model: str
    target: str
    variant: str  # the model itself, or one of its variants
    framework: str
    version: str
    threads: int
    latency_s: float | None
    peak_memory_bytes: int | None
    obstacle: str | None = None  # why it cannot be recommended
    recommended: bool = False
    summary: str = ""  # of the recommended one


class ChangedPackages(Struct):
    """Between the environments of two versions."""

    framework: str
    baseline: str
    candidate: str
    target: str
    models: list[str]
    packages: dict[str, tuple[str | None, str | None]]  # by name, each one's release before and after


class Run(Struct):
    id: str  # sorts by date
    started: str
    machine: Host  # where Snakemake ran


class Machine(Struct):
    """One of the runs in a merged report."""

    name: str
    run: Run
    exit_code: int
    report: str  # its own page, from the merged one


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
    variants: list[Variant] = []
    choices: list[Choice] = []  # of each model and target, the best first
    about: dict[str, str] = {}  # what each built-in model is
    hunt: HuntSummary | None = None
    bisections: list[Bisection] = []
    warnings: list[str] = []  # about the config
    tolerances: dict[str, Tolerance] = {}  # of each model that has a regression
    checks: list[Check] = []
    changed_packages: list[ChangedPackages] = []
    pins: list[str] = []  # with which the rest of an upgrade was seen to pass
    run: Run | None = None
    config_hashes: dict[str, str] = {}  # of the keys that say what is measured, so that `check` notices a change
    machines: list[Machine] | UnsetType = UNSET
