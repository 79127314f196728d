"""From a plan's measurements to its findings."""

import shlex
from functools import cache
from pathlib import Path

from inferdiff import __version__, locations, words
from inferdiff.envs.installed import InstallRecord
from inferdiff.files import read_if_whole, read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import cases, side_by_side, variants
from inferdiff.gate.pairs import Pair
from inferdiff.plan.records import Plan
from inferdiff.probes.evidence import Evidence
from inferdiff.probes.layers import compare as layers
from inferdiff.records.comparison import pairs
from inferdiff.records.explanation import Bisection
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.model import Prepared


def _bisect_command(finding: Finding, baseline: InstallRecord, candidate: InstallRecord) -> str | None:
    """Only where published releases lie between the two."""
    if not (baseline.lock and candidate.lock and baseline.request.kind == candidate.request.kind == "release"):
        return None
    package = FRAMEWORKS[finding.framework].package_for(candidate.request.cuda)
    good, bad = (".".join(lock.packages.get(package, "").split(".")[:3]) for lock in (baseline.lock, candidate.lock))
    if good in (bad, candidate.lock.previous_release) or bad == baseline.lock.previous_release:
        return None
    options = ["--aspect", finding.aspect, *([] if finding.target == "cpu" else ["--target", finding.target])]
    positional = [finding.model, finding.framework, good, bad]
    ordered = [*options, "--", *positional] if finding.model.startswith("-") else positional + options
    return shlex.join(["inferdiff", "bisect", *ordered])


def _bisections(plan: Plan) -> list[Bisection]:
    stored = (read_if_whole(path, Bisection) for path in sorted(locations.BISECTIONS.glob("*.json")))
    return [bisection for bisection in stored if bisection and bisection.model in plan.config.models]


def _comparisons(line: list[cases.Summed]) -> list[tuple[cases.Summed, cases.Summed]]:
    """The baseline is the oldest version that can be had. Each one before it is paired with the last, to say so."""
    first = next((at for at, summed in enumerate(line[:-1]) if summed.case.status != "unavailable"), 0)
    return [(missing, line[-1]) for missing in line[:first]] + pairs(line[first:])


def _advise(plan: Plan, summed: list[cases.Summed]) -> None:
    """Where a model fails on every version of a framework, the inputs that we made up may be to blame."""
    runs = {(one.case.model, one.case.framework) for one in summed if one.case.status == "ok"}
    models = plan.models_by_name
    for case in (one.case for one in summed):
        if case.status == "failed" and case.model in models and (case.model, case.framework) not in runs:
            for observation in case.observations:
                if observation.kind == "fails" and (advice := models[case.model].advice):
                    observation.summary = f"{observation.summary.rstrip('.')}. {advice}"


def judge(plan: Plan, evidence: list[Evidence]) -> Findings:
    @cache
    def graph(record: str) -> layers.Graph:
        return layers.Graph(read_record(Path(record), Prepared).nodes)

    summed = []
    lines: dict[tuple[str, str, str], list[cases.Summed]] = {}
    for measured in evidence:
        planned, subject = measured.planned, measured.planned.subject
        model = plan.models[subject.model] if subject else None
        nodes = graph(subject.model) if subject and measured.layers else layers.Graph([])
        summed.append(cases.sum_up(measured, plan.config.tolerance_of(planned.model), nodes, model))
        lines.setdefault((planned.model, planned.framework, planned.target), []).append(summed[-1])
    _advise(plan, summed)
    findings = []
    for line in lines.values():
        for baseline, candidate in _comparisons(line):
            first, second = baseline.evidence.planned.subject, candidate.evidence.planned.subject
            for finding in Pair(plan, baseline, candidate).findings():
                if finding.verdict == "regressed" and first and second:
                    records = (plan.environments[subject.environment].record for subject in (first, second))
                    finding.command = _bisect_command(finding, *records)
                findings.append(finding)
    regressed = dict.fromkeys(finding.model for finding in findings if finding.verdict == "regressed")
    return Findings(
        inferdiff=__version__,
        command=words.run_command(plan.sources),
        config=plan.sources,
        versions={name: [entry.name for entry in entries] for name, entries in plan.config.frameworks.items()},
        inputs={name: model.inputs_used() for name, model in plan.models_by_name.items()},
        cases=[one.case for one in summed],
        findings=findings,
        side_by_side=side_by_side.side_by_side(summed, plan.config),
        variants=variants.compare(plan, summed),
        bisections=_bisections(plan),
        tolerances={name: plan.config.tolerance_of(name) for name in regressed},
    )
