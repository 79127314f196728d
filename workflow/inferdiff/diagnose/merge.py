"""Adds what the follow-up tasks found to the findings."""

from pathlib import Path

from inferdiff.diagnose.loaded import blame
from inferdiff.diagnose.loaded.record import RunAlone
from inferdiff.diagnose.workarounds import one_thread, recovery
from inferdiff.diagnose.workarounds.record import Trials
from inferdiff.files import read_record
from inferdiff.gate import series
from inferdiff.probes.pair import Side
from inferdiff.records.explanation import Located
from inferdiff.records.finding import Finding, Suspect

_SOUGHT = {"nodes": "the first node that differs", "switches": "a workaround", "loaded": "a model to blame"}


def _add_nodes(finding: Finding, located: Located) -> None:
    finding.layers = [Suspect(name, operator) for name, operator in located.nodes]
    if not located.nodes:
        finding.notes.append("The fault did not show again when its node was sought.")


def add_causes(findings: list[Finding], sides: list[Side], failures: Path) -> None:
    """`failures` is the folder that says, under a result's name, why its task gave none."""
    by_case = {(*series.key(side.case), side.case.version): side for side in sides}
    for finding in findings:
        baseline, candidate = (by_case[*series.key(finding), name] for name in (finding.baseline, finding.candidate))
        for kind in [kind for kind in _SOUGHT if kind in finding.results]:
            path = Path(finding.results[kind])
            if not path.exists():
                failure = failures / Path(finding.results.pop(kind)).name
                why = failure.read_text("utf-8") if failure.exists() else "its job did not finish"
                finding.notes.append(f"The search for {_SOUGHT[kind]} failed, and the next run tries again: {why}")
            elif kind == "nodes":
                _add_nodes(finding, read_record(path, Located))
            elif kind == "loaded":
                blame.add(
                    finding,
                    read_record(path, RunAlone),
                    all(one.model and not one.model.home for one in (baseline, candidate)),
                )
            else:
                tried = read_record(path, Trials)
                switches = recovery.find(finding, tried, baseline, candidate)
                finding.workarounds = switches + one_thread.find(finding, baseline, candidate)
                names = ", ".join(dict.fromkeys(one.switch for one in tried.trials if one.status != "unavailable"))
                if names and not finding.workarounds:
                    finding.notes.append(f"No switch measurably recovers it. Tried: {names}.")
