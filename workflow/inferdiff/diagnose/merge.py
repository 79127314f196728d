"""Adds what the follow-up tasks found to the findings."""

from collections.abc import Iterator
from pathlib import Path

from inferdiff.diagnose.reference import cross_check
from inferdiff.diagnose.workarounds import recovery
from inferdiff.engine.folder import RunFolder
from inferdiff.files import read_record
from inferdiff.plan.records import Plan
from inferdiff.probes.evidence import Evidence
from inferdiff.records.explanation import Located, Trials
from inferdiff.records.finding import Finding, Suspect
from inferdiff.records.referees import CrossCheck

_SOUGHT = {"nodes": "the guilty node", "switches": "a workaround"}


def _with_sides(findings: list[Finding], evidence: list[Evidence]) -> Iterator[tuple[Finding, Evidence, Evidence]]:
    cases = {
        (one.planned.model, one.planned.framework, one.planned.target, one.planned.version): one for one in evidence
    }
    for finding in findings:
        line = (finding.model, finding.framework, finding.target)
        yield finding, cases[*line, finding.baseline], cases[*line, finding.candidate]


def apply_referees(plan: Plan, findings: list[Finding], evidence: list[Evidence]) -> None:
    """The last step that can change a verdict."""
    for finding, baseline, candidate in _with_sides(findings, evidence):
        if "referees" in finding.results and baseline.outputs and candidate.outputs:
            refereed = read_record(Path(finding.results["referees"]), CrossCheck)
            sides = (baseline.outputs, candidate.outputs)
            cross_check.apply(finding, refereed, sides, plan.config.tolerance_of(finding.model))
            finding.no_worse = finding.verdict in ("same", "improved")


def _add_nodes(finding: Finding, located: Located) -> None:
    finding.layers = [Suspect(name, operator) for name, operator in located.nodes]
    if not located.nodes:
        finding.notes.append("The fault did not show again when its node was sought.")


def add_causes(plan: Plan, folder: RunFolder, findings: list[Finding], evidence: list[Evidence]) -> None:
    for finding, baseline, candidate in _with_sides(findings, evidence):
        for kind in [kind for kind in _SOUGHT if kind in finding.results]:
            path = Path(finding.results[kind])
            if not path.exists():
                failure = folder.failure(finding.results.pop(kind))
                why = failure.read_text() if failure.exists() else "its job did not finish"
                finding.notes.append(f"The search for {_SOUGHT[kind]} failed, and the next run tries again: {why}")
            elif kind == "nodes":
                _add_nodes(finding, read_record(path, Located))
            else:
                tried, tolerance = read_record(path, Trials), plan.config.tolerance_of(finding.model)
                finding.workarounds = recovery.find(finding, tried, baseline, candidate, tolerance)
                names = ", ".join(dict.fromkeys(one.switch for one in tried.trials if one.status != "unavailable"))
                if names and not finding.workarounds:
                    finding.notes.append(f"No switch measurably recovers it. Tried: {names}.")
