"""What is measured."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, field

from inferdiff.files import digest
from inferdiff.records.hunt import Shard
from inferdiff.records.names import Options, SwitchValue, on_cuda


class Subject(Struct):
    """One model in one environment, with all its settings."""

    framework: str
    target: str
    model: str  # the path of the model's record, which holds the hash of its files and inputs
    environment: str  # the path of the install record, which holds the hash of the lock
    threads: int
    switches: dict[str, SwitchValue]
    variables: dict[str, str]  # with a placeholder for each secret
    fingerprint: str | None = None  # of the files that `variables` and `options` name
    options: Options = {}
    option_threads: int = 0  # how many the options ask for, where that is more than `threads`

    @property
    def cores(self) -> int:
        """How many one inference can keep busy."""
        return max(self.threads, self.option_threads)


class HostKind(Struct):
    """The hardware that a task is for. On a cluster, that is what the job asks for."""

    cpu: str  # or the partition
    cores: int
    memory_class: int  # in steps of 41%, since the exact amount varies from boot to boot
    gpu: str | None = field(default=None, name="card")
    system: str | UnsetType = UNSET  # where it is not measured in Linux's own way


class Task(Struct, kw_only=True):
    """All that a measurement may depend on. Limits and budgets are not part of it."""

    kind: str  # a probe, a follow-up task or a hunt's search
    protocol: int  # the version of its method
    subjects: dict[str, Subject]  # by label; only timing and follow-up tasks have more than one
    host: HostKind
    settings: dict[str, Any] = {}  # those of its kind
    shard: Shard | None = None  # of a hunt's search
    # The rest is for follow-up tasks, which look into a finding.
    aspects: list[str] = []
    reads: list[str] = []  # the results that it starts from
    ratios: dict[str, float] = {}  # by aspect, the smallest regression that it explains
    sample: str | None = None  # where the outputs differ most
    step: int | None = None
    tolerance: str | None = None  # the hash of the tolerance that decides whether a fault shows

    @property
    def key(self) -> str:
        return digest(self)

    @property
    def subject(self) -> Subject:
        return next(iter(self.subjects.values()))

    @property
    def on_cuda(self) -> bool:
        return on_cuda(self.subject.target)
