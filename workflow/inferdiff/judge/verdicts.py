"""From a plan's measurements to its findings."""

import shlex
from pathlib import Path

from inferdiff import __version__
from inferdiff.envs.installed import InstallRecord
from inferdiff.files import read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.judge import cases, layers, table, words
from inferdiff.judge.evidence import Evidence
from inferdiff.judge.pairs import Pair
from inferdiff.plan.records import Plan
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.model import InputUsed, Prepared
from inferdiff.stats import sequential


def _bisect_command(finding: Finding, baseline: InstallRecord, candidate: InstallRecord) -> str | None:
    """Only where published releases lie between the two."""
    if not (baseline.lock and candidate.lock and baseline.request.kind == candidate.request.kind == "release"):
        return None
    package = FRAMEWORKS[finding.framework].package + ("-gpu" if candidate.request.cuda else "")
    good, bad = (".".join(lock.packages.get(package, "").split(".")[:3]) for lock in (baseline.lock, candidate.lock))
    if good in (bad, candidate.lock.previous_release) or bad == baseline.lock.previous_release:
        return None
    options = ["--aspect", finding.aspect, *([] if finding.target == "cpu" else ["--target", finding.target])]
    positional = [finding.model, finding.framework, good, bad]
    ordered = [*options, "--", *positional] if finding.model.startswith("-") else positional + options
    return shlex.join(["inferdiff", "bisect", *ordered])


def judge(plan: Plan, evidence: list[Evidence]) -> Findings:
    graphs = {path: layers.Graph(read_record(Path(path), Prepared).nodes) for path in plan.models}
    receipts = {path: read_record(Path(path), InstallRecord) for path in plan.environments}
    summed = []
    lines: dict[tuple[str, str, str], list[cases.Summed]] = {}
    for one in evidence:
        subject = one.planned.subject
        inputs = plan.models[subject.model].inputs if subject else []
        batch = next((each.shape[0] for each in inputs if each.batched), 1)
        summed.append(
            cases.sum_up(one, plan.config.tolerance, graphs[subject.model] if subject else layers.Graph([]), batch)
        )
        lines.setdefault((one.planned.model, one.planned.framework, one.planned.target), []).append(summed[-1])
    findings = []
    for line in lines.values():
        for baseline, candidate in sequential.pairs(line):
            first, second = baseline.evidence.planned.subject, candidate.evidence.planned.subject
            for finding in Pair(plan, baseline, candidate).findings():
                if finding.verdict == "regressed" and first and second:
                    finding.command = _bisect_command(
                        finding, receipts[first.environment], receipts[second.environment]
                    )
                findings.append(finding)
    return Findings(
        inferdiff=__version__,
        command=words.run_command(plan.sources),
        config=plan.sources,
        versions={name: [entry.name for entry in entries] for name, entries in plan.config.frameworks.items()},
        inputs={
            name: [InputUsed(one.name, one.dtype, one.shape, one.values, one.guessed) for one in model.inputs]
            for name, model in plan.models_by_name.items()
        },
        cases=[one.case for one in summed],
        findings=findings,
        side_by_side=table.side_by_side(summed, plan.config.tolerance),
    )
