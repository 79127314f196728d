"""Answers "Can I upgrade?" for each version that the reader may be on, and says what the gate makes of the run."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from inferdiff import words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.gate.outcome import Outcome, Verdicts
from inferdiff.gate.series import Series
from inferdiff.probes.registry import ASPECTS, PROBE_OF, TITLES
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.gate import Check, Gate

State = Literal["yes", "limited", "inconclusive", "partly", "no", "missing"]


# Each question, and how its answers say how far one can go and where to stop.
_QUESTIONS = {
    "Can I upgrade?": ("Only up to", "Stay below"),
    "Can I downgrade?": ("Only down to", "Stay above"),
    "Can I change versions?": ("Only as far as", "Stop before"),
}
# What a plain "Yes" stands for.
_REQUIRED = [name for name in PROBE_OF if ASPECTS[name].by_default == "required" and not ASPECTS[name].only_on_cuda]
_IMPLIED = [name for name in _REQUIRED if not PROBE_OF[name].is_wanted]  # what a plain "Yes" stands for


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
    outcome: Outcome
    runs: bool
    ungated: list[Finding]  # regressions in other aspects
    cases: list[Case]  # of the later version


def _aspects(findings: Sequence[Finding | Check]) -> str:
    """Such as `outputs (a, b) and latency (c)`."""
    models: dict[str, list[str]] = {}
    for finding in findings:
        models.setdefault(finding.aspect, []).append(series.title(finding))
    return words.listed(
        f"{title} ({words.listed(models[aspect], 2)})" for aspect, title in TITLES.items() if aspect in models
    )


def _move(verdicts: Verdicts, own: list[Series], start: str, end: str, label: str) -> _Move:
    outcome = verdicts.move(own[0].first.framework, start, end)
    found = [finding for line in own for finding in line.evidence(line.start(start, end), end).values()]
    ungated = [one for one in found if one.verdict == "regressed" and one.aspect not in verdicts.gate.aspects]
    cases = [line.cases[end] for line in own]
    return _Move(label, outcome, any(line.runs(end) for line in own), ungated, cases)


def _obstacle(move: _Move) -> tuple[str, str]:
    """Why a version is not recommended, as said of one version and of several."""
    failed = move.outcome.answered("failed")
    statuses = {series.key(case): case.status for case in move.cases}
    broken: dict[str, list[str]] = {}
    for finding in (finding for finding in failed if finding.aspect == "status"):
        status = statuses[series.key(finding)]
        broken.setdefault(words.STATUSES["failed" if status == "ok" else status], []).append(series.title(finding))
    phrases = [f"{verb} on {words.listed(models, 2)}" for verb, models in broken.items()]
    if others := [finding for finding in failed if finding.aspect != "status"]:
        phrases.append(f"regresses in {_aspects(others)}")
    plural = [re.sub(r"^(\w+?)(?:(?<=s[sh])e)?s\b", r"\1", phrase) for phrase in phrases]
    return (words.listed(phrases), words.listed(plural)) if phrases else ("could not be compared",) * 2


def _obstacles(moves: list[_Move]) -> list[str]:
    """Versions with the same reason share a sentence."""
    reasons: dict[tuple[str, str], list[str]] = {}
    for move in moves:
        reasons.setdefault(_obstacle(move), []).append(move.end)
    return [f"{words.listed(ends, 3)} {reason[len(ends) > 1]}." for reason, ends in list(reasons.items())[-3:]]


def _is_open(move: _Move) -> bool:
    """Whether the version can be recommended, if with reservations."""
    return move.outcome.exit_code == 0 or (move.outcome.exit_code == 3 and move.runs)


def _answer(start: str, moves: list[_Move], checked: list[str] | None, question: str) -> Answer:
    """`checked` lists the aspects that were compared, where they are fewer than a plain "Yes" stands for."""
    best = next((at for at in reversed(range(len(moves))) if _is_open(moves[at])), None)
    if best is None:
        if any(move.outcome.exit_code == 1 for move in moves):
            return Answer([start], "no", f"Stay on {start}", " ".join(_obstacles(moves)))
        return Answer([start], "missing", "No answer", " ".join(_obstacles(moves)))
    move, beyond = moves[best], moves[best + 1 :]
    details = _obstacles(beyond)
    if unknown := [check for check in move.outcome.checks if check.answer == "inconclusive"]:
        unrun = {series.key(check) for check in unknown if check.aspect == "status"}
        shown = [check for check in unknown if check.aspect == "status" or series.key(check) not in unrun]
        details.append(f"{f'For {move.end}, a' if beyond else 'A'} regression is not ruled out in {_aspects(shown)}.")
    if accepted := move.outcome.answered("accepted"):
        details.append(f"You accepted the regression in {_aspects(accepted)}.")
    if move.ungated:
        details.append(f"{move.end} is worse in {_aspects(move.ungated)}, which the gate leaves out.")
    state: State
    (only, stop), is_proved = _QUESTIONS[question], move.outcome.exit_code == 0
    if not move.outcome.gated:
        state, headline = "limited", "Nothing is gated"
    elif beyond:
        state, headline = "partly", f"{only} {move.end}" if is_proved else f"{stop} {beyond[0].end}"
    elif not is_proved:
        state, headline = "inconclusive", f"Inconclusive for {move.end}"
    elif checked is not None:
        state, headline = "limited", f"{move.end} passes on {words.listed(checked or ['status'])} alone"
    else:
        state, headline = "yes", f"Yes, to {move.end}"
    return Answer([start], state, headline, " ".join(details))


def _unchecked(own: list[Series]) -> tuple[list[str], list[str]]:
    """The aspects that no model was compared on, and a sentence on all that was left out."""
    compared = [line for line in own if line.was_compared]
    lacking: dict[str, list[str]] = {}
    for line in compared:
        for aspect in _IMPLIED:
            if not any(aspect in aspects for aspects in line.pairs.values()):
                lacking.setdefault(aspect, []).append(series.title(line.first))
    groups: dict[str, list[str]] = {}
    for aspect in filter(lacking.__contains__, _IMPLIED):
        models = "" if len(lacking[aspect]) == len(compared) else f" of {words.listed(lacking[aspect], 2)}"
        groups.setdefault(models, []).append(TITLES[aspect])
    never = [aspect for aspect, models in lacking.items() if len(models) == len(compared)]
    parts = [words.listed(aspects) + models for models, aspects in groups.items()]
    if compared and (idle := [series.title(line.first) for line in own if not line.was_compared]):
        parts.append(f"{words.listed(idle, 2)}, which did not run on two versions")
    return never, [f"Not checked: {'; '.join(parts)}."] if parts else []


def _framework(verdicts: Verdicts, own: list[Series], labels: dict[str, str], question: str) -> FrameworkAnswers:
    title, names = FRAMEWORKS[own[0].first.framework].title, list(labels)
    if len(names) == 1:
        only = Answer([], "missing", f"Only {labels[names[0]]} was measured", "Add a version to compare it with.")
        return FrameworkAnswers(title, [only], [])
    never, notes = _unchecked(own)
    compared = {aspect for line in own for aspects in line.pairs.values() for aspect in aspects}
    checked = [TITLES[aspect] for aspect in _REQUIRED if aspect in compared] if never else None
    answers: list[Answer] = []
    for at, start in enumerate(names[:-1]):
        moves = [_move(verdicts, own, start, end, labels[end]) for end in names[at + 1 :]]
        answer = _answer(labels[start], moves, checked, question)
        if answers and (answers[-1].headline, answers[-1].detail) == (answer.headline, answer.detail):
            answers[-1].starts += answer.starts
        else:
            answers.append(answer)
    for line in (line for line in own if line.baseline != names[0]):
        if line.cases[names[0]].status == "unavailable":
            notes.append(f"On {line.first.target} the baseline is {line.baseline}, the first version available there.")
        else:
            notes.append(
                f"For {series.title(line.first)} the baseline is {line.baseline}, the first version that runs it."
            )
    return FrameworkAnswers(title, answers, list(dict.fromkeys(notes)))


def _question(findings: Findings) -> str:
    """Going to an older release is no upgrade."""
    imported, signs = series.releases(findings), set()
    for framework, names in findings.versions.items():
        numbers = [series.release_number(imported.get((framework, name), name)) for name in names]
        signs |= {before < after for before, after in pairwise(filter(None, numbers)) if before != after}
    return "Can I upgrade?" if False not in signs else "Can I change versions?" if True in signs else "Can I downgrade?"


def gate_sentence(findings: Findings, result: Outcome) -> str:
    code = f"(exit code {result.exit_code})"
    if not result.gated:
        return f"Nothing is gated, since `gate` is empty {code}."
    if result.exit_code == 1:  # A hunt counts causes, and one cause can fail on several aspects.
        count = f" on {words.count(len(result.answered('failed')), 'regression')}" * (not findings.hunt)
        sentence = f"The gate fails {code}{count}."
    elif result.exit_code == 3:
        count = words.count(sum(check.answer == "inconclusive" for check in result.checks), "check")
        sentence = f"The gate is inconclusive {code}: it has no answer on {count}."
    elif findings.config.pr and not findings.cases:
        return f"The gate passes {code}, as the branch changes nothing that is measured."
    elif all(len(names) == 1 for names in findings.versions.values()):
        return f"Nothing was compared, as no framework has two versions {code}."
    else:
        sentence = f"The gate passes {code}."
    several = any(len(names) > 2 for names in findings.versions.values())
    return sentence + " It judges only the last version against the baseline." * several


def overview(findings: Findings, gate: Gate) -> Overview:
    verdicts, question = Verdicts(findings, gate), _question(findings)
    lines, labels = series.collect(findings), series.labels(findings)
    frameworks = [
        _framework(verdicts, own, {name: labels[framework, name] for name in names}, question)
        for framework, names in findings.versions.items()
        if (own := [line for line in lines if line.first.framework == framework])
    ]
    result = verdicts.overall()
    return Overview(question, frameworks, result, gate_sentence(findings, result))
