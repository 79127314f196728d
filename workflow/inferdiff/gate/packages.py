"""Which packages differ between the environments of two versions."""

from msgspec import UNSET

from inferdiff import words
from inferdiff.envs import fingerprint
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.plan.records import Plan
from inferdiff.records.finding import ChangedPackages, Finding
from inferdiff.records.task import Subject
from inferdiff.system.variables import probe_variables


def _installed(plan: Plan, subject: Subject) -> dict[str, str]:
    record = plan.environments[subject.environment].record
    if record.lock:
        return record.lock.packages
    return fingerprint.packages_of(record.request.path or "", probe_variables(subject.variables))


def changed(plan: Plan, findings: list[Finding]) -> tuple[list[ChangedPackages], list[str]]:
    """Also a warning for each pair in which a release was to be all that differs, and is not."""
    subjects = {(one.model, one.framework, one.target, one.version): one.subject for one in plan.cases}
    found: dict[tuple[str, ...], ChangedPackages] = {}
    warnings = []
    for finding in (finding for finding in findings if finding.aspect == "status"):
        names = finding.baseline, finding.candidate
        both = [subject for name in names if (subject := subjects[*series.key(finding), name])]
        if len(both) < len(names):
            continue
        if (key := (finding.target, *names, *(subject.environment for subject in both))) not in found:
            old, new = (_installed(plan, subject) for subject in both)
            packages = {
                name: (old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)
            }
            found[key] = ChangedPackages(finding.framework, *names, finding.target, [], packages)
            records = [plan.environments[subject.environment].record for subject in both]
            shown = {"python", *(wheel.name for one in records if one.lock for wheel in one.lock.wheels)}
            shown -= set(FRAMEWORKS[finding.framework].distributions)
            others = [f"{name} {a} → {b}" for name, (a, b) in packages.items() if a and b and name in shown]
            if others and not plan.sources.pr and any(one.request.packages is not UNSET for one in records):
                warnings.append(f"{words.pair(finding)}: other packages differ too: {words.listed(others, 8)}.")
        found[key].models.append(finding.model)
    return list(found.values()), warnings
