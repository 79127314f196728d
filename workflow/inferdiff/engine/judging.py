"""The step behind the rules `judge` and `rejudge`: measurements to verdicts, and the follow-up tasks."""

from pathlib import Path

from inferdiff.diagnose import tasks
from inferdiff.engine.folder import RunFolder
from inferdiff.errors import VERDICT_PREFIX, tell
from inferdiff.files import write_record, write_text
from inferdiff.gate import outcome as gate
from inferdiff.gate import verdicts
from inferdiff.hunt import summary
from inferdiff.plan.records import FollowUps
from inferdiff.probes import evidence
from inferdiff.report import markdown
from inferdiff.store import results


def judge(folder: RunFolder, output: Path) -> None:
    folder.summary.unlink(missing_ok=True)  # the reports are out of date from here on
    plan = folder.read_plan()
    measured = evidence.read(plan)
    findings = verdicts.judge(plan, measured)
    planner = tasks.Planner(plan, findings)
    planner.add_referees()
    final = all(results.is_current(planned, plan.config.limits) for planned in planner.tasks.values())
    if final:
        if planner.tasks:
            from inferdiff.diagnose import merge

            merge.apply_referees(plan, findings.findings, measured)
        findings.warnings = plan.warnings + gate.accept(findings, plan.config)
        findings.hunt = summary.sum_up(plan, findings.findings)
        planner.add_causes()
        write_record(folder.judged, findings, compact=True)
        if not all(results.is_current(planned, plan.config.limits) for planned in planner.tasks.values()):
            tell(VERDICT_PREFIX, markdown.verdicts(findings, plan.config.gated))
    for path in (folder.follow_ups, output):
        write_record(path, FollowUps(planner.tasks, final), compact=True)
    if final:
        write_text(folder.judged_from, folder.judging_inputs(plan))
