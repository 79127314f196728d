"""Compares each model's outputs across machines, on the last version."""

import math
from itertools import permutations
from typing import NamedTuple

from msgspec import Struct, structs

from inferdiff import words
from inferdiff.files import digest
from inferdiff.gate import accept, series
from inferdiff.merge.bundle import Answers
from inferdiff.merge.machines import Machine
from inferdiff.records.finding import Case, Finding
from inferdiff.records.measurement import InEffect
from inferdiff.records.names import without_threads
from inferdiff.records.outputs import OutputDifference
from inferdiff.stats import tensors

_ALL = ""  # in the place of an output's name


class _Side(NamedTuple):
    machine: Machine
    answers: Answers
    case: Case


class Across(Struct):
    """One model, on one framework and target."""

    title: str
    reference: str | None = None  # the machine that agrees with most others
    findings: dict[str, Finding] = {}  # by each other machine
    left_out: str | None = None


def _differences(first: _Side, second: _Side) -> list[OutputDifference]:
    """The worst of each output. CPUs round differently, so the tolerance is that of a low precision."""
    own, theirs = first.answers, second.answers
    allowed = tensors.allowance(own.tolerance, InEffect(is_nested=own.is_nested), low_precision=True)
    unranked = {name: structs.replace(rule, top_k=None) for name, rule in allowed.rules.items()}
    if own.is_random or theirs.is_random:
        detail = "is random from call to call on one of them alone"
        return [OutputDifference(_ALL, 1, *(("values", detail) if own.is_random != theirs.is_random else ()))]
    worst: dict[str, OutputDifference] = {}
    for key in filter(theirs.inferences.__contains__, own.inferences):
        a, b = own.inferences[key], theirs.inferences[key]
        label = b.label
        if a.failure or b.failure:
            if not (a.failure and b.failure):
                detail = f"{a.failure or b.failure} on {(first if a.failure else second).machine.name}"
                worst.setdefault(_ALL, OutputDifference(_ALL, 1, "missing", detail, sample=label or None))
            continue
        folded = a.folded or b.folded
        arrays = first.machine.kept.arrays(a, folded), second.machine.kept.arrays(b, folded)
        for found in tensors.compare(*arrays, structs.replace(allowed, rules=unranked) if folded else allowed, 1, True):
            found.sample = label or None
            worst[found.name] = max(worst.get(found.name, found), found, key=tensors.badness)
    return list(worst.values())


def _percent(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.095 else 1 - math.floor(math.log10(100 * share))}f}%"


def _notes(reference: _Side, side: _Side, is_tie: bool) -> list[str]:
    notes = []
    for title, name in (("precision", "precision"), ("release", "imported_version"), ("device", "device")):
        before, after = (getattr(one.case, name) for one in (reference, side))
        notes += [f"Its {title} is {after}, against {before}."] * (before != after)
    return notes + ["As many machines give each result, so either may be the wrong one."] * is_tie


def _finding(reference: _Side, side: _Side, found: list[OutputDifference], against: list[str], is_tie: bool) -> Finding:
    case, name = side.case, side.machine.name
    finding = Finding(
        id=digest(*series.key(case), name, length=8),
        model=case.model,
        framework=case.framework,
        target=case.target,
        aspect="outputs",
        baseline=case.version,
        candidate=case.version,
        verdict="same",
        summary=f"On {name}, {_title(case)} gives the same outputs as on {reference.machine.name}.",
        outputs=found,
        machine=name,
        against=[reference.machine.name],
    )
    if not any(map(reference.answers.inferences.__contains__, side.answers.inferences)) and not found:
        finding.verdict, finding.no_worse = "inconclusive", False
        finding.summary = (
            f"On {name}, {_title(case)} kept the outputs of other samples than on {reference.machine.name}. "
            "Give the samples the same names on both."
        )
    elif differing := [one for one in found if one.differs]:
        worst = max(differing, key=tensors.badness)
        errors = [one.relative_error if one.differs == "values" else None for one in differing]
        finding.relative_error = None if None in errors else max(filter(None, errors), default=None)
        size = f" by {_percent(finding.relative_error)}" if finding.relative_error else ""
        place = f"on {worst.sample}, " * bool(worst.sample)
        finding.verdict, finding.no_worse, finding.against = "regressed", False, against
        finding.worst_sample, finding.notes = worst.sample, _notes(reference, side, is_tie)
        finding.summary = (
            f"On {name}, {_title(case)} differs from {words.listed(against)}{size}: "
            f"{place}{f'output {worst.name}' if worst.name else 'it'} {tensors.describe(worst)}."
        )
        rules = [
            rule for rule in side.machine.kept.bundle.accept if accept.matches(rule, finding, side.machine.findings)
        ]
        finding.accepted = next((rule.reason or "accepted" for rule in rules if accept.within(rule, finding)), None)
    return finding


def _title(case: Case) -> str:
    return f"{case.model} with {words.version(case.framework, case.version)}{words.on_target(case.target)}"


def _across(sides: list[_Side]) -> Across:
    across = Across(_title(sides[0].case))
    if sides[0].answers.is_script:
        across.left_out = "what a script prints often names its machine"
    elif all(side.answers.is_random for side in sides):
        across.left_out = "its outputs are random"
    elif not sides[1:]:
        across.left_out = f"only {sides[0].machine.name} has its outputs"
    if across.left_out:
        return across
    found = {(a.machine.name, b.machine.name): _differences(a, b) for a, b in permutations(sides, 2)}
    names = [side.machine.name for side in sides]
    alike = {one: [other for other in names if one == other or tensors.agree(found[one, other])] for one in names}

    def standing(side: _Side) -> tuple[bool, int, int, bool]:
        """In a tie, a machine that `accept` names is the odd one."""
        rules = (rule for rule in side.machine.kept.bundle.accept if rule.model == without_threads(side.case.model))
        failures = sum(bool(kept.failure) for kept in side.answers.inferences.values())
        is_named = any(rule.machine == side.machine.name for rule in rules)
        return not side.answers.is_random, -failures, len(alike[side.machine.name]), not is_named

    reference = max(sides, key=standing)
    across.reference = chosen = reference.machine.name
    for name, side in zip(names, sides, strict=True):
        if name != chosen:
            is_tie = standing(side)[:3] == standing(reference)[:3]
            across.findings[name] = _finding(reference, side, found[chosen, name], alike[chosen], is_tie)
    return across


def compare(machines: list[Machine]) -> list[Across]:
    """The worst first."""
    lines: dict[series.Key, list[_Side]] = {}
    for machine in machines:
        last = {series.key(case): case for case in machine.findings.cases}
        for answers in machine.kept.bundle.answers:
            key = (answers.model, answers.framework, answers.target)
            lines.setdefault(key, []).append(_Side(machine, answers, last[key]))
    compared = list(map(_across, lines.values()))
    return sorted(compared, key=lambda one: all(finding.no_worse for finding in one.findings.values()))
