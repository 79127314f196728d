"""Answers "Can I upgrade?" for each version that the reader may be on, and says what the gate makes of the run."""

from itertools import pairwise
from typing import Literal

from msgspec import Struct

from inferdiff import words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.gate.outcome import Outcome, outcome
from inferdiff.gate.series import Series
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Gate
from inferdiff.records.names import Aspect

State = Literal["yes", "limited", "undecided", "partly", "no", "missing"]
# Each question, and how its answers say how far one can go.
_QUESTIONS = {"Can I upgrade?": "up to", "Can I downgrade?": "down to", "Can I change versions?": "as far as"}
_IMPLIED: tuple[Aspect, ...] = ("outputs", "latency", "peak_memory", "leak")  # what a plain "Yes" stands for


class Answer(Struct):
    starts: list[str]  # the versions that it holds for
    state: State
    headline: str
    detail: str


class FrameworkAnswers(Struct):
    title: str
    answers: list[Answer]
    notes: list[str]  # what was not checked, and baselines other than the first version


class Overview(Struct):
    question: str
    frameworks: list[FrameworkAnswers]
    outcome: Outcome
    gate_sentence: str


class _Move(Struct):
    """From one version to a later one, over all models."""

    end: str  # the later version's label
    compared: bool
    failing: list[Finding]
    tolerated: list[Finding]  # accepted, or in an aspect that is not gated
    doubts: list[Finding]
    gaps: list[str]


def _aspects(findings: list[Finding]) -> str:
    """Such as `outputs (a, b) and latency (c)`."""
    models: dict[str, list[str]] = {}
    for finding in findings:
        models.setdefault(finding.aspect, []).append(series.title(finding))
    return words.listed(
        f"{name} ({words.listed(models[aspect], 2)})" for aspect, name in words.ASPECTS.items() if aspect in models
    )


def _is_comparison(finding: Finding) -> bool:
    return finding.aspect != "status" or finding.verdict in ("regressed", "improved")


def _move(own: list[Series], start: str, end: str, label: str, gate: Gate, running: set[str]) -> _Move:
    found = [finding for line in own for finding in line.between(start, end)]
    ends = [line.cases[name] for line in own for name in (start, end) if name in line.cases]
    missing = [case for case in ends if case.requested and case.status == "unavailable"]
    idle = [case.model for case in ends if case.model not in running]
    versions, targets = words.listed(case.version for case in missing), words.listed(case.target for case in missing)
    gaps = [f"{versions} could not be measured on {targets}."] if missing else []
    return _Move(
        label,
        compared=any(map(_is_comparison, found)) or any(line.ran(start, end) for line in own),
        failing=list(filter(gate.fails, found)),
        tolerated=[finding for finding in found if finding.verdict == "regressed" and not gate.fails(finding)],
        doubts=[finding for finding in found if gate.doubts(finding) and not (gaps and finding.aspect == "status")],
        gaps=gaps + ([f"No version runs {words.listed(idle, 2)}."] if idle else []),
    )


def _obstacles(moves: list[_Move]) -> list[str]:
    """Why these versions are not recommended. Versions with the same reason share a sentence."""
    reasons: dict[str, list[str]] = {}
    for move in moves:
        reasons.setdefault(_aspects(move.failing), []).append(move.end)
    return [
        f"{words.listed(ends, 3)} regress{'es' * (len(ends) == 1)} in {reason}."
        if reason
        else f"{words.listed(ends, 3)} could not be compared."
        for reason, ends in list(reasons.items())[-3:]
    ]


def _answer(start: str, moves: list[_Move], checked: list[str] | None, onward: str) -> Answer:
    """`checked` lists the aspects that were compared, where they are fewer than a plain "Yes" stands for."""
    best = next((at for at in reversed(range(len(moves))) if moves[at].compared and not moves[at].failing), None)
    if best is None:
        if any(move.failing for move in moves):
            return Answer([start], "no", f"Stay on {start}", " ".join(_obstacles(moves)))
        return Answer([start], "missing", "No answer", " ".join(_obstacles(moves) + moves[-1].gaps))
    move, beyond = moves[best], moves[best + 1 :]
    details = _obstacles(beyond)
    if move.doubts:
        lead = f"For {move.end}, a" if beyond else "A"
        details.append(f"{lead} regression is not ruled out in {_aspects(move.doubts)}.")
    details += move.gaps
    if accepted := [finding for finding in move.tolerated if finding.accepted]:
        details.append(f"You accepted the regression in {_aspects(accepted)}.")
    if ungated := [finding for finding in move.tolerated if not finding.accepted]:
        details.append(f"{move.end} is worse in {_aspects(ungated)}, which the gate leaves out.")
    state: State
    unsure = move.doubts or move.gaps
    if beyond:
        state, headline = "partly", f"{'At most' if unsure else 'Only'} {onward} {move.end}"
    elif unsure:
        state, headline = "undecided", f"Undecided for {move.end}"
    elif checked is not None:
        state, headline = "limited", f"{move.end} passes on {words.listed(checked or ['status'])} alone"
    else:
        state, headline = "yes", f"Yes, to {move.end}"
    return Answer([start], state, headline, " ".join(details))


def _unchecked(own: list[Series]) -> tuple[list[Aspect], list[str]]:
    """The aspects that no model was compared on, and a sentence on all that was left out."""
    compared = [line for line in own if line.was_compared]
    lacking: dict[Aspect, list[str]] = {}
    for line in compared:
        for aspect in _IMPLIED:
            if not any(aspect in aspects for aspects in line.pairs.values()):
                lacking.setdefault(aspect, []).append(series.title(line.first))
    groups: dict[str, list[str]] = {}
    for aspect in filter(lacking.__contains__, _IMPLIED):
        models = "" if len(lacking[aspect]) == len(compared) else f" of {words.listed(lacking[aspect], 2)}"
        groups.setdefault(models, []).append(words.ASPECTS[aspect])
    never = [aspect for aspect, models in lacking.items() if len(models) == len(compared)]
    parts = [words.listed(aspects) + models for models, aspects in groups.items()]
    if compared and (idle := [series.title(line.first) for line in own if not line.was_compared]):
        parts.append(f"{words.listed(idle, 2)}, which did not run on two versions")
    return never, [f"Not checked: {'; '.join(parts)}."] if parts else []


def _framework(
    own: list[Series], labels: dict[str, str], gate: Gate, running: set[str], onward: str
) -> FrameworkAnswers:
    title, names = FRAMEWORKS[own[0].first.framework].title, list(labels)
    if not any(case.status == "ok" for line in own for case in line.cases.values()):
        return FrameworkAnswers(title, [Answer([], "missing", "No answer", "No version ran a model.")], [])
    if len(names) == 1:
        only = Answer([], "missing", f"Only {labels[names[0]]} was measured", "Add a version to compare it with.")
        return FrameworkAnswers(title, [only], [])
    never, notes = _unchecked(own)
    checked = [words.ASPECTS[aspect] for aspect in _IMPLIED if aspect not in never] if never else None
    answers: list[Answer] = []
    for at, start in enumerate(names[:-1]):
        moves = [_move(own, start, end, labels[end], gate, running) for end in names[at + 1 :]]
        answer = _answer(labels[start], moves, checked, onward)
        if answers and (answers[-1].headline, answers[-1].detail) == (answer.headline, answer.detail):
            answers[-1].starts += answer.starts
        else:
            answers.append(answer)
    notes += dict.fromkeys(
        f"On {line.first.target} the baseline is {line.baseline}, the first version that can be had there."
        for line in own
        if line.baseline != names[0]
    )
    return FrameworkAnswers(title, answers, notes)


def _question(findings: Findings) -> str:
    """Going to an older release is no upgrade."""
    imported, signs = series.releases(findings), set()
    for framework, names in findings.versions.items():
        numbers = [series.release_number(imported.get((framework, name), name)) for name in names]
        signs |= {before < after for before, after in pairwise(filter(None, numbers)) if before != after}
    return "Can I upgrade?" if False not in signs else "Can I change versions?" if True in signs else "Can I downgrade?"


def _gate_sentence(findings: Findings, result: Outcome) -> str:
    code = f"(exit code {result.exit_code})"
    if result.regressions and findings.hunt:  # It counts causes, and one cause can fail on several aspects.
        sentence = f"The gate fails {code}."
    elif result.regressions:
        sentence = f"The gate fails {code} on {words.count(len(result.regressions), 'regression')}."
    elif (
        not findings.hunt
        and not any(map(_is_comparison, findings.findings))
        and not any(line.was_compared for line in series.collect(findings))
    ):
        return f"Nothing was compared, as no model ran on two versions {code}."
    elif result.doubts:
        sentence = f"The gate is undecided {code}, with {words.count(len(result.doubts), 'open question')}."
    else:
        sentence = f"The gate passes {code}."
    several = any(len(names) > 2 for names in findings.versions.values())
    return sentence + " It judges only the last version against the first." * several


def overview(findings: Findings, gate: Gate) -> Overview:
    lines, labels = series.collect(findings), series.labels(findings)
    running = {case.model for case in findings.cases if case.status == "ok"}
    question = _question(findings)
    frameworks = [
        _framework(own, {name: labels[framework, name] for name in names}, gate, running, _QUESTIONS[question])
        for framework, names in findings.versions.items()
        if (own := [line for line in lines if line.first.framework == framework])
    ]
    result = outcome(findings, gate)
    return Overview(question, frameworks, result, _gate_sentence(findings, result))
