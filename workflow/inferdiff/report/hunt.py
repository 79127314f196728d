"""A hunt's part of the reports: its causes, worst first, and its map of operators."""

from collections import Counter
from itertools import chain

from msgspec import Struct

from inferdiff import words
from inferdiff.escaping import code, text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.hunt import Cause, Cell, Dismissal, HuntSummary, OperatorMap
from inferdiff.report import causes
from inferdiff.system import OS

_MOST_IN_SUMMARY = 10
# For each cell of the map: the style of its mark, its name, and what it means.
_CELLS: dict[Cell, tuple[str, str, str]] = {
    "regressed": ("regressed", "regressed", "The operator is in the smallest model of a confirmed cause."),
    "differs": (
        "inconclusive",
        "differs",
        "The search saw it go wrong as a listed cause does, or saw another change, such as a fix.",
    ),
    "no_difference": ("same", "no difference", "Models ran on this version and the one before, and nothing stood out."),
    "runs": ("baseline", "runs", "Models ran on this version, with no earlier result to compare."),
    "not_supported": ("broken", "not supported", "Every model that was built around this operator failed."),
    "not_tried": ("missing", "not tried", "No model was built around this operator."),
}
_DISMISSALS: dict[Dismissal, str] = {
    "fixed": "the newer version is the right one",
    "wrong_before": "the older version is wrong too",
    "undefined": "ONNX leaves the result undefined",
    "rounding": "rounding decides the result",
    "not_repeated": "they did not come again in a new process",
}


class Entry(Struct):
    cause: Cause
    finding: Finding

    @property
    def title(self) -> str:
        return " + ".join(self.cause.operators) + (f", {self.cause.threads} threads" if self.cause.threads > 1 else "")

    @property
    def trigger(self) -> str:
        """The attributes and shapes, which tell two causes in one operator apart."""
        nodes = [f"{step.operator}({step.detail})" for step in self.cause.steps if step.operator]
        inputs = [step.detail for step in self.cause.steps if not step.operator]
        return f"{' → '.join(nodes)} on {words.listed(inputs) or 'constants'}" if nodes else ""

    @property
    def summary(self) -> str:
        """The finding's, without the long path of the model's own folder."""
        return self.finding.summary.replace(self.cause.model.removesuffix("model.onnx"), "")

    @property
    def also(self) -> str:
        others = [" + ".join(operators) for operators in self.cause.also]
        return f"The search saw the same with {words.listed(others, len(others))}." if others else ""

    @property
    def reproduce(self) -> str:
        return OS.join(["inferdiff", "reproduce", self.finding.id])


class MapView(Struct):
    title: str
    versions: list[str]
    counts: str  # of the last version's cells
    rows: list[tuple[str, list[Cell]]]  # what differs first, then by name
    causes: dict[tuple[str, str], int]  # by operator and version, the number of the first cause that names it


class HuntView(Struct):
    headline: str
    effort: str
    remarks: list[str]
    entries: list[Entry]
    maps: list[MapView]
    cells: dict[Cell, tuple[str, str, str]]


def _headline(hunt: HuntSummary) -> str:
    if hunt.causes:
        return f"The hunt found {words.count(len(hunt.causes), 'regression')}"
    return "The hunt is incomplete, and found no regression" if hunt.gaps else "The hunt found no regression"


def _effort(findings: Findings, hunt: HuntSummary) -> str:
    versions = [f"{FRAMEWORKS[name].title} {' → '.join(names)}" for name, names in findings.versions.items()]
    return (
        f"It tried {hunt.tried:,} generated models with {words.count(hunt.operators_covered, 'operator')} on "
        f"{words.listed(versions)}, in {words.duration(hunt.searched_s)} of search."
    )


def _remarks(hunt: HuntSummary) -> list[str]:
    remarks = list(hunt.gaps)
    if hunt.unconfirmed:
        remarks.append(f"Fresh measurements did not confirm {words.count(hunt.unconfirmed, 'suspect')}.")
    if hunt.left_out:
        remarks.append(
            f"There was no time to confirm {words.count(hunt.left_out, 'smaller change')} in time or memory. "
            "A larger budget confirms more."
        )
    reasons = [
        f"{hunt.dismissed[key]} because {reason}" for key, reason in _DISMISSALS.items() if key in hunt.dismissed
    ]
    return remarks + [f"Some differences are not counted as regressions: {words.listed(reasons)}."] * bool(reasons)


def _map(operators: OperatorMap, listed: list[Cause]) -> MapView:
    counts = Counter(cells[-1] for cells in operators.cells.values())
    rows = sorted(operators.cells.items(), key=lambda row: ("regressed" not in row[1], "differs" not in row[1], row[0]))
    return MapView(
        title=FRAMEWORKS[operators.framework].title + words.on_target(operators.target),
        versions=operators.versions,
        counts=", ".join(f"{counts[cell]} {name}" for cell, (_, name, _) in _CELLS.items() if counts[cell]),
        rows=rows,
        causes={
            (operator, cause.candidate): number
            for is_own in (False, True)
            for number, cause in reversed(list(enumerate(listed, 1)))
            if (cause.framework, cause.target) == (operators.framework, operators.target)
            for operator in (cause.operators if is_own else chain(*cause.also))
        },
    )


def view(findings: Findings) -> HuntView | None:
    hunt = findings.hunt
    if hunt is None:
        return None
    by_id = {finding.id: finding for finding in findings.findings}
    entries = [Entry(cause, by_id[cause.finding]) for cause in hunt.causes]
    return HuntView(
        _headline(hunt),
        _effort(findings, hunt),
        _remarks(hunt),
        entries,
        [_map(one, hunt.causes) for one in hunt.maps],
        _CELLS,
    )


def unlisted(findings: Findings, found: list[causes.Cause]) -> list[causes.Cause]:
    """The regressions that the hunt's own list lacks. Without a hunt, that is all of them."""
    listed = {cause.finding for cause in findings.hunt.causes} if findings.hunt else set()
    return [cause for cause in found if cause.first.id not in listed]


def summary_lines(findings: Findings) -> list[str]:
    hunt = view(findings)
    if hunt is None:
        return []
    lines = [f"**{hunt.headline}.** {text(hunt.effort)}", *[""] * bool(hunt.entries)]
    for entry in hunt.entries[:_MOST_IN_SUMMARY]:
        workaround = [f"Workaround: {code(workaround.code)}" for workaround in entry.finding.workarounds[:1]]
        trigger = [f"{code(entry.trigger)}."] * bool(entry.trigger)
        parts = [f"- **{text(entry.title)}**:", *trigger, text(entry.summary), *workaround]
        lines.append(" ".join([*parts, f"(finding {entry.finding.id})"]))
    if more := hunt.entries[_MOST_IN_SUMMARY:]:
        lines.append(
            f"- … and {len(more)} more ({text(words.listed((entry.title for entry in more), 6))}), in the report."
        )
    lines += [
        "",
        f"To report one, write a script and a draft of an issue: {code('inferdiff reproduce FINDING')}",
    ] * bool(hunt.entries)
    return lines + [line for remark in hunt.remarks for line in ("", text(remark))]
