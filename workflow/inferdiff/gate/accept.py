"""Marks the regressions that the config accepts."""

from inferdiff.config.schema import Acceptance, Config
from inferdiff.gate import series
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.finding import Finding, Findings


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


def _followed(finding: Finding, findings: list[Finding]) -> str | None:
    """A slower inference also takes more CPU time, for example. Accepting the one accepts the other."""
    aspect = finding.follows or (ASPECTS[finding.aspect].follows if finding.aspect in ASPECTS else None)
    for other in findings if aspect else ():
        if (series.pair(other), other.aspect) == (series.pair(finding), aspect):
            return (
                other.accepted if (finding.ratio or 0) <= (other.ratio or 0) * (1 + (finding.tolerance or 0)) else None
            )
    return None


def _within(rule: Acceptance, finding: Finding) -> bool:
    if rule.up_to is None or finding.ratio is None:
        return rule.up_to is None
    return (
        finding.ratio >= rule.up_to
        if ASPECTS[rule.aspect].more_is_better
        else (finding.worst_ratio or finding.ratio) <= rule.up_to
    )


def _warning(rule: Acceptance, matching: list[Finding]) -> str | None:
    if not matching:
        return "matches no regression. Check its `model`, `aspect` and `version`, or remove it."
    if rule.up_to is None:
        return None
    if all(finding.ratio is None for finding in matching):
        return "accepts nothing, because this finding has no ratio to compare with `up_to`. Remove `up_to`."
    if rule.up_to >= 1 if ASPECTS[rule.aspect].more_is_better else rule.up_to <= 1:
        return f"accepts nothing with `up_to: {rule.up_to:g}`. That is a ratio: 1.5 allows 50% more."
    return None


def mark(findings: Findings, config: Config) -> list[str]:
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
        finding.accepted = finding.accepted or _followed(finding, regressed)
    return warnings
