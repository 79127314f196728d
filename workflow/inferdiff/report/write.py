"""Writes every report."""

from pathlib import Path

from inferdiff.engine.folder import RunFolder
from inferdiff.files import read_record, write_record, write_text
from inferdiff.gate import outcome as gate
from inferdiff.probes import evidence
from inferdiff.records.finding import Findings
from inferdiff.report import html, junit, markdown, spreadsheet


def reports(folder: RunFolder, destination: Path) -> None:
    plan, findings = folder.read_plan(), read_record(folder.judged, Findings)
    measured = evidence.read(plan)
    if any(finding.results for finding in findings.findings):
        from inferdiff.diagnose import merge

        merge.add_causes(plan, folder, findings.findings, measured)
    summary = markdown.summary(findings, plan.config.gated)
    texts = {
        "report.html": html.page(plan, findings, measured),
        "measurements.csv": spreadsheet.csv(findings),
        "summary.md": summary,
        "junit.xml": junit.xml(gate.outcome(findings, plan.config.gated)),
    }
    for name, text in texts.items():
        write_text(destination / name, text)
    write_record(destination / "findings.json", findings)
    write_text(folder.summary, summary)
