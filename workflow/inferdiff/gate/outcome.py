"""Turns findings into an exit code."""

from msgspec import Struct

from inferdiff import words
from inferdiff.config.schema import Acceptance, Config
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Gate

_WITHOUT_RATIO = ("status", "outputs")


class Outcome(Struct):
    gated: list[Finding]
    regressions: list[Finding]  # that are not accepted
    undecided: list[Finding]  # that are doubts
    gaps: list[str]  # cases that should have been measured, and were not

    @property
    def doubts(self) -> list[str]:
        return [finding.summary for finding in self.undecided] + self.gaps

    @property
    def exit_code(self) -> int:
        return 1 if self.regressions else 3 if self.doubts else 0


def _names(version: str, candidate: str) -> bool:
    """`1.23` also stands for 1.23.2."""
    return f"{candidate}.".startswith(f"{version}.")


def _matches(rule: Acceptance, finding: Finding) -> bool:
    return (
        (rule.model, rule.aspect) == (finding.model, finding.aspect)
        and rule.framework in (None, finding.framework)
        and rule.target in (None, finding.target)
        and (rule.version is None or _names(rule.version, finding.candidate))
    )


def _follows_latency(finding: Finding, findings: list[Finding]) -> str | None:
    """A slower inference also takes more CPU time and has a slower tail. Accepting the one accepts the others."""
    pair = (finding.model, finding.framework, finding.target, finding.baseline, finding.candidate)
    for latency in findings:
        same_pair = (latency.model, latency.framework, latency.target, latency.baseline, latency.candidate) == pair
        if same_pair and latency.aspect == "latency" and latency.ratio and finding.ratio:
            return latency.accepted if finding.ratio <= latency.ratio * (1 + (finding.tolerance or 0)) else None
    return None


def _within(rule: Acceptance, finding: Finding) -> bool:
    if rule.up_to is None or finding.ratio is None:
        return rule.up_to is None
    return finding.ratio >= rule.up_to if finding.aspect == "max_batch" else finding.ratio <= rule.up_to


def _warning(rule: Acceptance, matching: list[Finding]) -> str | None:
    if not matching:
        return "matches no regression. Check its `model`, `aspect` and `version`, or remove it."
    if rule.up_to is None:
        return None
    if rule.aspect in _WITHOUT_RATIO or all(finding.ratio is None for finding in matching):
        return "accepts nothing, because this finding has no ratio to compare with `up_to`. Remove `up_to`."
    if rule.up_to >= 1 if rule.aspect == "max_batch" else rule.up_to <= 1:
        return f"accepts nothing with `up_to: {rule.up_to:g}`. That is a ratio: 1.5 allows 50% more."
    return None


def accept(findings: Findings, config: Config) -> list[str]:
    """Marks the accepted findings. Returns a warning for each entry of `accept` that has no effect."""
    for finding in findings.findings:
        finding.accepted = None
    regressed = [finding for finding in findings.findings if finding.verdict == "regressed"]
    warnings = []
    for index, rule in enumerate(config.accept):
        matching = [finding for finding in regressed if _matches(rule, finding)]
        for finding in matching:
            if _within(rule, finding):
                finding.accepted = finding.accepted or rule.reason or "accepted"
        if warning := _warning(rule, matching):
            warnings.append(f"accept[{index}] ({rule.model}, {rule.aspect}) {warning}")
    for finding in regressed:
        if finding.aspect in ("latency_p99", "cpu_time"):
            finding.accepted = finding.accepted or _follows_latency(finding, regressed)
    return warnings


def baselines(findings: Findings) -> dict[tuple[str, str, str], str]:
    """By model, framework and target: the oldest version that can be had there."""
    found: dict[tuple[str, str, str], str] = {}
    for case in findings.cases:
        if case.status != "unavailable" and case.version != findings.versions[case.framework][-1]:
            found.setdefault((case.model, case.framework, case.target), case.version)
    for case in findings.cases:
        found.setdefault((case.model, case.framework, case.target), case.version)
    return found


def outcome(findings: Findings, gate: Gate) -> Outcome:
    """Judges each framework's last version against the baseline."""
    first = baselines(findings)
    gated = [
        finding
        for finding in findings.findings
        if finding.aspect in gate
        and finding.baseline == first[finding.model, finding.framework, finding.target]
        and finding.candidate == findings.versions[finding.framework][-1]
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
    gaps += findings.hunt.gaps if findings.hunt else []
    return Outcome(gated, list(filter(gate.fails, gated)), list(filter(gate.doubts, gated)), list(dict.fromkeys(gaps)))
