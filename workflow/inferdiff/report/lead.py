"""The first screen: for each framework the answer, its worst regression, and each aspect across the versions."""

import math

from msgspec import Struct

from inferdiff import words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.gate.answers import Answer, Overview
from inferdiff.gate.series import Series
from inferdiff.probes.pictures import Picture, picture
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.explanation import Workaround
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Gate
from inferdiff.report import causes, remarks, sections

_WORST_FIRST = ("no", "partly", "inconclusive", "missing", "limited", "yes")
_MOST_LINES = 12
_COUNTED = {"status": "Runs", "outputs": "Outputs", "leak": "Leaks"}  # the aspects that have no figure to draw
_COLUMNS = ["label", "version", "y", "state", "text"]


class Worst(Struct):
    finding: Finding
    size: str
    figures: str
    release: str
    command: str | None  # that finds the exact release
    workaround: Workaround | None


class Unknown(Struct):
    """Why there is no answer, and what to do about it."""

    reason: str
    finding: Finding | None
    advice: str
    command: str


class Start(Struct):
    label: str
    answer: Answer
    worst: Worst | None
    unknown: Unknown | None


class Card(Struct):
    framework: str
    title: str
    newest: str
    starts: list[Start]
    notes: list[str]
    pictures: list[Picture]
    counted: dict[str, list[tuple[str, str]]]  # by aspect's title, a mark and its text for each version

    @property
    def badness(self) -> tuple[int, tuple[int, float]]:
        first = self.starts[0]
        return _WORST_FIRST.index(first.answer.state), causes.badness(first.worst.finding) if first.worst else (0, 0)


def _size(finding: Finding, line: Series) -> tuple[str, str]:
    aspect = ASPECTS[finding.aspect]
    if not (finding.ratio and aspect.figure):
        return words.capital(words.first_line(remarks.what(finding), 150)).rstrip("."), ""
    before, after = (getattr(line.cases[name], aspect.figure) for name in (finding.baseline, finding.candidate))
    write = {"memory": words.size, "time": words.duration}.get(aspect.concern or "", words.rate)
    is_of_figures = before and after and math.isclose(after / before, finding.ratio, rel_tol=0.02)
    return (
        f"{words.times(finding.ratio)} the {aspect.title}",
        f"{write(before)} → {write(after)}" if is_of_figures else "",
    )


def _worst(findings: Findings, gate: Gate, answer: Answer, lines: dict[series.Key, Series]) -> Worst | None:
    if not answer.failed:
        return None
    finding = min(answer.failed, key=causes.badness)
    line = lines[series.key(finding)]
    later = line.path(finding.baseline, finding.candidate)[1:]
    lasting = [
        cause
        for cause in causes.of_aspect(line, finding.aspect, gate, findings.bisections)
        if cause.first.candidate in later and not cause.gone_in
    ]
    cause = min(lasting, key=lambda one: causes.badness(one.first), default=causes.Cause(finding))
    first, labels = cause.first, series.labels(findings)
    if finding.packages:
        release = f"The change of {words.listed(finding.packages)} brought it."
    elif findings.config.pr:
        release = "This branch brought it."
    elif cause.bisection:
        release = f"{cause.bisection.first_bad} brought it."
    else:
        good, bad = (labels[first.framework, name] for name in (first.baseline, first.candidate))
        release = f"It is first seen in {bad}, and is not in {good}."
    workaround = next(iter(finding.workarounds + first.workarounds), None)
    return Worst(finding, *_size(finding, line), release, None if cause.bisection else first.command, workaround)


def _unknown(findings: Findings, answer: Answer, ids: set[str]) -> Unknown | None:
    """One that a command can decide is told before the others."""
    outcome = answer.unknown
    checks = [check for check in outcome.checks if check.answer == "inconclusive"] if outcome else []
    if not (outcome and checks):
        return None
    found = [(check, outcome.findings[check.finding] if check.finding in ids else None) for check in checks]
    check, finding = min(found, key=lambda pair: not (pair[1] and pair[1].command))
    if finding and finding.command:
        return Unknown(check.reason, finding, f"To decide on {check.candidate}, measure for longer", finding.command)
    is_indirect = check.finding and not finding
    advice = f"List {answer.start} as the first version, and run again" if is_indirect else "Mend that, and run again"
    return Unknown(check.reason, finding, advice, findings.command)


def _points(line: Series, aspect: str) -> list[Finding]:
    found = (line.pairs.get((line.baseline, version), {}).get(aspect) for version in line.cases)
    return [finding for finding in found if finding and finding.ratio]


def _move(finding: Finding) -> float:
    return abs(math.log(finding.ratio or 1))


def _state(line: Series, aspect: str) -> str:
    verdicts = {finding.verdict for finding in line.findings if finding.aspect == aspect}
    return next((name for name in ("regressed", "improved") if name in verdicts), "other")


def _gist(own: list[Series], aspect: str) -> str:
    """The largest regression, or else improvement, or else why a line that moves is neither."""
    found = [(one, line) for line in own for one in line.findings if one.aspect == aspect and one.ratio]
    order = {"regressed": 0, "improved": 1}
    one, line = min(found, key=lambda pair: (order.get(pair[0].verdict, 2), -_move(pair[0])))
    if one.verdict in order:
        start = f" from {one.baseline}" * (one.baseline != line.baseline)
        return f"{series.title(one)} {words.times(one.ratio or 1)}{start}"
    if unknown := sum(sections.state(other) == "inconclusive" for other, _ in found):
        return "partly " * (unknown < len(found)) + "inconclusive"
    return sections.why_harmless(one, line).replace("the tolerance of ", "the allowed change of ") or "no regression"


def _steps(own: list[Series], aspect: str) -> list[Picture]:
    """A line for each model, or for those that move most."""
    curves = [(line, _state(line, aspect), points) for line in own if (points := _points(line, aspect))]
    curves.sort(key=lambda curve: (curve[1] != "regressed", -max(map(_move, curve[2]))))
    rows = []
    for line, state, points in curves[:_MOST_LINES]:
        name = series.title(line.first)
        told = [(one.candidate, one.ratio or 1, words.estimate(one.ratio or 1, one.interval)) for one in points]
        for version, ratio, text in [(line.baseline, 1.0, "the baseline"), *told]:
            rows.append((name, version, ratio, state, f"{name}, {version}: {text}"))
    versions = list(own[0].cases)
    rows.sort(key=lambda row: versions.index(row[1]))
    some = f", {_MOST_LINES} of {len(curves)} models" * (len(curves) > _MOST_LINES)
    caption = f"{words.capital(TITLES[aspect])}{some}\n{_gist(own, aspect)}" if rows else ""
    return list(picture("steps", caption, _COLUMNS, rows, "version"))


def _mark(own: list[Series], aspect: str, version: str) -> tuple[str, str]:
    """What one version's models are like against their baselines."""
    found = (line.pairs.get((line.baseline, version), {}).get(aspect) for line in own)
    states = [sections.state(finding) for finding in found if finding]
    for name in ("regressed", "inconclusive", "accepted", "improved"):
        if name in states:
            return name, f"{states.count(name)} of {len(states)}"
    return ("same" if states else "baseline" if any(line.baseline == version for line in own) else "missing"), ""


def cards(findings: Findings, gate: Gate, overview: Overview) -> list[Card]:
    labels, lines, ids = series.labels(findings), series.by_key(findings), {one.id for one in findings.findings}
    found = []
    for answered in overview.frameworks:
        name, versions = answered.framework, findings.versions[answered.framework]
        own = [line for line in series.collect(findings) if line.first.framework == name]
        compared = {finding.aspect for line in own for finding in line.findings}
        failing = ({finding.aspect for finding in answer.failed} for answer in answered.answers)
        regressed = {key for aspects in failing for key in aspects if ASPECTS[key].follows not in aspects}
        drawn = [
            key for key, one in ASPECTS.items() if one.figure and (one.by_default == "required" or key in regressed)
        ]
        starts = [
            Start(labels[name, one.start], one, _worst(findings, gate, one, lines), _unknown(findings, one, ids))
            for one in answered.answers
        ]
        worst = starts[0].worst.finding.aspect if starts[0].worst else None
        pictures = [one for aspect in sorted(drawn, key=lambda key: key != worst) for one in _steps(own, aspect)]
        counted = {
            title: [_mark(own, aspect, version) for version in versions]
            for aspect, title in _COUNTED.items()
            if aspect in compared
        }
        found.append(
            Card(name, FRAMEWORKS[name].title, labels[name, versions[-1]], starts, answered.notes, pictures, counted)
        )
    return found
