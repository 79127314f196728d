"""Boils the regressions down to one entry for each cause."""

from itertools import pairwise
from typing import Literal

from msgspec import Struct

from inferdiff import words
from inferdiff.gate import series
from inferdiff.gate.series import Series
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.explanation import Bisection
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Gate
from inferdiff.records.names import without_threads

Standing = Literal["fails the run", "does not fail the run", "accepted"]
_STANDINGS: list[Standing] = ["fails the run", "does not fail the run", "accepted"]
_RANK = {aspect: min(rank, 3) for rank, aspect in enumerate(TITLES)}  # past the first three, size decides
_STANDS_OUT = 0.15  # a layer's share of the lost time


def where_in_the_inputs(finding: Finding) -> list[str]:
    """The worst sample and the first step that differs, unless the summary names them."""
    parts = []
    if finding.worst_sample and finding.worst_sample not in finding.summary:
        parts.append(f"The worst sample is {finding.worst_sample}.")
    if finding.step is not None and f"step {finding.step}" not in finding.summary:
        parts.append(f"The outputs first differ at step {finding.step}.")
    return parts


def _where_in_the_model(finding: Finding) -> list[str]:
    if timed := [layer for layer in finding.layers if layer.beyond_noise and (layer.share or 0) > 0]:
        top = max(timed, key=lambda layer: layer.share or 0)
        lead = "No one layer stands out: " if (top.share or 0) < _STANDS_OUT else "Layer "
        return [f"{lead}{top.name} ({top.operator}) has {top.share:.0%} of the lost time."]
    nodes = [f"{node.name} ({node.operator})" for node in finding.layers if node.beyond_noise is None]
    return [f"It starts at {words.listed(nodes[:2])}."] if nodes and finding.aspect != "latency" else []


class Cause(Struct):
    first: Finding  # the narrowest pair that shows it
    standing: Standing = "does not fail the run"
    reason: str = ""  # for that standing
    bisection: Bisection | None = None
    also_in: list[str] = []  # later versions that still have it
    gone_in: str | None = None
    also_on: list[str] = []  # other models, where the cause is the framework's own size
    along_with: list[Finding] = []  # other measures of the same slowdown

    @property
    def tag(self) -> str:
        return f"{self.standing}: {self.reason}" if self.reason else self.standing

    @property
    def bisected(self) -> str:
        known = self.bisection
        return f"It begins in {known.first_bad}; {known.last_good} is the last good release." if known else ""

    @property
    def sentence(self) -> str:
        """Its size, release, layer and workaround."""
        finding = self.first
        parts = [finding.summary, *where_in_the_inputs(finding), *_where_in_the_model(finding)]
        if self.along_with:
            parts.append(f"With it rose {words.listed(map(sized_aspect, self.along_with))}.")
        if self.bisection:
            parts.append(self.bisected)
        if self.also_on:
            parts.append(f"The same holds for {words.listed(self.also_on)}.")
        if self.also_in:
            parts.append(f"{words.listed(self.also_in)} {'has' if len(self.also_in) == 1 else 'have'} it too.")
        if self.gone_in:
            parts.append(f"{self.gone_in} no longer has it.")
        return " ".join([*parts, *(f"Workaround: {workaround.summary}" for workaround in finding.workarounds[:1])])


def sized_aspect(finding: Finding) -> str:
    if finding.aspect == "latency" and finding.ratio and finding.ratio < 1:
        return f"{1 - finding.ratio:.0%} faster"
    return TITLES[finding.aspect] + (f" {words.times(finding.ratio)}" if finding.ratio else "")


def _set_standing(cause: Cause, overall: Finding | None, gate: Gate) -> None:
    """`overall` is the finding that the gate judges: the last version against the baseline."""
    lasting = overall if overall and overall.verdict == "regressed" and not cause.gone_in else None
    if lasting and lasting.aspect in gate.aspects and not lasting.accepted:
        cause.standing = "fails the run"
    elif reason := cause.first.accepted or (lasting and lasting.accepted):
        cause.standing, cause.reason = "accepted", reason
    elif overall and not cause.gone_in and cause.first.aspect in gate.aspects:
        cause.reason = f"the exit code is for {overall.baseline} → {overall.candidate}"


def of_aspect(line: Series, aspect: str, gate: Gate, bisections: list[Bisection]) -> list[Cause]:
    found: list[Cause] = []
    whole = None
    for previous, version in pairwise(line.path(line.baseline, list(line.cases)[-1])):
        step, whole = (line.pairs.get((start, version), {}).get(aspect) for start in (previous, line.baseline))
        unresolved = [cause for cause in found if not cause.gone_in]
        stands = whole is not None and whole.verdict == "regressed"
        for cause in unresolved:
            if stands:
                cause.also_in.append(version)
            elif whole and whole.no_worse and (not step or step.verdict == "improved"):
                cause.gone_in = version
        if first := step if step and step.verdict == "regressed" else whole if stands and not unresolved else None:
            found.append(Cause(first))
    for cause in found:
        _set_standing(cause, whole if whole and whole.candidate == list(line.cases)[-1] else None, gate)
        cause.bisection = _bisection(line, cause.first, bisections)
    return found


def _bisection(line: Series, finding: Finding, bisections: list[Bisection]) -> Bisection | None:
    number = series.release_number
    low, high = (
        number(line.cases[name].imported_version or name)[:3] for name in (finding.baseline, finding.candidate)
    )
    for known in bisections:
        same = (known.model, known.framework, known.target, known.aspect) == (*series.key(finding), finding.aspect)
        if same and low < number(known.first_bad)[:3] <= high:
            return known
    return None


def badness(finding: Finding) -> tuple[int, float]:
    """Of a regression. The lowest is the worst."""
    ratio = finding.ratio or 1e9
    return _RANK[finding.aspect], -max(ratio, 1 / ratio)


def _switches(finding: Finding) -> set[str]:
    return {workaround.switch for workaround in finding.workarounds}


def _merged(found: list[Cause]) -> list[Cause]:
    def pair(cause: Cause) -> tuple[object, ...]:
        return series.pair(cause.first), cause.standing

    slowdowns = {pair(cause): cause for cause in found if cause.first.aspect == "latency"}
    merged: dict[object, Cause] = {}
    for cause in found:
        finding = cause.first
        slowdown = slowdowns.get(pair(cause)) if ASPECTS[finding.aspect].follows else None
        if slowdown and _switches(finding) <= _switches(slowdown.first):
            slowdown.along_with.append(finding)
            continue
        own_size = (finding.framework, finding.baseline, finding.candidate, cause.tag)
        # Each thread count of a model runs with one thread and with two, so they all meet the same fault.
        same_fault = (without_threads(finding.model), *own_size, finding.target, finding.summary.partition(" → ")[2])
        kept = merged.setdefault(own_size if finding.phase == "import" else same_fault, cause)
        if kept is not cause:
            kept.also_on.append(series.title(finding))
    return list(merged.values())


def collect(findings: Findings, gate: Gate) -> list[Cause]:
    """Worst first."""
    found = []
    for line in series.collect(findings):
        for aspect in dict.fromkeys(finding.aspect for finding in line.findings if finding.verdict == "regressed"):
            found += of_aspect(line, aspect, gate, findings.bisections)
    return _merged(sorted(found, key=lambda cause: (_STANDINGS.index(cause.standing), badness(cause.first))))
