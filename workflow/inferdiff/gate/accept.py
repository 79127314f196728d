"""Marks the regressions that the config accepts."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from inferdiff.config.schema import Acceptance, Config
from inferdiff.gate import series
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.names import without_threads

_HEADROOM = 1.2  # A limit leaves this much room above today's change, so that the next run does not pass it by noise.


def _names(version: str, release: str) -> bool:
    """`1.23` also stands for 1.23.2, and `2024.4.0` for a build of it."""
    return bool(re.match(rf"{re.escape(version)}($|[.+-])", release))


def matches(rule: Acceptance, finding: Finding, findings: Findings) -> bool:
    return (
        rule.model in (finding.model, without_threads(finding.model))
        and rule.machine == (finding.machine or None)
        and rule.aspect == finding.aspect
        and rule.framework in (None, finding.framework)
        and rule.target in (None, finding.target)
        and (
            rule.version is None
            or f"{finding.candidate}.".startswith(f"{rule.version}.")
            or _names(rule.version, series.releases(findings).get((finding.framework, finding.candidate), ""))
        )
    )


def _size(finding: Finding) -> float | None:
    """What `up_to` limits."""
    if finding.aspect == "outputs":
        return finding.relative_error
    return finding.ratio if ASPECTS[finding.aspect].more_is_better else finding.worst_ratio or finding.ratio


def limit(findings: list[Finding]) -> float | None:
    """The `up_to` that accepts these regressions of one aspect, and none that is much larger."""
    sizes = [size for finding in findings if (size := _size(finding))]
    if len(sizes) < len(findings):
        return None
    if ASPECTS[findings[0].aspect].more_is_better:
        smallest = min(
            min(size**_HEADROOM, one.interval[0] or size) if one.interval else size
            for size, one in zip(sizes, findings, strict=True)
        )
        return float(Context(3, ROUND_FLOOR).create_decimal(repr(smallest)))
    unchanged = 0 if findings[0].aspect == "outputs" else 1
    largest = max(sizes + [finding.interval[1] for finding in findings if finding.interval and unchanged])
    change = min(max(_HEADROOM * (max(sizes) - unchanged), largest - unchanged), 2 * max(sizes))
    return float(unchanged + Context(2, ROUND_CEILING).create_decimal(f"{change:.4g}"))


def _followed(finding: Finding, findings: list[Finding]) -> str | None:
    """A slower inference also takes more CPU time, for example. Accepting the one accepts the other."""
    aspect = finding.follows or (ASPECTS[finding.aspect].follows if finding.aspect in ASPECTS else None)
    for other in findings if aspect else ():
        if (series.pair(other), other.aspect) == (series.pair(finding), aspect):
            return (
                other.accepted if (finding.ratio or 0) <= (other.ratio or 0) * (1 + (finding.tolerance or 0)) else None
            )
    return None


def within(rule: Acceptance, finding: Finding) -> bool:
    size = _size(finding)
    if rule.up_to is None or size is None:
        return rule.up_to is None
    return size >= rule.up_to if ASPECTS[rule.aspect].more_is_better else size <= rule.up_to


def _warning_on_outputs(rule: Acceptance, matching: list[Finding]) -> str | None:
    """Outputs can be wrong by any amount, so an entry needs a limit or a version."""
    needed = limit(matching)
    if rule.up_to is None and needed and needed < 1:
        return f"has no limit, so it would also accept outputs that are all wrong. Add `up_to: {needed:g}`."
    if rule.version is None and (rule.up_to or 1) >= 1:
        why = "has no limit" if rule.up_to is None else f"has `up_to: {rule.up_to:g}`, an error of {rule.up_to:.0%}"
        fix = f"Write `up_to: {needed:g}`" if needed and needed < 1 else f"Add `version: {matching[-1].candidate}`"
        return f"{why}, so it would also accept outputs that are all wrong. {fix}."
    if rule.up_to is not None and all(_size(finding) is None for finding in matching):
        return "accepts nothing, because `up_to` limits an error in values, and these outputs differ in another way."
    return None


def _warning(rule: Acceptance, matching: list[Finding]) -> str | None:
    if not matching:
        return "matches no regression. Check its `model`, `aspect` and `version`, or remove it."
    if rule.aspect == "outputs":
        return _warning_on_outputs(rule, matching)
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
        if rule.machine:
            continue
        matching = [finding for finding in regressed if matches(rule, finding, findings)]
        for finding in matching:
            if within(rule, finding):
                finding.accepted = finding.accepted or rule.reason or "accepted"
        if warning := _warning(rule, matching):
            warnings.append(f"accept[{index}] ({rule.model}, {rule.aspect}) {warning}")
    for finding in regressed:
        finding.accepted = finding.accepted or _followed(finding, regressed)
    return warnings
