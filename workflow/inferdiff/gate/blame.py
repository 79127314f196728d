"""Says which packages a regression comes with, from what has been measured."""

from pathlib import Path

from inferdiff import locations, words
from inferdiff.files import digest, read_if_whole
from inferdiff.gate import series
from inferdiff.records.explanation import Blame
from inferdiff.records.finding import ChangedPackages, Finding, Findings


def failing(findings: Findings) -> list[Finding]:
    failed = {check.finding for check in findings.checks if check.answer == "failed"}
    return [finding for finding in findings.findings if finding.id in failed]


def path(findings: Findings) -> Path:
    """It holds for these measurements, and for this list of failures."""
    measured = [(case.results, case.imported_version) for case in findings.cases]
    return locations.BLAMES / f"{digest(measured, [finding.id for finding in failing(findings)], length=16)}.json"


def changes_for(findings: Findings, finding: Finding) -> ChangedPackages | None:
    pair = series.pair(finding)[1:]
    alike = (
        one for one in findings.changed_packages if (one.framework, one.target, one.baseline, one.candidate) == pair
    )
    return next((one for one in alike if finding.model in one.models), None)


def shown(name: str, releases: tuple[str | None, str | None]) -> str:
    before, after = releases
    if before and after:
        return f"{name} {before} → {after}"
    return f"{name} {after} (new)" if after else f"{name} {before} (removed)"


def add(findings: Findings) -> None:
    blame = read_if_whole(path(findings), Blame)
    for finding in failing(findings) if blame else ():
        assert blame is not None
        changes, names = changes_for(findings, finding), blame.packages.get(finding.id)
        if changes and names:
            finding.packages = names
            finding.summary += (
                f" It comes with {words.listed([shown(one, changes.packages[one]) for one in names], 6)}."
            )
        elif names is not None:
            own = "the branch's own files" if findings.config.pr else "something else"
            finding.summary += f" It stays with the old packages, so the cause lies in {own}."
        findings.pins = blame.pins
