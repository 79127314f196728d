"""A job of Snakemake's, and the tasks that it runs."""

from typing import Generic, TypeVar

from msgspec import Struct

from inferdiff.records.comparison import RISK, Comparison
from inferdiff.records.model import Model
from inferdiff.records.settings import Limits
from inferdiff.records.task import Task
from inferdiff.records.tolerance import Tolerance

Record = TypeVar("Record")


class PlannedTask(Struct, kw_only=True):
    """A task, and how much effort it may take. A change of the effort alone keeps what was measured."""

    task: Task
    result: str  # its file in the store
    title: str
    model: str
    version: str  # with its framework; empty for timing, which has all versions
    tolerance: Tolerance
    memory_mb: int  # estimates, for the scheduler
    seconds: float
    budget_s: float = 0
    comparisons: list[Comparison] = []
    risk: float = RISK
    timed: bool = False  # no other job may run beside it
    callers: int = 1  # inferences that run at once
    baseline_results: list[str] = []  # after a hang, they say how long to wait


class Job(Struct, kw_only=True):
    rule: str
    name: str  # its wildcards, joined by slashes
    tasks: list[PlannedTask]
    limits: Limits
    leak_budget_s: float
    installer: str
    cache: str
    cluster: bool
    forced: bool = False  # it measures again what was stored before this run
    most_memory_mb: int = 0  # on a cluster, what its last attempt gets

    @property
    def timed(self) -> bool:
        return self.tasks[0].timed

    @property
    def on_cuda(self) -> bool:
        return self.tasks[0].task.on_cuda

    @property
    def threads(self) -> int:
        return max(subject.cores * one.callers for one in self.tasks for subject in one.task.subjects.values())

    @property
    def memory_mb(self) -> int:
        return max(planned.memory_mb for planned in self.tasks)

    @property
    def budget_s(self) -> float:
        return sum(max(planned.budget_s, planned.seconds) for planned in self.tasks)

    @property
    def processes(self) -> int:
        """The most that are alive at once."""
        return max(len(planned.task.subjects) for planned in self.tasks)


class EnvironmentJob(Struct, Generic[Record]):
    record: Record  # an install record
    result: str
    cache: str
    cluster: bool


class ModelJob(Struct):
    models: dict[str, Model]  # by the path of the record
    pending: list[str]
