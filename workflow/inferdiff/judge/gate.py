"""Turns findings into an exit code."""

from msgspec import Struct

from inferdiff.config.schema import Acceptance, Config
from inferdiff.judge import words
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.names import Aspect


class Outcome(Struct):
    gated: list[Finding]
    regressions: list[Finding]  # that are not accepted
    gaps: list[str]  # cases that should have been measured, and were not

    @property
    def doubts(self) -> list[str]:
        return [one.summary for one in self.gated if one.verdict == "inconclusive"] + self.gaps

    @property
    def exit_code(self) -> int:
        return 1 if self.regressions else 3 if self.doubts else 0


def _covers(rule: Acceptance, finding: Finding) -> bool:
    same = (rule.model, rule.aspect) == (finding.model, finding.aspect)
    if not same or rule.framework not in (None, finding.framework) or rule.target not in (None, finding.target):
        return False
    if rule.up_to is None or finding.ratio is None:
        return rule.up_to is None
    return finding.ratio >= rule.up_to if finding.aspect == "max_batch" else finding.ratio <= rule.up_to


def accept(findings: Findings, config: Config) -> None:
    for finding in findings.findings:
        rules = config.accept if finding.verdict == "regressed" else []
        finding.accepted = next((rule.reason or "accepted" for rule in rules if _covers(rule, finding)), None)


def outcome(findings: Findings, gate: list[Aspect]) -> Outcome:
    ends = {(name, versions[0], versions[-1]) for name, versions in findings.versions.items()}
    gated = [
        one for one in findings.findings if (one.framework, one.baseline, one.candidate) in ends and one.aspect in gate
    ]
    gaps = [
        f"{words.version(case.framework, case.version)} on {case.target} was not measured, because "
        f"{words.first_line(case.message)}"
        for case in findings.cases
        if case.requested
        and case.status == "unavailable"
        and case.version in (findings.versions[case.framework][0], findings.versions[case.framework][-1])
    ]
    running = {case.model for case in findings.cases if case.status == "ok"}
    gaps += [f"{case.model} runs on no version." for case in findings.cases if case.model not in running]
    regressions = [one for one in gated if one.verdict == "regressed" and not one.accepted]
    return Outcome(gated, regressions, list(dict.fromkeys(gaps)))
