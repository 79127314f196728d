"""The files of a merged report. Each ratio in them is between two versions on one machine."""

import json
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from inferdiff import escaping, words
from inferdiff.files import replacing
from inferdiff.gate import accept, answers, series
from inferdiff.merge.combined import PAGES, Combined
from inferdiff.merge.machines import Machine
from inferdiff.probes.registry import TITLES
from inferdiff.records.finding import Finding
from inferdiff.report import causes, comment, html, junit, lead, remarks, sections, spreadsheet
from inferdiff.store import runs

_MOST_LINES = 12
_STATES = {"failed": "regressed", "passed": "same", "not_applicable": "missing"}
_SIGNS = {0: "✅", 1: "❌", 3: "❓"}


class _View(Struct):
    """One machine's part."""

    name: str
    hardware: str
    page: str
    question: str
    cards: list[lead.Card]
    sentence: str
    regressions: list[causes.Cause]
    unknown: list[str]


def _view(machine: Machine, page: str) -> _View:
    findings, gate, host = machine.findings, machine.kept.bundle.gate, machine.run.machine
    overview = answers.overview(findings, gate)
    return _View(
        machine.name,
        f"{host.system}; {words.count(host.cores, 'core')} of {host.cpu}",
        page,
        overview.question,
        lead.cards(findings, gate, overview),
        overview.exit_sentence,
        causes.collect(findings, gate),
        remarks.inconclusive(findings, overview.outcome),
    )


def _sentence(merged: Combined) -> str:
    def having(code: int) -> str:
        own = [one.name for one in merged.machines if one.outcome.exit_code == code]
        return words.listed(own + [str(one.machine) for one in merged.unknown if code == 3])

    code = f"(exit code {merged.exit_code})"
    if not merged.outcome.gated:
        return f"{answers.NOTHING_COUNTS} {code}."
    if merged.exit_code == 0:
        return f"It passes on {having(0)} {code}."
    failing = [
        one
        for one in merged.differences
        if not one.accepted and "outputs" in merged.machines[0].kept.bundle.gate.aspects
    ]
    parts = [
        ("there is a regression on", having(1)),
        ("the outputs are unlike the other machines' on", words.listed(str(one.machine) for one in failing)),
        ("a check has no answer on", having(3)),
    ]
    why = "; ".join(f"{what} {where}" for what, where in parts if where)
    return f"It {'fails' if merged.exit_code == 1 else 'is inconclusive'} {code}: {why}."


def _entry(finding: Finding) -> str:
    """Of `accept`, for a difference between machines."""
    entry: dict[str, object] = {"model": finding.model, "aspect": finding.aspect, "machine": finding.machine}
    entry |= {"up_to": limit} if (limit := accept.limit([finding])) else {}
    pairs = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in (entry | {"reason": "..."}).items())
    return "{" + ", ".join(pairs) + "}"


def _told(finding: Finding) -> str:
    return " ".join([finding.summary, *finding.notes, *[f"Accepted: {finding.accepted}"] * bool(finding.accepted)])


def _grid(merged: Combined) -> list[tuple[tuple[str, str], dict[str, tuple[str, str]]]]:
    """By model and aspect, each machine's mark and its own ratio. The worst come first."""
    rows: dict[tuple[str, str], dict[str, tuple[str, str]]] = {}
    for machine in merged.machines:
        for check in machine.outcome.checks:
            finding = machine.outcome.findings.get(check.finding or "")
            state = sections.state(finding) if finding else _STATES.get(check.answer, check.answer)
            title = f"{series.title(check)}, {words.version(check.framework, '').strip()}"
            ratio = words.times(finding.ratio) if finding and finding.ratio else ""
            rows.setdefault((title, TITLES[check.aspect]), {})[machine.name] = state, ratio

    def badness(cells: dict[str, tuple[str, str]]) -> list[bool]:
        return [all(state != bad for state, _ in cells.values()) for bad in ("regressed", "inconclusive")]

    return sorted(rows.items(), key=lambda row: badness(row[1]))


def _summary(merged: Combined, views: list[_View]) -> str:
    """It may become a pull request's comment."""
    text = comment.inert
    lines = [f"### {_SIGNS[merged.exit_code]} {text(_sentence(merged))}", ""]
    for view in views:
        told = [f"{card.title}: {card.starts[0].answer.headline}." for card in view.cards] or [view.sentence]
        lines.append(f"- **{text(view.name)}** ({text(view.hardware)}). {text(' '.join(told))}")
    lists = {
        "Outputs that differ between machines": [
            f"{text(_told(one))}"
            + f" To accept that, add {escaping.code(_entry(one))} to `accept`." * (not one.accepted)
            for one in merged.differences
        ],
        "Regressions": [
            f"On {text(view.name)}: {text(cause.sentence)} ({text(cause.tag)})"
            for view in views
            for cause in view.regressions
        ],
        "Inconclusive": [f"On {text(view.name)}: {text(reason)}" for view in views for reason in view.unknown],
        "Not compared between machines": [
            text(f"{one.title}: {one.left_out}.") for one in merged.across if one.left_out
        ],
        "Warnings": list(map(text, merged.findings.warnings)),
    }
    for title, entries in lists.items():
        more = [f"… and {len(entries) - _MOST_LINES} more, in the report."] * bool(entries[_MOST_LINES:])
        lines += ["", f"**{title}**", *(f"- {entry}" for entry in entries[:_MOST_LINES] + more)] * bool(entries)
    return "\n".join(lines) + "\n"


def write(merged: Combined, folder: Path) -> str:
    """Returns the summary."""
    pages = [one.report for one in merged.findings.machines or ()]
    for stale in (folder / PAGES).glob("[0-9]*-*.html"):
        stale.unlink()
    for machine, page in zip(merged.machines, pages, strict=True):
        with replacing(folder / page) as copy:
            shutil.copyfile(machine.folder / "report.html", copy)
    views = list(map(_view, merged.machines, pages))
    for view in views:
        view.unknown += [one.summary for one in merged.unknown if one.machine == view.name]
    differing = {one.machine for one in merged.differences if not one.accepted}
    codes = {one.name: one.outcome.exit_code for one in merged.machines}
    views.sort(key=lambda view: (codes[view.name] != 1, view.name not in differing, codes[view.name] == 0))
    shown = {"merged": merged, "views": views, "sentence": _sentence(merged), "grid": _grid(merged)}
    texts = {
        "report.html": html.environment([]).get_template("merged.html").render(shown, told=_told, entry=_entry),
        "measurements.csv": spreadsheet.csv(merged.findings, {one.name: one.findings for one in merged.machines}),
        "summary.md": _summary(merged, views),
        "junit.xml": junit.xml(merged.outcome),
        runs.FINDINGS: msgspec.json.format(msgspec.json.encode(merged.findings), indent=1).decode() + "\n",
    }
    runs.publish(folder, None, texts)
    return texts["summary.md"]
