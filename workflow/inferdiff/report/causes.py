"""Boils the findings down to what a reader must know: one entry for each cause, and an answer for each framework."""

from itertools import pairwise

from msgspec import Struct

from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.judge import words
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.gate import Gate
from inferdiff.records.names import Aspect

_RANK = {aspect: min(rank, 3) for rank, aspect in enumerate(words.ASPECTS)}  # past the first three, size decides
_STANDS_OUT = 0.15
_NOT_WRONG = ("retained",)


class Cause(Struct):
    first: Finding  # the narrowest pair that shows it
    also_in: list[str] = []  # later versions that still have it
    gone_in: str | None = None
    gated: bool = True
    also_on: list[str] = []  # other models, where the cause is the framework's own size

    @property
    def sentence(self) -> str:
        """Its size, release, layer and way out."""
        finding = self.first
        parts = [finding.summary]
        suspects = [
            one for one in finding.layers if one.beyond_noise is None or (one.beyond_noise and (one.share or 0) > 0)
        ]
        if suspects and suspects[0].share:
            top = suspects[0]
            spread = "No one layer stands out: " if suspects[0].share < _STANDS_OUT else "Layer "
            parts.append(f"{spread}{top.name} ({top.operator}) has {top.share:.0%} of the lost time.")
        elif suspects and finding.aspect != "latency":
            parts.append(f"It starts at {' and '.join(f'{one.name} ({one.operator})' for one in suspects[:2])}.")
        parts += [one.summary for one in finding.workarounds[:1]]
        if self.also_on:
            parts.append(f"The same holds for {', '.join(self.also_on)}.")
        if self.also_in:
            parts.append(f"Still in {', '.join(self.also_in)}.")
        if self.gone_in:
            parts.append(f"Gone in {self.gone_in}.")
        return " ".join(parts)


class Shared(Struct):
    """An observation, and the cases that it holds for."""

    cases: list[Case]
    summary: str
    everywhere: bool

    @property
    def sentence(self) -> str:
        case = self.cases[-1]
        title = FRAMEWORKS[case.framework].title
        versions = (
            f"every version of {title}"
            if self.everywhere
            else f"{title} {', '.join(one.version for one in self.cases)}"
        )
        return f"{case.model} on {versions}{'' if case.target == 'cpu' else f' ({case.target})'}: {self.summary}"


class Answer(Struct):
    framework: str
    verdict: str  # for the newest version
    headline: str
    detail: str


def causes(findings: Findings, gate: Gate) -> list[Cause]:
    lines: dict[tuple[str, str, str, Aspect], dict[tuple[str, str], Finding]] = {}
    for one in findings.findings:
        lines.setdefault((one.model, one.framework, one.target, one.aspect), {})[one.baseline, one.candidate] = one
    found: list[Cause] = []
    for (_, framework, _, aspect), pairs in lines.items():
        versions = findings.versions[framework]
        open_causes: list[Cause] = []
        for previous, version in pairwise(versions):
            step, whole = pairs.get((previous, version)), pairs.get((versions[0], version))
            stands = whole is not None and whole.verdict == "regressed"
            if stands:
                for cause in open_causes:
                    cause.also_in.append(version)
            elif whole and step and whole.verdict != "inconclusive" and step.verdict == "improved":
                while open_causes:
                    open_causes.pop().gone_in = version
            first = step if step and step.verdict == "regressed" else whole if stands and not open_causes else None
            if first:
                open_causes.append(Cause(first, gated=aspect in gate))
                found.append(open_causes[-1])

    def badness(cause: Cause) -> tuple[object, ...]:
        ratio = cause.first.ratio or 1e9
        return bool(cause.first.accepted), not cause.gated, _RANK[cause.first.aspect], -max(ratio, 1 / ratio)

    merged: dict[object, Cause] = {}
    for cause in sorted(found, key=badness):
        one = cause.first
        key = (one.framework, one.baseline, one.candidate, one.accepted) if one.phase == "import" else one.id
        if merged.setdefault(key, cause) is not cause:
            merged[key].also_on.append(one.model if one.target == "cpu" else f"{one.model} ({one.target})")
    return list(merged.values())


def without_causes(findings: Findings) -> str:
    """Silence is good news only if two versions ran."""
    compared = any(one.aspect != "status" or one.verdict == "improved" for one in findings.findings)
    return "No regression was found" if compared else "Nothing was compared, as no model ran on two versions"


def shared(findings: Findings) -> list[Shared]:
    """What is wrong with versions in themselves, unless a regression already says it."""
    told = {
        (one.model, one.framework, one.target, one.candidate, one.aspect)
        for one in findings.findings
        if one.verdict == "regressed"
    }
    groups: dict[tuple[str, str, str, str], Shared] = {}
    for case in findings.cases:
        line = (case.model, case.framework, case.target)
        for one in case.observations:
            aspect = {"fails": "status", "thread_outputs": "outputs"}.get(one.kind, one.kind)
            if one.kind not in _NOT_WRONG and (*line, case.version, aspect) not in told:
                group = groups.setdefault((*line, one.kind), Shared([], "", False))
                if not group.cases or group.cases[-1] is not case:
                    group.cases.append(case)
                    group.summary = one.summary
                group.everywhere = len(group.cases) == len(findings.versions[case.framework]) > 1
    return sorted(groups.values(), key=lambda group: not group.everywhere)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _answer(framework: str, findings: Findings, gate: Gate) -> Answer:
    baseline, *later = findings.versions[framework]
    running = {case.version for case in findings.cases if case.framework == framework and case.status == "ok"}
    if not running:
        return Answer(framework, "missing", "No answer", "No version ran a model.")
    if not later:
        return Answer(framework, "missing", f"Only {baseline} was measured", "Add a version to compare it with.")
    against: dict[str, list[Finding]] = {version: [] for version in later}
    for one in findings.findings:
        if one.framework == framework and one.baseline == baseline:
            against[one.candidate].append(one)

    def bad(version: str, gated: bool = True) -> list[Finding]:
        return [
            one
            for one in against[version]
            if one.verdict == "regressed" and (one.aspect in gate and not one.accepted) == gated
        ]

    compared = [version for version in later if any(one.verdict != "inconclusive" for one in against[version])]
    best = next((version for version in reversed(compared) if version in running and not bad(version)), None)
    newest = later[-1]
    details = []
    if best != newest:
        aspects = ", ".join(dict.fromkeys(words.ASPECTS[one.aspect] for one in bad(newest)))
        details.append(
            f"{newest} regresses against {baseline} in {aspects}." if aspects else f"{newest} could not be compared."
        )
    if best is None:
        blocked = any(map(bad, later))
        details += (
            [f"Every version after {baseline} has a regression."] if len(later) > 1 and all(map(bad, later)) else []
        )
        return Answer(
            framework,
            "regressed" if blocked else "missing",
            f"Stay on {baseline}" if blocked else "No answer",
            " ".join(details),
        )
    doubts = sum(one.verdict == "inconclusive" and one.aspect in gate for one in against[best])
    minor = len(bad(best, gated=False))
    details.insert(
        0,
        f"{best} is the newest with no regression against {baseline}{' that fails the gate' if minor else ''}.",
    )
    details += [f"It has {_count(minor, 'other regression')}, below."] if minor else []
    details += [f"{_count(doubts, 'comparison')} of {best} stayed inconclusive."] if doubts else []
    if best != newest:
        return Answer(framework, "partly", f"Only up to {best}", " ".join(details))
    return Answer(
        framework,
        "inconclusive" if doubts else "same",
        f"{'Probably' if doubts else 'Yes'}, to {best}",
        " ".join(details),
    )


def answers(findings: Findings, gate: Gate) -> list[Answer]:
    present = {case.framework for case in findings.cases}
    return [_answer(framework, findings, gate) for framework in findings.versions if framework in present]


def gaps(findings: Findings) -> list[str]:
    """What was not measured, once for each reason."""
    reasons: dict[tuple[str, str], dict[str, dict[str, None]]] = {}
    for case in findings.cases:
        if case.status == "unavailable":
            reason = (case.target, words.first_line(case.message))
            reasons.setdefault(reason, {}).setdefault(case.framework, {})[case.version] = None
    return [
        f"{target} on {'; '.join(words.version(name, ', '.join(versions)) for name, versions in who.items())}: {why}"
        for (target, why), who in reasons.items()
    ]
