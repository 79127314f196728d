"""The plan: every case, and the tasks that measure it."""

from typing import Literal

from msgspec import Struct

from inferdiff.config.schema import Config
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import Request
from inferdiff.records.comparison import RISK
from inferdiff.records.gate import Check, Gate
from inferdiff.records.hunt import Suspects
from inferdiff.records.job import PlannedTask
from inferdiff.records.model import Model
from inferdiff.records.settings import Sources
from inferdiff.records.task import Subject


class Environment(Struct):
    record: InstallRecord
    where: str  # its place in the config
    peers: list[Request] = []  # with the same packages of the user's, on each version, the baseline first

    @property
    def request(self) -> Request:
        return self.record.request


class PlannedCase(Struct):
    model: str
    framework: str
    version: str
    target: str
    requested: bool  # false for a target that is only taken where it exists
    subject: Subject | None = None
    results: dict[str, str] = {}  # by kind of task
    skipped: tuple[Literal["unavailable", "failed"], str] | None = None
    variant_of: str | None = None

    @property
    def label(self) -> str:
        """Its name in the timing task, which a model shares with its variants."""
        return f"{self.framework} {self.version}" + (f", {self.model}" if self.variant_of else "")


class Plan(Struct):
    config: Config
    sources: Sources
    cluster_gpus: list[str] | None  # None for a run on this machine
    cache: str
    gate: Gate
    environments: dict[str, Environment] = {}  # by the path of the record
    models: dict[str, Model] = {}  # by the path of the record
    cases: list[PlannedCase] = []
    tasks: dict[str, PlannedTask] = {}  # by result
    checks: list[Check] = []
    config_hashes: dict[str, str] = {}
    warnings: list[str] = []
    stand_ins: list[tuple[str, str, str]] = []  # a framework, a version that the index lacks for CUDA, and the next
    risk: float = RISK  # less where many models were tried to find these
    # The rest is for a hunt, which is planned again once its search has named the suspects.
    searches: dict[str, PlannedTask] = {}  # by result
    unsearched: list[PlannedCase] = []
    suspects: Suspects | None = None

    @property
    def cluster(self) -> bool:
        return self.cluster_gpus is not None

    @property
    def awaits_search(self) -> bool:
        return self.config.hunt is not None and self.suspects is None

    @property
    def models_by_name(self) -> dict[str, Model]:
        return {case.model: self.models[case.subject.model] for case in self.cases if case.subject}


class FollowUps(Struct):
    """What judging asks for next."""

    tasks: dict[str, PlannedTask]  # by result
    final: bool  # false while a verdict still waits for its cross-check
