"""Answers "Can I upgrade?" for each version that the reader may be on, and explains the exit code."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from inferdiff import words
from inferdiff.gate import series
from inferdiff.gate.outcome import Outcome, Verdicts
from inferdiff.gate.series import Series
from inferdiff.probes.registry import ASPECTS, PROBE_OF, TITLES
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.gate import Check, Gate

State = Literal["yes", "limited", "inconclusive", "partly", "no", "missing"]


# Each question, and how its answers say where to stop.
_QUESTIONS = {"Can I upgrade?": "stay below", "Can I downgrade?": "stay above", "Can I change versions?": "stop before"}
NOTHING_COUNTS = "Nothing can fail this run, since `gate` is empty"
# What a plain "Yes" stands for.
_REQUIRED = [name for name in PROBE_OF if ASPECTS[name].by_default == "required" and not ASPECTS[name].only_on_cuda]
_IMPLIED = [name for name in _REQUIRED if not PROBE_OF[name].is_wanted]  # what a plain "Yes" stands for


class Answer(Struct):
    """For a move to the last version."""

    start: str  # a version's name
    state: State
    headline: str
    detail: str
    failed: list[Finding] = []  # in the last version
    unknown: Outcome | None = None  # of the furthest move that is inconclusive, if it limits the answer


class FrameworkAnswers(Struct):
    framework: str
    answers: list[Answer]  # the first is from the first version
    notes: list[str]  # what was not checked, and baselines other than the first version


class Overview(Struct):
    question: str
    frameworks: list[FrameworkAnswers]
    outcome: Outcome
    exit_sentence: str
    compares_versions: bool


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
    broken |= {"leaks": leaking} if (leaking := [series.title(one) for one in failed if one.aspect == "leak"]) else {}
    phrases = [f"{verb} on {words.listed(models, 2)}" for verb, models in broken.items()]
    if others := [finding for finding in failed if finding.aspect not in ("status", "leak")]:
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


def _reservations(move: _Move, is_last: bool) -> list[str]:
    """About the furthest version that can be recommended."""
    details = []
    if unknown := [check for check in move.outcome.checks if check.answer == "inconclusive"]:
        unrun = {series.key(check) for check in unknown if check.aspect == "status"}
        shown = [check for check in unknown if check.aspect == "status" or series.key(check) not in unrun]
        details.append(f"{'A' if is_last else f'For {move.end}, a'} regression is not ruled out in {_aspects(shown)}.")
    elif not is_last and move.outcome.exit_code == 0:
        details.append(f"You can move to {move.end}.")
    if accepted := move.outcome.answered("accepted"):
        details.append(f"You accepted the regression in {_aspects(accepted)}.")
    if move.ungated:
        details.append(f"{move.end} is worse in {_aspects(move.ungated)}, which does not fail the run.")
    return details


def _headline(
    start: str, moves: list[_Move], best: int | None, checked: list[str] | None, stop: str
) -> tuple[State, str]:
    """`checked` lists the aspects that were compared, where they are fewer than a plain "Yes" stands for."""
    last = moves[-1]
    if best is None and all(move.outcome.exit_code != 1 for move in moves):
        return "missing", "No answer"
    if not last.outcome.gated:
        return "limited", NOTHING_COUNTS
    if best != len(moves) - 1:
        advice = f"stay on {start}" if best is None else f"{stop} {moves[best + 1].end}"
        return ("no", f"No, {advice}") if last.outcome.exit_code == 1 else ("partly", words.capital(advice))
    if last.outcome.exit_code:
        return "inconclusive", f"Inconclusive for {last.end}"
    if checked is not None:
        only = f"only {words.listed(checked)} could be compared" if checked else "nothing more could be compared"
        return "limited", f"{last.end} {'is no worse' if checked else 'runs'}, but {only}"
    return "yes", f"Yes, to {last.end}"


def _answer(start: str, label: str, moves: list[_Move], checked: list[str] | None, question: str) -> Answer:
    best = next((at for at in reversed(range(len(moves))) if _is_open(moves[at])), None)
    details = _obstacles(moves if best is None else moves[best + 1 :])
    details += [] if best is None else _reservations(moves[best], best == len(moves) - 1)
    limiting = (move.outcome for move in reversed(moves[best or 0 :]))
    return Answer(
        start,
        *_headline(label, moves, best, checked, _QUESTIONS[question]),
        " ".join(details),
        moves[-1].outcome.answered("failed"),
        next((outcome for outcome in limiting if outcome.exit_code == 3), None),
    )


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
    framework, names = own[0].first.framework, list(labels)
    if len(names) == 1:
        only = Answer(names[0], "missing", f"Only {labels[names[0]]} was measured", "Add a version to compare it with.")
        return FrameworkAnswers(framework, [only], [])
    never, notes = _unchecked(own)
    compared = {aspect for line in own for aspects in line.pairs.values() for aspect in aspects}
    checked = [TITLES[aspect] for aspect in _REQUIRED if aspect in compared] if never else None
    answers: list[Answer] = []
    for at, start in enumerate(names[:-1]):
        moves = [_move(verdicts, own, start, end, labels[end]) for end in names[at + 1 :]]
        answers.append(_answer(start, labels[start], moves, checked, question))
    for line in (line for line in own if line.baseline != names[0]):
        if line.cases[names[0]].status == "unavailable":
            notes.append(f"On {line.first.target} the baseline is {line.baseline}, the first version available there.")
        else:
            notes.append(
                f"For {series.title(line.first)} the baseline is {line.baseline}, the first version that runs it."
            )
    return FrameworkAnswers(framework, answers, list(dict.fromkeys(notes)))


def _question(findings: Findings) -> str:
    """Going to an older release is no upgrade."""
    imported, signs = series.releases(findings), set()
    for framework, names in findings.versions.items():
        numbers = [series.release_number(imported.get((framework, name), name)) for name in names]
        signs |= {before < after for before, after in pairwise(filter(None, numbers)) if before != after}
    return "Can I upgrade?" if False not in signs else "Can I change versions?" if True in signs else "Can I downgrade?"


def _compares_versions(findings: Findings) -> bool:
    return any(len(names) > 1 for names in findings.versions.values())


def exit_sentence(findings: Findings, result: Outcome) -> str:
    code = f"(exit code {result.exit_code})"
    if not result.gated:
        return f"{NOTHING_COUNTS} {code}."
    if result.exit_code == 1:  # A hunt counts causes, and one cause can fail on several aspects.
        count = f" on {words.count(len(result.answered('failed')), 'regression')}" * (not findings.hunt)
        sentence = f"This run fails{count} {code}."
    elif result.exit_code == 3:
        count = words.count(sum(check.answer == "inconclusive" for check in result.checks), "check")
        sentence = f"This run is inconclusive {code}: it has no answer on {count}."
    elif findings.config.pr and not findings.cases:
        return f"This run passes {code}, as the branch changes nothing that is measured."
    elif not _compares_versions(findings):
        return f"No upgrade was checked, as each framework has one version {code}."
    else:
        sentence = f"This run passes {code}."
    several = any(len(names) > 2 for names in findings.versions.values())
    return sentence + " The exit code is for the move from the first version to the last." * several


def overview(findings: Findings, gate: Gate) -> Overview:
    verdicts, question = Verdicts(findings, gate), _question(findings)
    lines, labels = series.collect(findings), series.labels(findings)
    frameworks = [
        _framework(verdicts, own, {name: labels[framework, name] for name in names}, question)
        for framework, names in findings.versions.items()
        if (own := [line for line in lines if line.first.framework == framework])
    ]
    result = verdicts.overall()
    compares = _compares_versions(findings)
    if findings.config.pr:
        question = "Can I merge this branch?"
        for answer in (answer for one in frameworks for answer in one.answers if answer.state in ("yes", "no")):
            answer.headline = words.capital(answer.state)
    question = question if compares or not findings.choices else "Which should I use?"
    return Overview(question, frameworks, result, exit_sentence(findings, result), compares)
