"""Which findings decide the exit code."""

from msgspec import Struct

from inferdiff.records.finding import Finding
from inferdiff.records.names import Aspect

_NEEDS_AN_ANSWER: list[Aspect] = ["status", "outputs", "latency", "peak_memory", "gpu_memory", "leak"]
_FAILS_ONLY: list[Aspect] = ["latency_p99", "cpu_time"]  # a busy machine can keep these from being decided


class Gate(Struct):
    aspects: list[Aspect]  # a regression in one of these fails the gate
    required: list[Aspect]  # one of these that stays undecided is a doubt

    @classmethod
    def of(cls, named: list[Aspect] | None) -> "Gate":
        return cls(_NEEDS_AN_ANSWER + _FAILS_ONLY, _NEEDS_AN_ANSWER) if named is None else cls(named, named)

    def __contains__(self, aspect: object) -> bool:
        return aspect in self.aspects

    def fails(self, finding: Finding) -> bool:
        return finding.aspect in self.aspects and finding.verdict == "regressed" and not finding.accepted

    def doubts(self, finding: Finding) -> bool:
        return finding.aspect in self.required and finding.verdict == "inconclusive" and not finding.no_worse
