"""The summary: Markdown that also reads well in a terminal."""

from collections.abc import Callable

from inferdiff.escaping import code, text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.judge import words
from inferdiff.records.finding import Case, Findings
from inferdiff.records.gate import Gate
from inferdiff.report import causes

_MOST_ROWS = 60
_MOST_ENTRIES = 30


def _table(cases: list[Case]) -> list[str]:
    columns: dict[str, Callable[[Case], str]] = {
        "Model": lambda case: text(case.model),
        "Version": lambda case: text(words.version(case.framework, case.version)),
        "Target": lambda case: case.target,
        "Status": lambda case: case.status,
        "Latency": lambda case: words.duration(case.latency_s),
        "First": lambda case: words.duration(case.first_inference_s),
        "Load": lambda case: words.duration(case.load_time_s),
        "Peak memory": lambda case: words.size(case.peak_memory_bytes),
        "GPU memory": lambda case: words.size(case.gpu_memory_bytes),
        "Leak": lambda case: case.leak.verdict if case.leak else "–",
        "Largest batch": lambda case: "–" if case.max_batch is None else str(case.max_batch),
    }
    filled = {title: cell for title, cell in columns.items() if any(cell(case) != "–" for case in cases)}
    rows = [list(filled), *([cell(case) for cell in filled.values()] for case in cases)]
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |" for row in rows]


def _list(title: str, entries: list[str]) -> list[str]:
    more = [f"… and {len(entries) - _MOST_ENTRIES} more, in the report."] if len(entries) > _MOST_ENTRIES else []
    return ["", f"**{title}**", "", *(f"- {entry}" for entry in entries[:_MOST_ENTRIES] + more)] if entries else []


def _cause(cause: causes.Cause) -> str:
    finding = cause.first
    parts = [text(cause.sentence), *(code(one.code) for one in finding.workarounds[:1])]
    parts += [f"Accepted: {text(finding.accepted)}"] if finding.accepted else []
    return " ".join([*parts, f"(finding {finding.id})"])


def summary(findings: Findings, gate: Gate) -> str:
    shown = [case for case in findings.cases if case.requested or case.status != "unavailable"]
    lines = (
        _table(shown) if 0 < len(shown) <= _MOST_ROWS else [f"{len(shown)} cases; measurements.csv has their figures."]
    )
    ends = {(name, versions[0], versions[-1]) for name, versions in findings.versions.items()}
    overall = [one for one in findings.findings if (one.framework, one.baseline, one.candidate) in ends]
    doubts = [one for one in overall if one.verdict == "inconclusive" and one.aspect in gate and one.aspect != "status"]
    more = [f"To sample more: {code(command)}" for command in [one.command for one in doubts if one.command][:1]]
    found = causes.causes(findings, gate)
    guesses = [
        text(f"{model}, input {one.name}: {one.shape}, with {', '.join(one.guessed)}")
        for model, inputs in findings.inputs.items()
        for one in inputs
        if one.guessed
    ]
    lines += _list("Guessed dimensions", guesses)
    lines += _list("Not measured", [text(gap) for gap in causes.gaps(findings)])
    lines += _list("Suspect figures", [text(one) for one in dict.fromkeys(w for case in shown for w in case.warnings)])
    lines += _list("Inconclusive", [text(one.summary) for one in doubts] + more)
    lines += _list(
        "Improvements",
        [text(one.summary) for one in overall if one.verdict == "improved" and one.aspect in gate],
    )
    lines += _list("Wrong in itself", [text(one.sentence) for one in causes.shared(findings)])
    lines += _list("Regressions", [_cause(cause) for cause in found]) or ["", f"**{causes.without_causes(findings)}.**"]
    answers = causes.answers(findings, gate)
    lines += _list(
        "Can I upgrade?",
        [text(f"{FRAMEWORKS[one.framework].title}: {one.headline}. {one.detail}") for one in answers],
    )
    return "\n".join(lines) + "\n"
