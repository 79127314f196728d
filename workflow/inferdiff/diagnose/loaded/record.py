"""What became of a program's models when they ran alone, and what that says of the program's finding."""

from collections.abc import Iterable

from inferdiff.records.explanation import Explanation
from inferdiff.records.finding import Finding, Findings

_FAULTS = ("status", "outputs")  # A program can turn either into the other.


class RunAlone(Explanation, kw_only=True):
    report: Findings | None = None  # Each model goes by the path of its file.
    left_out: dict[str, str] = {}  # by path, why it could not run alone
    generated: list[str] = []  # the models whose inputs were not seen, and had to be generated

    def bearing_on(self, aspects: Iterable[str]) -> list[Finding]:
        """Those that regressed come first, and among them the largest."""
        wanted = {alike for aspect in aspects for alike in (_FAULTS if aspect in _FAULTS else [aspect])}
        found = [one for one in (self.report.findings if self.report else []) if one.aspect in wanted]
        return sorted(found, key=lambda one: (one.verdict != "regressed", -max(r := one.ratio or 1, 1 / r)))

    def cause_of(self, finding: Finding) -> Finding | None:
        return next((one for one in self.bearing_on([finding.aspect]) if one.verdict == "regressed"), None)
