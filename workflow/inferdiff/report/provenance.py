"""Where the figures came from."""

from pathlib import Path

import msgspec
from msgspec import Struct

from inferdiff import words
from inferdiff.config.schema import Config, ModelEntry, VersionEntry
from inferdiff.envs.installed import InstallRecord
from inferdiff.files import read_if_whole
from inferdiff.plan.records import Plan
from inferdiff.probes.pair import Side
from inferdiff.records.finding import Case, Findings
from inferdiff.records.hardware import Host
from inferdiff.records.model import Model
from inferdiff.records.timing import Timing

_SHOWN_ELSEWHERE = ("builtin", "path", "weights", "inputs")  # of a model's keys


class EnvironmentRow(Struct):
    title: str
    release: str  # as it was imported, with its commit
    identity: str
    changes: list[str]  # against the version before
    notes: list[str]


class ModelRow(Struct):
    name: str
    source: str
    identity: str
    settings: list[str]  # those of its own


class Provenance(Struct, kw_only=True):
    hosts: list[Host] = []
    dates: tuple[str, str] | None = None
    clocks_mhz: tuple[int, int] | None = None
    settings: dict[str, str] = {}
    models: list[ModelRow] = []
    environments: list[EnvironmentRow] = []


def _flattened(value: object, prefix: str = "") -> dict[str, str]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return {name: text for key, part in value.items() for name, text in _flattened(part, f"{prefix}{key}.").items()}
    if value is None or value == []:
        return {}
    return {prefix[:-1]: ", ".join(map(str, value)) if isinstance(value, list) else str(value)}


def _assignments(values: dict[str, object]) -> list[str]:
    return [f"{key} = {value}" for key, value in _flattened(msgspec.to_builtins(values)).items()]


def _settings(plan: Plan) -> dict[str, str]:
    values = msgspec.to_builtins(plan.config) | {"frameworks": None, "models": None, "gate": plan.gate.aspects}
    return _flattened(values | ({} if plan.cluster else {"slurm": None}))


def _model(name: str, model: Model, config: Config) -> ModelRow:
    entry = config.models.get(name)
    source = (
        "built in" if model.builtin else f"{entry.path} at {model.revision}" if entry and model.revision else model.path
    )
    plain = msgspec.structs.asdict(ModelEntry())
    own = msgspec.structs.asdict(entry) if entry else {}
    changed = {key: value for key, value in own.items() if value != plain[key] and key not in _SHOWN_ELSEWHERE}
    of_run = _assignments({"tolerance": config.tolerance})
    return ModelRow(
        name,
        source,
        f"{model.format}, {words.size(model.size_bytes)}, hash {model.hash}",
        [line for line in _assignments(changed) if line not in of_run],
    )


def _environment(
    case: Case, entry: VersionEntry, variables: dict[str, str], installed: InstallRecord, changes: list[str]
) -> EnvironmentRow:
    """`variables` are the subject's, in which secrets are masked."""
    request, lock = installed.request, installed.lock
    identity = [f"lock {lock.hash}"] if lock else []
    identity += [request.path] if request.path else []
    identity += [f"fingerprint {request.fingerprint}"] if request.fingerprint else []
    identity += [f"from the index {request.index}"] if request.index else []
    notes = _assignments({"switches": entry.switches, "options": entry.options, "env": variables})
    notes += [f"Python {lock.packages.get('python')}, NumPy {lock.packages.get('numpy')}"] if lock else []
    if request.source:
        notes.append(f"built from {request.source.location} at {request.source.revision or (lock and lock.commit)}")
    notes += ["executable-stack flag cleared"] if installed.executable_stack_cleared else []
    return EnvironmentRow(
        words.version(case.framework, case.version) + " with CUDA" * request.cuda,
        (case.imported_version or "–")
        + (f", commit {case.commit}" if case.commit not in (None, case.imported_version) else ""),
        ", ".join(identity) or "none",
        changes,
        notes,
    )


def _changes(findings: Findings, case: Case) -> list[str]:
    """Against the nearest version before it."""
    names, key = findings.versions[case.framework], (case.framework, case.target, case.version)
    own = [one for one in findings.changed_packages if (one.framework, one.target, one.candidate) == key]
    nearest = max(
        (one for one in own if case.model in one.models), key=lambda one: names.index(one.baseline), default=None
    )
    return (
        [f"{name} {old or 'none'} → {new or 'none'}" for name, (old, new) in nearest.packages.items()]
        if nearest
        else []
    )


def _environments(plan: Plan, findings: Findings, evidence: list[Side]) -> list[EnvironmentRow]:
    subjects = {}
    for case, measured in sorted(zip(findings.cases, evidence, strict=True), key=lambda pair: pair[0].status == "ok"):
        if subject := measured.subject:  # a case that ran comes last, since it knows the commit
            subjects[case.framework, case.version, subject.environment] = case, subject
    rows = []
    for framework, entries in plan.config.frameworks.items():
        for entry in entries:
            for (*name, path), (case, subject) in subjects.items():
                if name == [framework, entry.name]:
                    installed = read_if_whole(Path(path), InstallRecord) or plan.environments[path].record
                    rows.append(_environment(case, entry, subject.variables, installed, _changes(findings, case)))
    return rows


def collect(plan: Plan, findings: Findings, evidence: list[Side]) -> Provenance:
    origins = [measurement.origin for case in evidence for measurement in case.measurements.values()]
    dates = sorted(origin.date for origin in origins)
    clocks = [clock for side in evidence if (timing := side.record(Timing)) for clock in timing.clocks_mhz]
    return Provenance(
        hosts=list({(origin.host.name, origin.host.kind): origin.host for origin in origins}.values()),
        dates=(dates[0], dates[-1]) if dates else None,
        clocks_mhz=(min(clocks), max(clocks)) if clocks else None,
        settings=_settings(plan),
        models=[_model(name, model, plan.config) for name, model in plan.models_by_name.items()],
        environments=_environments(plan, findings, evidence),
    )
