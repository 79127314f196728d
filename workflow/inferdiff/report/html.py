"""report.html: one file that asks the network for nothing."""

import base64
import hashlib
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup
from msgspec import Struct

from inferdiff.files import digest
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.judge import words
from inferdiff.judge.evidence import Evidence
from inferdiff.plan.records import Plan
from inferdiff.records.finding import Case, Finding, Findings, SideBySide
from inferdiff.report import causes, charts, pictures, provenance
from inferdiff.report.pictures import Picture

_PAGE = Path(__file__).parent / "page"
_OPEN_UP_TO = 14  # sections; a larger report opens them on demand
_MOST_LAYER_TABLES = 4
MARKS = {
    "regressed": ("▲", "regressed"),
    "improved": ("▼", "improved"),
    "same": ("=", "same"),
    "inconclusive": ("?", "inconclusive"),
    "missing": ("∅", "not measured"),
    "broken": ("✕", "does not run"),
    "baseline": ("●", "baseline"),
}


class Cell(Struct):
    case: Case
    state: str
    text: str


class Line(Struct):
    """One model on the versions of one framework, on one target."""

    cells: list[Cell]
    pairs: dict[tuple[str, str], dict[str, Finding]]
    aspects: list[str]
    remarks: list[Finding]
    layer_tables: list[tuple[Finding, list[Picture]]]
    pictures: list[Picture]

    @property
    def first(self) -> Case:
        return self.cells[0].case


def anchor(case: Case | Finding, version: str | None = None) -> str:
    return "c" + digest(case.model, case.framework, case.target, version, length=10)


def _cell(case: Case, findings: list[Finding] | None) -> Cell:
    """`findings` are against the baseline, which itself has None."""

    def of(verdict: str) -> list[Finding]:
        return sorted(
            (one for one in findings or [] if one.verdict == verdict),
            key=lambda one: list(words.ASPECTS).index(one.aspect),
        )

    if case.status == "unavailable":
        return Cell(case, "missing", "")
    if case.status != "ok":
        return Cell(case, "regressed" if of("regressed") else "broken", words.STATUSES[case.status])
    if findings is None:
        return Cell(case, "baseline", "")
    for verdict in ("regressed", "inconclusive", "improved"):
        if found := of(verdict):
            sized = verdict != "inconclusive"
            names = [
                words.ASPECTS[one.aspect] + (f" {words.times(one.ratio)}" if one.ratio and sized else "")
                for one in found
            ]
            return Cell(case, verdict, ", ".join(names))
    return Cell(case, "same", "")


def _line(cases: list[tuple[Case, Evidence]], findings: list[Finding]) -> Line:
    pairs: dict[tuple[str, str], dict[str, Finding]] = {}
    for one in findings:
        pairs.setdefault((one.baseline, one.candidate), {})[one.aspect] = one
    first, last = cases[0][0].version, cases[-1][0].version
    cells = [
        _cell(case, None if case.version == first else list(pairs.get((first, case.version), {}).values()))
        for case, _ in cases
    ]
    timed = [
        one
        for one in findings
        if one.operators and (one.verdict == "regressed" or (one.baseline, one.candidate) == (first, last))
    ]
    timed.sort(key=lambda one: (one.baseline, one.candidate) != (first, last))
    return Line(
        cells,
        pairs,
        [aspect for aspect in words.ASPECTS if any(aspect in found for found in pairs.values())],
        [
            one
            for one in findings
            if one.verdict == "regressed" or (one.verdict != "same" and not one.interval) or one.notes
        ],
        [(one, pictures.of_layers(one)) for one in timed[:_MOST_LAYER_TABLES]],
        pictures.of_line(cases, findings),
    )


def _lines(findings: Findings, evidence: list[Evidence]) -> list[Line]:
    cases: dict[str, list[tuple[Case, Evidence]]] = {}
    for pair in zip(findings.cases, evidence, strict=True):
        cases.setdefault(anchor(pair[0]), []).append(pair)
    own: dict[str, list[Finding]] = {}
    for finding in findings.findings:
        own.setdefault(anchor(finding), []).append(finding)
    return [
        _line(members, own.get(key, []))
        for key, members in cases.items()
        if any(case.requested or case.status != "unavailable" for case, _ in members)
    ]


def _script(code: str) -> tuple[Markup, str]:
    """And its hash, by which the page's policy lets this script run and no other."""
    safe = code.replace("</script", r"<\/script").replace("<!--", r"<\!--").replace("\r", "")
    return Markup(safe), f"'sha256-{base64.b64encode(hashlib.sha256(safe.encode()).digest()).decode()}'"


def page(plan: Plan, findings: Findings, evidence: list[Evidence]) -> str:
    specs, vega = charts.assets()
    drawn: list[Picture] = []

    def register(picture: Picture) -> int:
        drawn.append(picture)
        return len(drawn) - 1

    def data() -> Markup:
        return Markup(msgspec.json.encode({"specs": specs, "pictures": drawn}).decode().replace("<", "\\u003c"))

    lines = _lines(findings, evidence)
    side_by_side: dict[tuple[str, str], list[SideBySide]] = {}
    for row in findings.side_by_side:
        side_by_side.setdefault((row.model, row.target), []).append(row)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "size": words.size,
        "duration": words.duration,
        "times": words.times,
        "span": words.span,
    }
    templates.globals |= {
        "anchor": anchor,
        "register": register,
        "words": words,
        "MARKS": MARKS,
        "FRAMEWORKS": FRAMEWORKS,
    }
    return templates.get_template("report.html").render(
        findings=findings,
        answers=causes.answers(findings, plan.config.gated),
        causes=causes.causes(findings, plan.config.gated),
        without_causes=causes.without_causes(findings),
        shared=causes.shared(findings),
        gaps=causes.gaps(findings),
        lines=lines,
        opened=len(lines) <= _OPEN_UP_TO,
        side_by_side=[(rows, pictures.of_frameworks(rows)) for rows in side_by_side.values()],
        provenance=provenance.collect(plan, evidence),
        style=Markup((_PAGE / "style.css").read_text()),
        scripts=[_script(vega), _script((_PAGE / "page.js").read_text())],
        data=data,
    )
