"""What a comparator is given: one version with its measurements, and a pair of those."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from inferdiff import words
from inferdiff.config.schema import Config
from inferdiff.files import digest
from inferdiff.probes.registry import PROBE_OF, TITLES
from inferdiff.records.finding import Case, Finding
from inferdiff.records.measurement import Measurement
from inferdiff.records.model import Model
from inferdiff.records.names import Verdict
from inferdiff.records.outputs import CrossCheck
from inferdiff.records.task import Subject
from inferdiff.records.timing import Alternation
from inferdiff.records.tolerance import Tolerance

T = TypeVar("T")
MORE_BUDGET = 4  # times the budget, in the command that samples more


class Side(Struct):
    case: Case
    label: str  # in a timing
    tolerance: Tolerance
    records: dict[str, Any]  # by probe
    subject: Subject | None = None
    model: Model | None = None
    variant_of: str | None = None
    _derived: dict[object, Any] = {}

    @property
    def measurements(self) -> dict[str, Measurement]:
        return {
            name: one.versions[self.label] if isinstance(one, Alternation) else one
            for name, one in self.records.items()
        }

    def record(self, kind: type[T], whole: bool = True) -> T | None:
        """Of the probe that stores this kind, if it ran to its end or need not be `whole`."""
        for name, record in self.records.items():
            if isinstance(record, kind) and self.case.status != "unavailable":
                return None if whole and self.measurements[name].status != "ok" else record
        return None

    def once(self, derive: Callable[["Side"], T]) -> T:
        """For what is costly to work out, and is needed in each pair."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        derived: T = self._derived[derive]
        return derived


class Setting(Struct):
    """What the pairs of one run share."""

    config: Config
    risk: float
    required: list[str]  # the aspects that the gate needs an answer on for every model


class More(Struct):
    """What would settle an inconclusive finding."""

    key: str  # of the config, under which the budget stands
    budget_s: int
    gate: list[str] = []


class Pair(Struct):
    """Two cases that differ in their version or, for a variant, in their model's file."""

    setting: Setting
    baseline: Side
    candidate: Side
    cross_check: CrossCheck | None = None
    findings: dict[str, Finding] = {}  # by aspect
    witnesses: dict[str, str] = {}  # by aspect, the probe that saw the regression, where any probe can
    wants: dict[str, More] = {}  # by aspect

    @property
    def of_variant(self) -> bool:
        return self.baseline.case.model != self.candidate.case.model

    @property
    def tolerance(self) -> Tolerance:
        return self.candidate.tolerance

    @property
    def cases(self) -> tuple[Case, Case]:
        return self.baseline.case, self.candidate.case

    @property
    def names(self) -> tuple[str, str]:
        a, b = self.cases
        return (a.model, b.model) if self.of_variant else (a.version, b.version)

    @property
    def title(self) -> str:
        (a, b), on_target = self.cases, words.on_target(self.candidate.case.target)
        if self.of_variant:
            return f"{b.model} against {a.model} on {words.version(b.framework, b.version)}{on_target}"
        return f"{b.model} on {words.version(b.framework, a.version)} → {b.version}{on_target}"

    def records(self, kind: type[T]) -> tuple[T, T] | None:
        first, second = self.baseline.record(kind), self.candidate.record(kind)
        return None if first is None or second is None else (first, second)

    def _hardware(self, aspect: str) -> set[str]:
        probe = PROBE_OF.get(aspect)
        sides = (side.measurements for side in (self.baseline, self.candidate))
        return {
            (own.get(probe.name if probe else "") or next(iter(own.values()))).origin.host.kind for own in sides if own
        }

    def add(self, aspect: str, verdict: Verdict, what: str, **more: Any) -> Finding:
        """Replaces an earlier finding on that aspect."""
        if (aspect, verdict) != ("status", "same") and len(kinds := self._hardware(aspect)) > 1:
            verdict, more = "inconclusive", {}
            what = (
                f"{TITLES[aspect]} is inconclusive, as they ran on different hardware: {' and '.join(sorted(kinds))}. "
                "Choose a partition or a GPU type of one kind"
            )
        case = self.candidate.case
        self.findings[aspect] = Finding(
            id=digest(case.model, case.framework, case.target, aspect, *self.names, length=8),
            model=case.model,
            framework=case.framework,
            target=case.target,
            aspect=aspect,
            baseline=self.names[0],
            candidate=self.names[1],
            verdict=verdict,
            summary=f"{self.title}: {what.rstrip('.')}.",
            **more,
        )
        return self.findings[aspect]
