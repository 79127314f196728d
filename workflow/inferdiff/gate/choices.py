"""Answers "Which should I use?": ranks the frameworks, variants and thread counts that run one model."""

import math

from inferdiff import words
from inferdiff.gate import series
from inferdiff.probes.outputs import printed
from inferdiff.probes.outputs.compare import agreement, as_configured, behaviour_of
from inferdiff.probes.pair import Pair, Setting, Side
from inferdiff.records.finding import Choice, Findings
from inferdiff.records.gate import Gate
from inferdiff.records.names import without_threads
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential, tensors

_RISK = 0.05  # of calling the slower of two the faster
_FAULTS = ("leak", "fails", "mixed_answers")


def _name(side: Side) -> str:
    return f"{side.case.model} on {words.version(side.case.framework, side.case.version)}"


def _threads(side: Side) -> int:
    return side.subject.threads if side.subject else 1


def _difference(setting: Setting, reference: Side, side: Side) -> str | None:
    """Why its outputs cannot stand in for the reference's."""
    if side.model and side.model.format == "script":
        printed.compare(pair := Pair(setting, reference, side))
        if finding := pair.findings.get("outputs"):
            what = finding.summary.removeprefix(f"{pair.title}: ")
            return None if finding.verdict == "same" else f"Against {_name(reference)}, {what}"
    expected, own = reference.once(as_configured), side.once(as_configured)
    if not (expected and own):
        return "Its outputs were not measured."
    allowed = tensors.allowance(side.tolerance, *(one.measurements["outputs"].in_effect for one in (reference, side)))
    judged = agreement(expected, own, allowed)
    if side is reference or (judged.verdict == "same" and judged.differences):
        return None
    return f"Against {_name(reference)}, {judged.what if judged.differences else 'no output was compared'}."


def _is_unreliable(side: Side) -> bool:
    found = side.once(behaviour_of)
    return bool(found and _threads(side) in found.unreliable)


def _fault(side: Side) -> str | None:
    kinds = (*_FAULTS, *["thread_outputs"] * _is_unreliable(side))
    return next((one.summary for one in side.case.observations if one.kind in kinds), None)


def _reference(setting: Setting, sides: list[Side]) -> Side | str:
    """The model itself, on a framework that most others agree with. Or else why there is none."""
    plain: dict[str, Side] = {}
    for side in sides:
        if without_threads(side.case.model) == (side.variant_of or side.case.model) and not _is_unreliable(side):
            plain.setdefault(side.case.framework, side)
    if not plain:
        return "The model itself gave no outputs to compare it with."
    allies = {name: [key for key in plain if not _difference(setting, one, plain[key])] for name, one in plain.items()}
    best = max(allies, key=lambda name: len(allies[name]))
    if rival := next(
        (name for name in plain if name not in allies[best] and 0 < len(allies[best]) == len(allies[name])), None
    ):
        return (
            f"{_name(plain[best])} and {_name(plain[rival])} give different outputs, and nothing says which is right."
        )
    return plain[best]


def _choice(setting: Setting, reference: Side | str, side: Side) -> Choice:
    case = side.case
    difference = reference if isinstance(reference, str) else _difference(setting, reference, side)
    unmeasured = None if case.latency_s or case.peak_memory_bytes else "Neither its speed nor its memory was measured."
    return Choice(
        model=side.variant_of or case.model,
        target=case.target,
        variant=case.model,
        framework=case.framework,
        version=case.version,
        threads=_threads(side),
        latency_s=case.latency_s,
        peak_memory_bytes=case.peak_memory_bytes,
        obstacle=_fault(side) or difference or unmeasured,
    )


def _memory(side: Side) -> float:
    return side.case.peak_memory_bytes or math.inf


def _best(usable: list[Side]) -> Side:
    """Of those within the tolerance of the fastest, the one with the fewest threads, and then the least memory."""
    limit = (usable[0].case.latency_s or math.inf) * (1 + usable[0].tolerance.latency)
    as_fast = [side for side in usable if (side.case.latency_s or math.inf) <= limit]
    return min(as_fast, key=lambda side: (_threads(side), _memory(side)))


def _against(best: Side, rival: Side) -> str:
    timing, own, theirs = best.record(Timing), best.case.latency_s or 0, rival.case.latency_s or 0
    if theirs <= own * (1 + best.tolerance.latency):
        return f"{_name(rival)} is about as fast, at {words.duration(theirs)}."
    found = sequential.estimate(timing.rounds if timing else [], best.label, rival.label, "latency", _RISK)
    is_sure = found and found.interval and found.interval[0] > 1
    doubt = "" if is_sure else ", but the timings vary too much to be sure that it is slower"
    return f"Next comes {_name(rival)}, at {words.duration(theirs)}{doubt}."


def _why(best: Side, usable: list[Side]) -> str:
    case, others = best.case, [side for side in usable if side is not best]
    figures = [f"takes {words.duration(case.latency_s)}"] * bool(case.latency_s)
    figures += [f"peaks at {words.size(case.peak_memory_bytes)}"] * bool(case.peak_memory_bytes)
    parts = [f"Use {_name(best)}{words.on_target(case.target)}. It {words.listed(figures)}."]
    if not others:
        return f"{parts[0]} No other choice is known to give the same outputs without a fault."
    rival, smallest = others[0], min(usable, key=_memory)
    parts += [_against(best, rival)] if case.latency_s and rival.case.latency_s else []
    if _memory(smallest) * (1 + best.tolerance.memory) < _memory(best):
        parts.append(f"{_name(smallest)} needs the least memory: {words.size(smallest.case.peak_memory_bytes)}.")
    return " ".join(parts)


def _ranked(setting: Setting, sides: list[Side]) -> list[Choice]:
    reference = _reference(setting, sides)
    sides = sorted(sides, key=lambda side: (side.case.latency_s or math.inf, _memory(side)))
    choices = [_choice(setting, reference, side) for side in sides]
    if usable := [side for side, choice in zip(sides, choices, strict=True) if not choice.obstacle]:
        best = _best(usable)
        chosen = next(choice for side, choice in zip(sides, choices, strict=True) if side is best)
        chosen.recommended, chosen.summary = True, _why(best, usable)
    return sorted(choices, key=lambda choice: (not choice.recommended, bool(choice.obstacle)))


def rank(setting: Setting, gate: Gate, sides: list[Side], findings: Findings) -> list[Choice]:
    """Times are compared only within one job, so each target has a ranking of its own."""
    refused = {
        (*key, version)
        for key, line in series.by_key(findings).items()
        for version in line.cases
        for one in line.evidence(line.baseline, version).values()
        if one.verdict == "regressed" and not one.accepted and one.aspect in (*gate.aspects, "outputs")
    }
    newest: dict[tuple[str, str], dict[tuple[str, str], Side]] = {}
    for side in (
        side
        for side in sides
        if side.case.status == "ok" and (*series.key(side.case), side.case.version) not in refused
    ):
        case = side.case
        newest.setdefault((side.variant_of or case.model, case.target), {})[case.model, case.framework] = side
    groups = (list(group.values()) for group in newest.values() if len(group) > 1)
    timed = (group for group in groups if any(one.case.latency_s or one.case.peak_memory_bytes for one in group))
    return [choice for group in timed for choice in _ranked(setting, group)]
