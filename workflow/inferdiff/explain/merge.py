"""Adds what the explaining jobs found to the findings."""

from pathlib import Path

from inferdiff.explain import referees, workarounds
from inferdiff.explain.jobs import FollowUps
from inferdiff.files import read_record
from inferdiff.judge.evidence import Evidence
from inferdiff.records.explanation import Explanation, Located, Trials
from inferdiff.records.finding import Finding, Suspect
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors

_SOUGHT = {"nodes": "the guilty node", "switches": "a way out"}


def _add_nodes(
    finding: Finding, located: Located, baseline: Evidence, candidate: Evidence, tolerance: Tolerance
) -> None:
    finding.layers = [Suspect(name, operator) for name, operator in located.nodes]
    if not located.nodes:
        finding.notes.append("The fault did not show again when its node was sought.")
    if located.opinions and baseline.outputs and candidate.outputs:
        allowed = tensors.allowance(tolerance, baseline.outputs, candidate.outputs)
        sides = [baseline.outputs.runs, candidate.outputs.runs]
        corrected, said = referees.weigh(located.opinions, (finding.baseline, finding.candidate), sides, allowed)
        finding.notes.append(said)
        if corrected:
            finding.verdict, finding.command = "improved", None
            finding.summary += f" {finding.candidate} corrects a wrong result."


def merge(findings: list[Finding], agenda: FollowUps, evidence: list[Evidence], tolerance: Tolerance) -> None:
    cases = {
        (one.planned.model, one.planned.framework, one.planned.target, one.planned.version): one for one in evidence
    }
    for finding in findings:
        line = (finding.model, finding.framework, finding.target)
        baseline, candidate = cases[*line, finding.baseline], cases[*line, finding.candidate]
        for kind, name in agenda.results.get(finding.id, {}).items():
            path = Path(name)
            failure = read_record(path, Explanation).failure if path.exists() else "its job did not finish"
            if failure:
                finding.notes.append(f"The search for {_SOUGHT[kind]} failed, and the next run tries again: {failure}")
            elif kind == "nodes":
                _add_nodes(finding, read_record(path, Located), baseline, candidate, tolerance)
            elif finding.verdict == "regressed":
                tried = read_record(path, Trials)
                finding.workarounds = workarounds.find(finding, tried, baseline, candidate, tolerance)
                names = ", ".join(dict.fromkeys(one.switch for one in tried.trials if one.status != "unavailable"))
                if names and not finding.workarounds:
                    finding.notes.append(f"No switch measurably recovers it. Tried: {names}.")
