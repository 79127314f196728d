"""A workaround that needs no trial, since the outputs probe runs each model with one thread and with two."""

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes import status
from inferdiff.probes.outputs.compare import behaviour_of
from inferdiff.probes.pair import Side
from inferdiff.records.explanation import Workaround
from inferdiff.records.finding import Finding
from inferdiff.workloads import shapes

SWITCH = "threads"


def _restores_outputs(finding: Finding, candidate: Side) -> bool:
    """Each input that differs has to have run with one thread too."""
    seen, differing = candidate.once(behaviour_of), [output for output in finding.outputs if output.differs]
    if not (seen and differing) or 1 not in (seen.passes if finding.samples else seen.runs):
        return False
    return all(output.threads > 1 and output.sample not in shapes.LATE for output in differing)


def _makes_it_run(baseline: Side, candidate: Side) -> bool:
    settings = [failure.setting for failure in status.new_failures(baseline, candidate, [])]
    has_one = candidate.subject is not None and candidate.subject.threads == 1
    return has_one and bool(settings) and all(setting.endswith("with 2 threads") for setting in settings)


def find(finding: Finding, baseline: Side, candidate: Side) -> list[Workaround]:
    if finding.aspect == "outputs" and _restores_outputs(finding, candidate):
        effect = "restores the outputs"
    elif finding.aspect == "status" and _makes_it_run(baseline, candidate):
        effect = "makes it run"
    else:
        return []
    summary = f"Using one thread {effect}, at the cost of the speed that more threads give."
    return [Workaround(SWITCH, "1", FRAMEWORKS[finding.framework].one_thread, 1, summary, {}, None, None)]
