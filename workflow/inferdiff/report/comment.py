"""A pull request's summary: the comment that a reviewer reads."""

import os
import re
from pathlib import Path

from inferdiff import escaping, locations, words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import blame, series
from inferdiff.gate.answers import NOTHING_COUNTS
from inferdiff.gate.outcome import Outcome, outcome
from inferdiff.gate.series import Series
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Check, Gate
from inferdiff.records.settings import BASE, PullRequest
from inferdiff.report import causes, remarks

MOST_CHARACTERS = 60_000  # GitHub takes 65,536
_MOST_PACKAGES, _MOST_LINES, _LONGEST_TEXT = 12, 8, 500
_RESULTS = {
    "passed": "✅ no worse",
    "failed": "❌ regressed",
    "accepted": "☑️ accepted",
    "inconclusive": "❓ inconclusive",
    "not_applicable": "not compared",
}
_GATING_KEYS = ("gate", "tolerance", "accept", "probes")
_LIVE = re.compile(r"@(?=\w)|#(?=\d)|GH-(?=\d)|:(?=//|[a-z_+-]\w*:)|www(?=\.)|!(?=\[)", re.IGNORECASE)


def _without_local_paths(value: str) -> str:
    value = re.sub(r"\\+", "/", value) if os.name == "nt" else value
    value = re.sub(rf"""[^\s'"`(]*{re.escape(locations.TREES.as_posix())}/\w+/""", "", value)
    value = re.sub(r"""(\b[A-Z]:)?/[^\s'"`(]*/site-packages/""", "", value)
    for folder, name in ((locations.cache(), "<cache>/"), (Path.cwd(), ""), (Path.home(), "~/")):
        value = value.replace(f"{folder.as_posix()}/", name) if folder.name else value
    return value


def inert(value: str) -> str:
    """GitHub makes mentions, references, links and emoji of plain text too, unless it is broken up."""
    short = words.first_line(_without_local_paths(value), _LONGEST_TEXT)
    return escaping.text(_LIVE.sub(lambda found: f"{found[0]}\u200b", short)).replace("|", "\\|")


def _code(value: str) -> str:
    return escaping.code(_without_local_paths(value)[: 4 * _LONGEST_TEXT])


def _blamed(findings: Findings, failed: list[Finding]) -> list[str]:
    pairs = ((one, blame.changes_for(findings, one)) for one in failed)
    return list(
        dict.fromkeys(blame.shown(name, own.packages[name]) for one, own in pairs if own for name in one.packages)
    )


def _verdict(findings: Findings, pull: PullRequest, result: Outcome) -> str:
    def models(answer: str) -> str:
        return inert(words.listed(dict.fromkeys(check.model for check in result.checks if check.answer == answer), 3))

    if result.exit_code == 1:
        failed = result.answered("failed")
        aspects = [TITLES[name] for name in dict.fromkeys(one.aspect for one in failed) if name != "status"]
        cause = f", because of {inert(words.listed(blamed, 3))}" if (blamed := _blamed(findings, failed)) else ""
        fails = any(one.aspect == "status" for one in failed)
        what = f"breaks {models('failed')}" if fails else f"makes {models('failed')} worse in {words.listed(aspects)}"
        return f"❌ This branch {what}{cause}"
    if result.exit_code == 3:
        return f"❓ There is no verdict yet on {models('inconclusive')}"
    if not result.gated:
        return NOTHING_COUNTS
    if not findings.cases:
        return f"✅ This branch changes nothing that {models('passed')} {'uses' if len(pull.unchanged) == 1 else 'use'}"
    if result.answered("accepted"):
        return f"✅ This branch passes, with an accepted regression in {models('accepted')}"
    if unmatched := models("not_applicable"):
        return f"✅ This branch passes, though {unmatched} could not be compared with the base"
    return f"✅ This branch passes: no regression in {models('passed')}"


def _packages(findings: Findings) -> list[str]:
    changed = {name: own for one in findings.changed_packages for name, own in one.packages.items()}
    first = {name for one in findings.findings for name in one.packages}
    first |= {name for known in FRAMEWORKS.values() for name in known.distributions}
    names = sorted(changed, key=lambda name: (name not in first, None in changed[name], name))
    listed = words.listed([inert(blame.shown(name, changed[name])) for name in names], _MOST_PACKAGES)
    return [f"**Packages:** {listed or 'none changed'}."] if findings.changed_packages else []


def _row(check: Check, finding: Finding | None, told: dict[str, str]) -> str:
    detail = told.get(finding.id, finding.summary).removeprefix(f"{words.pair(finding)}: ") if finding else check.reason
    if finding and check.answer == "passed":  # The other columns say the rest.
        detail = detail.partition(": ")[2] or detail if finding.ratio else detail.partition("; ")[0].rstrip(".") + "."
    is_same = finding and finding.verdict in ("same", "improved") and check.answer == "passed"
    result = f"✅ {finding.verdict}" if finding and is_same else _RESULTS[check.answer]
    return f"| {TITLES[check.aspect]} | {result} | {inert(words.capital(detail))} |"


def _table(line: Series, result: Outcome, pull: PullRequest, told: dict[str, str]) -> list[str]:
    case = line.first
    checks = [check for check in result.checks if series.key(check) == series.key(case)]
    rows: dict[str, str] = {}
    for check in sorted(checks, key=lambda check: list(ASPECTS).index(check.aspect)):
        finding = result.findings.get(check.finding or "")
        is_plain = check.aspect == "status" and finding and finding.verdict == "same" and len(checks) > 1
        if not (is_plain and check.answer == "passed"):  # One crash, or one missing figure, answers several checks.
            rows.setdefault(check.finding or check.reason, _row(check, finding, told))
    new = (
        ""
        if BASE in pull.entries.get(case.model, {})
        else ". It is new, so this compares only the old packages with the new"
    )
    title = f"**{inert(case.model)}** on {FRAMEWORKS[case.framework].title}{words.on_target(case.target)}{new}"
    errors = [
        f"\nOn the {one.version}: {inert(one.message)}"
        for one in line.cases.values()
        if one.message and case.status != "ok"
    ]
    return [title, "", "| Aspect | Result | Detail |", "|---|---|---|", *rows.values(), *errors]


def _next_steps(findings: Findings, result: Outcome) -> list[str]:
    failed, steps = result.answered("failed"), []
    if findings.pins:
        pins = words.listed(list(map(_code, findings.pins)), 6)
        steps.append(f"Pin {pins} to let the rest in. We ran the branch that way, and it passes.")
    elif _blamed(findings, failed):
        steps.append(f"Leave out {inert(words.listed(_blamed(findings, failed), 3))}.")
    steps += [f"Or work around it: {_code(one.code)}" for one in [w for f in failed for w in f.workarounds][:1]]
    if failed:
        accept = _code(f"inferdiff accept {failed[0].id} --reason TEXT")
        steps.append(f"If it is intended, run {_code(findings.command)} and {accept}.")
    more = [finding.command for finding in result.answered("inconclusive") if finding.command]
    steps += [f"Measure for longer: {_code(command)}" for command in more[:1] if not failed]
    if result.exit_code == 3 and not more:
        steps.append(f"Mend what the table names, and run {_code(findings.command)}.")
    return ["**Next:** " + " ".join(steps)] if steps else []


def _changes_of_config(pull: PullRequest) -> list[str]:
    notes = [f"⚠️ The branch stops checking {inert(words.listed(pull.removed, 8))}."] * bool(pull.removed)
    if keys := [_code(key) for key in sorted(pull.changed_keys, key=lambda key: key not in _GATING_KEYS)]:
        sign = "⚠️ " * any(key in _GATING_KEYS for key in pull.changed_keys)
        notes.append(f"{sign}The branch changes {words.listed(keys, 8)} in the config, and is judged by its own.")
    return notes


def _notes(findings: Findings, pull: PullRequest) -> list[str]:
    notes = []
    if pull.unchanged and findings.cases:
        notes.append(f"It changes nothing for {inert(words.listed(pull.unchanged, 8))}.")
    warnings = remarks.notices(findings, [])["Warnings"]
    return notes + [inert(warning) for warning in warnings[:_MOST_LINES]]


def _footer(findings: Findings, pull: PullRequest, hardware: str) -> str:
    measured = f" Measured on {inert(hardware)}." if hardware else ""
    stale = f" {sentence}" if (sentence := remarks.age(findings, findings.run)) else ""
    against = f"{inert(pull.base)} at {pull.commit[:10]}, with {inert(pull.lock)}"
    return f"<sub>inferdiff, against {against}.{measured}{stale}</sub>"


def text(findings: Findings, gate: Gate, hardware: str) -> str:
    pull, result = findings.config.pr, outcome(findings, gate)
    assert pull is not None
    told = {cause.first.id: cause.sentence for cause in causes.collect(findings, gate)}
    open_ = {series.key(check) for check in result.checks if check.answer == "inconclusive"}
    failed = {series.key(check) for check in result.checks if check.answer == "failed"}
    lines = sorted(
        series.collect(findings),
        key=lambda one: (series.key(one.first) not in failed, series.key(one.first) not in open_),
    )
    tables = ["\n".join(_table(line, result, pull, told)) for line in lines]
    head = [f"### {_verdict(findings, pull, result)}", *_changes_of_config(pull), *_packages(findings)]
    tail = [*_next_steps(findings, result), *_notes(findings, pull), _footer(findings, pull, hardware)]
    room, shown = MOST_CHARACTERS - len("\n\n".join(head + tail).encode()), []
    for table in tables:
        if (room := room - len(table.encode()) - 2) > 0:
            shown.append(table)
    rest = [f"The report has {words.count(hidden, 'more workload')}."] if (hidden := len(tables) - len(shown)) else []
    return "\n\n".join([*head, *shown, *rest, *tail]) + "\n"
