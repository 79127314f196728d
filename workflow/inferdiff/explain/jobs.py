"""Lists the jobs that explain a plan's regressions."""

import glob
from pathlib import Path
from typing import get_args

from msgspec import Struct

from inferdiff.config.schema import Timing
from inferdiff.files import slug
from inferdiff.plan.build import result_path
from inferdiff.plan.records import Job, Plan, PlannedCase
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.names import Aspect


class FollowUps(Struct):
    jobs: dict[str, Job] = {}  # by result
    results: dict[str, dict[str, str]] = {}  # by finding and kind of job


def _name(case: PlannedCase) -> str:
    return f"{slug(case.model)}.{case.framework}-{slug(case.version)}"


def _memory_mb(plan: Plan, case: PlannedCase) -> int:
    return 3 * min(plan.jobs[path].memory_mb for path in case.results.values())


def _switches(plan: Plan, case: PlannedCase, findings: list[Finding]) -> tuple[str, Job]:
    assert case.subject is not None
    aspects = {finding.aspect for finding in findings}
    largest_first = sorted(findings, key=lambda finding: -(finding.ratio or 1))
    entry = plan.config.models[case.model]
    title = f"ways out for {case.model} on {case.label}, {case.target}"
    budget_s = min((entry.timing or plan.config.timing).budget_s, Timing().budget_s) / 3
    reads = [case.results[kind] for kind in ("memory",) if kind in case.results]
    job = Job(
        "switches",
        title,
        {case.label: case.subject},
        _memory_mb(plan, case),
        budget_s,
        entry.batches,
        sorted(aspects),
        reads,
        {finding.aspect: finding.ratio or 1 for finding in largest_first},
    )
    # The name ends in a mask of the aspects. An earlier job that covered more of them serves as well.
    stem = result_path(plan, job, _name(case)).removesuffix(".json")
    mask = sum(1 << bit for bit, aspect in enumerate(get_args(Aspect)) if aspect in aspects)
    earlier = (
        path for path in sorted(glob.glob(f"{stem}-*.json")) if int(Path(path).stem.rpartition("-")[2]) & mask == mask
    )
    return next(earlier, f"{stem}-{mask}.json"), job


def _in_import(finding: Finding, measured: dict[tuple[str, str, str, str], Case]) -> bool:
    """Memory that the libraries take before any switch is read."""
    if (finding.aspect, finding.phase) != ("peak_memory", "import"):
        return False
    line = (finding.model, finding.framework, finding.target)
    a, b = measured[*line, finding.baseline], measured[*line, finding.candidate]
    gap = (b.peak_memory_bytes or 0) - (a.peak_memory_bytes or 0)
    return b.phases["import"].peak_bytes - a.phases["import"].peak_bytes > 0.7 * gap


def agenda(plan: Plan, findings: Findings) -> FollowUps:
    measured = {(case.model, case.framework, case.target, case.version): case for case in findings.cases}
    cases = {(case.model, case.framework, case.target, case.version): case for case in plan.cases}
    listed = FollowUps()
    by_candidate: dict[tuple[str, str, str, str], list[Finding]] = {}
    for finding in findings.findings:
        line = (finding.model, finding.framework, finding.target)
        baseline, candidate = cases[*line, finding.baseline], cases[*line, finding.candidate]
        if not (plan.config.explain and finding.verdict == "regressed" and baseline.subject and candidate.subject):
            continue
        if not _in_import(finding, measured):
            by_candidate.setdefault((*line, finding.candidate), []).append(finding)
        listed.results[finding.id] = {}
        if finding.aspect in ("status", "outputs") and plan.models[candidate.subject.model].format == "onnx":
            title = f"the guilty node of {candidate.model} on {candidate.label}, {candidate.target}"
            subjects = {"baseline": baseline.subject, "candidate": candidate.subject}
            job = Job("nodes", title, subjects, _memory_mb(plan, candidate), aspects=[finding.aspect])
            path = listed.results[finding.id]["nodes"] = result_path(plan, job, _name(candidate), finding.aspect)
            listed.jobs[path] = job
    for key, own in by_candidate.items():
        path, listed.jobs[path] = _switches(plan, cases[key], own)
        for finding in own:
            listed.results[finding.id]["switches"] = path
    return listed
