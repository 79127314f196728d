"""Writes every report."""

from inferdiff import locations
from inferdiff.explain.jobs import FollowUps
from inferdiff.explain.merge import merge
from inferdiff.files import read_record, write_record, write_text
from inferdiff.judge import evidence, gate
from inferdiff.plan.runs import RunFolder
from inferdiff.records.finding import Findings
from inferdiff.report import html, junit, markdown, spreadsheet


def reports(folder: RunFolder) -> None:
    plan, findings = folder.read_plan(), read_record(folder.judged, Findings)
    measured = evidence.read(plan)
    merge(findings.findings, read_record(folder.agenda, FollowUps), measured, plan.config.tolerance)
    gate.accept(findings, plan.config)
    summary = markdown.summary(findings, plan.config.gated)
    texts = {
        "report.html": html.page(plan, findings, measured),
        "measurements.csv": spreadsheet.csv(findings),
        "summary.md": summary,
        "junit.xml": junit.xml(gate.outcome(findings, plan.config.gated)),
    }
    folder.remove_others()
    for name, text in texts.items():
        write_text(locations.REPORTS / name, text)
    write_record(locations.FINDINGS, findings)
    write_text(folder.summary, summary)
