"""The plan: every case, and the jobs that measure it."""

from typing import Literal

from msgspec import Struct

from inferdiff.config.schema import Config
from inferdiff.envs.lock import Request
from inferdiff.records.model import Model
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Sources
from inferdiff.records.task import Subject

Kind = Literal["outputs", "memory", "latency", "leak", "layers", "batches", "switches", "nodes"]


class Job(Struct):
    kind: Kind
    title: str
    subjects: dict[str, Subject]  # by label; only timing and explaining have more than one
    memory_mb: int  # an estimate, for the scheduler
    budget_s: float = 0
    batches: list[int] = []
    aspects: list[str] = []  # those that an explaining job looks into
    reads: list[str] = []  # the measurements that it starts from
    ratios: dict[str, float] = {}  # by aspect, the smallest regression that it explains

    @property
    def subject(self) -> Subject:
        return next(iter(self.subjects.values()))

    @property
    def on_cuda(self) -> bool:
        return on_cuda(self.subject.target)


class Environment(Struct):
    request: Request
    where: str  # its place in the config


class PlannedCase(Struct):
    model: str
    framework: str
    version: str
    target: str
    requested: bool  # false for a target that is only taken where it exists
    subject: Subject | None = None
    results: dict[str, str] = {}  # by kind of job
    skipped: tuple[Literal["unavailable", "failed"], str] | None = None

    @property
    def label(self) -> str:
        return f"{self.framework} {self.version}"


class Plan(Struct):
    config: Config
    sources: Sources
    cluster: bool
    cache: str
    environments: dict[str, Environment] = {}  # by receipt
    models: dict[str, Model] = {}  # by receipt
    cases: list[PlannedCase] = []
    jobs: dict[str, Job] = {}  # by result

    @property
    def models_by_name(self) -> dict[str, Model]:
        return {case.model: self.models[case.subject.model] for case in self.cases if case.subject}
