"""Which packages differ between the environments of two versions."""

from msgspec import UNSET

from inferdiff import words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.plan.records import Plan
from inferdiff.records.finding import ChangedPackages, Finding


def changed(plan: Plan, findings: list[Finding]) -> tuple[list[ChangedPackages], list[str]]:
    """Also a warning for each pair with packages of the user's, in which more than the framework differs."""
    subjects = {(one.model, one.framework, one.target, one.version): one.subject for one in plan.cases}
    found: dict[tuple[str, ...], ChangedPackages] = {}
    warnings = []
    for finding in (finding for finding in findings if finding.aspect == "status"):
        names = finding.baseline, finding.candidate
        paths = [subject.environment for name in names if (subject := subjects[*series.key(finding), name])]
        records = [plan.environments[path].record for path in paths]
        locks = [record.lock for record in records if record.lock]
        if len(locks) < len(names):
            continue
        if (key := (finding.target, *names, *paths)) not in found:
            old, new = (lock.packages for lock in locks)
            packages = {
                name: (old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)
            }
            found[key] = ChangedPackages(finding.framework, *names, finding.target, [], packages)
            shown = {"python", *(wheel.name for lock in locks for wheel in lock.wheels)}
            shown -= set(FRAMEWORKS[finding.framework].distributions)
            others = [f"{name} {a} → {b}" for name, (a, b) in packages.items() if a and b and name in shown]
            if others and any(record.request.packages is not UNSET for record in records):
                warnings.append(f"{words.pair(finding)}: other packages differ too: {words.listed(others, 8)}.")
        found[key].models.append(finding.model)
    return list(found.values()), warnings
