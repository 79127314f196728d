"""Where the figures came from."""

from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

from inferdiff.envs.installed import InstallRecord
from inferdiff.files import read_record
from inferdiff.judge import words
from inferdiff.judge.evidence import Evidence
from inferdiff.plan.records import Plan
from inferdiff.records.hardware import Host
from inferdiff.records.model import Model
from inferdiff.records.task import Subject


class EnvironmentRow(Struct):
    title: str
    identity: str
    changes: list[str]  # against the version before
    notes: list[str]


class Provenance(Struct):
    hosts: list[Host]
    dates: tuple[str, str] | None
    clocks_mhz: tuple[int, int] | None
    settings: dict[str, str]
    models: dict[str, Model]
    environments: list[EnvironmentRow]


def _flattened(value: object, prefix: str = "") -> dict[str, str]:
    if isinstance(value, dict):
        return {name: text for key, part in value.items() for name, text in _flattened(part, f"{prefix}{key}.").items()}
    return (
        {}
        if value in (None, [])
        else {prefix[:-1]: ", ".join(map(str, value)) if isinstance(value, list) else str(value)}
    )


def _row(title: str, subject: Subject, receipt: InstallRecord, before: InstallRecord | None) -> EnvironmentRow:
    request, lock = receipt.request, receipt.lock
    identity = (
        f"lock {lock.hash}"
        if lock
        else f"{request.path}, fingerprint {request.fingerprint}"
        if request.path
        else "none"
    )
    changes = []
    if lock and before and before.lock:
        old, new = before.lock.packages, lock.packages
        changes = [
            f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"
            for name in sorted(old | new)
            if old.get(name) != new.get(name)
        ]
    notes = [f"{name} = {value}" for name, value in (subject.switches | subject.variables).items()]
    notes += [f"Python {lock.packages.get('python')}, NumPy {lock.packages.get('numpy')}"] if lock else []
    notes += (
        [f"built from {request.source.location} at {request.source.revision or (lock and lock.commits.get('opencv'))}"]
        if request.source
        else []
    )
    notes += ["executable-stack flag cleared"] if receipt.executable_stack_cleared else []
    return EnvironmentRow(title, identity, changes, notes)


def collect(plan: Plan, evidence: list[Evidence]) -> Provenance:
    origins = [one.origin for case in evidence for one in case.measurements.values()]
    dates = sorted(origin.date for origin in origins)
    clocks = [clock for case in evidence if case.timing for clock in case.timing.clocks_mhz]
    receipts = {path: read_record(Path(path), InstallRecord) for path in plan.environments}
    lines: dict[tuple[str, bool], dict[str, Subject]] = {}
    for case in plan.cases:
        if case.subject:
            lines.setdefault((case.framework, receipts[case.subject.environment].request.cuda), {})[case.version] = (
                case.subject
            )
    rows = []
    for (framework, cuda), subjects in lines.items():
        for before, name in pairwise([None, *subjects]):
            assert name is not None
            title = words.version(framework, name) + " with CUDA" * cuda
            earlier = receipts[subjects[before].environment] if before is not None else None
            rows.append(_row(title, subjects[name], receipts[subjects[name].environment], earlier))
    settings = {
        key: value
        for key, value in msgspec.to_builtins(plan.config).items()
        if key not in ("frameworks", "models", "accept")
    }
    return Provenance(
        hosts=list({(origin.host.name, origin.host.kind): origin.host for origin in origins}.values()),
        dates=(dates[0], dates[-1]) if dates else None,
        clocks_mhz=(min(clocks), max(clocks)) if clocks else None,
        settings=_flattened(settings | ({} if plan.cluster else {"slurm": None})),
        models=plan.models_by_name,
        environments=rows,
    )
