"""What a later command knows of a run: `findings.json`, and the results that it names."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from inferdiff import locations, secrets, words
from inferdiff.config.schema import Config
from inferdiff.errors import UserError, progress
from inferdiff.files import read_record
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.registry import PROBES, load_config
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.measurement import Measurement
from inferdiff.records.task import Subject
from inferdiff.records.timing import Alternation, Timing
from inferdiff.store import runs


def reports() -> Iterator[tuple[Path, Findings]]:
    """The newest first. Where a run that failed has withdrawn one, the earlier runs follow."""
    for path in runs.shown() + (runs.kept() if runs.withdrawn() else []):
        yield path, read_record(path, Findings)


def regression(identity: str) -> tuple[Findings, Finding]:
    paths: list[str] = []
    known: list[str] = []
    for path, findings in reports():
        regressed = {finding.id: finding for finding in findings.findings if finding.verdict == "regressed"}
        if identity in regressed:
            if path.is_relative_to(locations.RUNS):
                progress(f"the last run gave no verdict, so the finding comes from {path}")
            return findings, regressed[identity]
        paths.append(str(path))
        known += regressed
    if not paths:
        raise UserError("there is no report in this folder. Run `inferdiff run` or `inferdiff compare` first.")
    listed = ", ".join(list(dict.fromkeys(known))[:12]) or "none"
    raise UserError(f"{words.listed(paths, 2)}: no regression has the id {identity}. The ids are: {listed}.")


def case_of(findings: Findings, finding: Finding, version: str) -> Case:
    wanted = (finding.model, finding.framework, finding.target, version)
    return next(case for case in findings.cases if (case.model, case.framework, case.target, case.version) == wanted)


def _stored(name: str) -> Path:
    if not Path(name).exists():
        raise UserError(f"{name}: is missing, and the report was made from it. Run again, which restores it.")
    return Path(name)


def measurement(case: Case) -> Measurement:
    """Any result of a case. Its `origin` says what was measured."""
    if not case.results:
        raise UserError(f"{case.model} was not measured on {case.framework} {case.version}. Run again.")
    probe, name = min(case.results.items(), key=lambda item: (not Path(item[1]).exists(), PROBES[item[0]].timed))
    if PROBES[probe].timed:
        versions = read_record(_stored(name), Alternation).versions
        label = f"{case.framework} {case.version}"
        found = versions.get(f"{label}, {case.model}") or versions[label]
    else:
        found = read_record(_stored(name), Measurement)
    _stored(found.origin.settings.model)
    _stored(found.origin.settings.environment)
    return found


def output_names(case: Case) -> list[str]:
    stored = read_record(_stored(case.results["outputs"]), Outputs).runs if "outputs" in case.results else []
    return [tensor.name for run in stored[:1] for tensor in run.tensors]


def pause_s(case: Case) -> float:
    return read_record(_stored(case.results["latency"]), Timing).pause_s if "latency" in case.results else 0


def settings(findings: Findings) -> Config | None:
    """The config behind a report, if its files are still there. Reading it also makes its secrets known again."""
    with suppress(UserError):
        if all(Path(name).is_file() for name in findings.config.files):
            return load_config(findings.config).config
    return None


def with_secrets(subject: Subject) -> Subject:
    """A secret that the config no longer has comes from the shell, or else its variable is left out."""
    variables = {}
    for name, value in subject.variables.items():
        try:
            secrets.reveal(value)
            variables[name] = value
        except secrets.MissingSecretError:
            if name in os.environ:
                variables[name] = secrets.hide_variable(name, os.environ[name])
            else:
                progress(f"{name} was set in the run, and its value was not stored. Export it if the fault needs it.")
    return structs.replace(subject, variables=variables)
