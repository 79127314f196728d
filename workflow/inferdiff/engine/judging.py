"""The steps behind the rules `judge`, `rejudge` and `report`."""

from pathlib import Path

import msgspec

from inferdiff import words
from inferdiff.config.config import Loaded
from inferdiff.diagnose.tasks import Planner
from inferdiff.engine import kinds
from inferdiff.engine.folder import RunFolder
from inferdiff.errors import VERDICT_PREFIX, tell
from inferdiff.files import read_record, write_record, write_text
from inferdiff.gate import accept, blame, cases, choices, packages, series, verdicts
from inferdiff.gate.outcome import outcome
from inferdiff.history import points
from inferdiff.hunt import summary
from inferdiff.plan import build
from inferdiff.plan.records import FollowUps, Plan
from inferdiff.probes.pair import Side
from inferdiff.records.finding import Findings, Run
from inferdiff.records.outputs import CrossCheck
from inferdiff.records.settings import Sources
from inferdiff.report import junit, markdown, spreadsheet
from inferdiff.store import runs


def judge(folder: RunFolder, output: Path) -> None:
    """Measurements to verdicts, and the follow-up tasks. The verdicts are final once their cross-checks are there."""
    folder.summary.unlink(missing_ok=True)
    plan = folder.read_plan()
    sides = verdicts.measured(plan)
    findings, planner = verdicts.judge(plan, sides, {}), Planner(plan, sides)

    def is_all_done() -> bool:
        return all(kinds.is_current(planned, plan.config.limits) for planned in planner.tasks.values())

    paths = planner.add_cross_checks(findings.findings)
    if final := is_all_done():
        if paths:
            findings = verdicts.judge(plan, sides, {key: read_record(Path(paths[key]), CrossCheck) for key in paths})
        for finding in findings.findings:
            if finding.aspect == "outputs" and (path := paths.get(series.pair(finding))):
                finding.results["referees"] = path
        findings.changed_packages, others_differ = packages.changed(plan, findings.findings)
        findings.warnings = plan.warnings + accept.mark(findings, plan.config) + others_differ
        findings.choices = choices.rank(verdicts.setting_of(plan), plan.gate, sides, findings)
        findings.hunt = summary.sum_up(plan, findings.findings)
        findings.checks = outcome(findings, plan.gate).checks
        blame.add(findings)
        planner.add_causes(findings.findings)
        write_record(folder.judged, findings, compact=True)
        if not is_all_done():
            tell(VERDICT_PREFIX, markdown.verdicts(findings, plan.gate))
    for written in (folder.follow_ups, output):
        write_record(written, FollowUps(planner.tasks, final), compact=True)
    if final:
        write_text(folder.judged_from, folder.judging_inputs(plan))


def report(folder: RunFolder, destination: Path) -> None:
    plan, findings = folder.read_plan(), read_record(folder.judged, Findings)
    sides = cases.read(plan)
    findings.run = read_record(folder.run, Run)
    if any(finding.results for finding in findings.findings):
        from inferdiff.diagnose import merge

        merge.add_causes(findings.findings, sides, folder.failures)
    if not (plan.sources.pr or plan.config.hunt or runs.command_of(plan.sources)):
        points.add(plan, findings)
    write_text(folder.summary, _publish(plan, findings, sides, destination))


def _publish(plan: Plan, findings: Findings, sides: list[Side], destination: Path) -> str:
    """Returns the summary."""
    from inferdiff.merge import bundle
    from inferdiff.report import comment, html

    assert findings.run is not None
    hardware = words.listed(dict.fromkeys(one.origin.host.kind for side in sides for one in side.measurements.values()))
    summary = comment.text(findings, plan.gate, hardware) if plan.sources.pr else markdown.summary(findings, plan.gate)
    texts = {
        "report.html": html.page(plan, findings, sides),
        "measurements.csv": spreadsheet.csv(findings),
        "summary.md": summary,
        "junit.xml": junit.xml(outcome(findings, plan.gate)),
        runs.FINDINGS: msgspec.json.format(msgspec.json.encode(findings), indent=1).decode() + "\n",
    }
    bundle.write(destination / runs.FOR_MERGE, plan, findings.run, sides)
    runs.publish(destination, findings.run, texts)
    return summary


def report_unchanged(loaded: Loaded, sources: Sources) -> None:
    """For a pull request that leaves nothing to measure. The workflow would have no job."""
    plan = build.build(loaded, sources, {}, None)
    findings = verdicts.judge(plan, [], {})
    findings.run, findings.warnings = runs.begin(), plan.warnings
    findings.checks = outcome(findings, plan.gate).checks
    RunFolder().judged_from.unlink(missing_ok=True)
    runs.withdraw(runs.reports_folder(sources), sources)
    _publish(plan, findings, [], runs.reports_folder(sources))
