"""Stores one small file for each run that measured something."""

from pathlib import Path

from inferdiff import locations
from inferdiff.files import digest, read_if_whole, read_record, write_record
from inferdiff.gate import series
from inferdiff.plan.records import Plan
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.history import PastRun, Point


def files() -> list[Path]:
    """Oldest first."""
    return sorted(locations.HISTORY.glob("*.json"))


def read() -> list[PastRun]:
    return [read_record(path, PastRun) for path in files()]


def _workload(plan: Plan, finding: Finding) -> str:
    own = (case.subject for case in plan.cases if (case.model, case.framework, case.target) == series.key(finding))
    subject = next(subject for subject in own if subject)
    model = plan.models[subject.model]
    # A program's hash changes with each edit, and its history would never grow.
    content = (model.path, model.function) if model.is_program else (model.hash, model.inputs)
    return digest(content, subject.threads, subject.options, length=8)


def _points(plan: Plan, findings: Findings) -> list[Point]:
    points = []
    for line in series.collect(findings):
        before, after = line.first, list(line.cases.values())[-1]
        for finding in line.pairs.get((before.version, after.version), {}).values():
            if finding.aspect not in ASPECTS or "unavailable" in (before.status, after.status):
                continue
            low, high = finding.interval or (None, None)
            tolerance = finding.tolerance or getattr(plan.config.tolerance_of(finding.model), finding.aspect, None)
            points.append(
                Point(
                    model=finding.model,
                    framework=finding.framework,
                    target=finding.target,
                    aspect=finding.aspect,
                    baseline=before.imported_version or before.version,
                    workload=_workload(plan, finding),
                    measurement=digest([(case.results, case.measured) for case in (before, after)], length=8),
                    release=after.imported_version or after.version,
                    commit=after.commit,
                    verdict="same" if finding.no_worse and finding.verdict == "inconclusive" else finding.verdict,
                    ratio=_rounded(finding.ratio),
                    low=_rounded(low),
                    high=_rounded(high),
                    tolerance=_rounded(tolerance) if isinstance(tolerance, float) else None,
                )
            )
    return points


def _rounded(value: float | None) -> float | None:
    return float(f"{value:.5g}") if value and value < float("inf") else None


def add(plan: Plan, findings: Findings) -> None:
    """A model that was not measured anew adds no point."""
    assert findings.run is not None
    points = _points(plan, findings)
    since = min((case.measured for case in findings.cases if case.measured), default="")
    known: set[str] = set()
    for path in reversed(files() if points else []):
        if earlier := read_if_whole(path, PastRun):
            known |= {point.measurement for point in earlier.points}
            if earlier.started < since:
                break
    if new := [point for point in points if point.measurement not in known]:
        run = PastRun(id=findings.run.id, started=findings.run.started, machine=findings.run.machine.kind, points=new)
        write_record(locations.HISTORY / f"{run.id}.json", run, compact=True)
