"""Answers "Which should I use?": ranks the frameworks, variants and thread counts that run one model."""

import math

from inferdiff import words
from inferdiff.gate import series
from inferdiff.probes.outputs.compare import agreement, behaviour_of
from inferdiff.probes.pair import Side
from inferdiff.records.finding import Choice, Finding
from inferdiff.records.timing import Timing
from inferdiff.stats import sequential, tensors

_RISK = 0.05  # of calling the slower of two the faster

_Faults = dict[tuple[str, ...], str]  # by model, framework, target and version


def _name(side: Side) -> str:
    return f"{side.case.model} on {words.version(side.case.framework, side.case.version)}"


def _difference(reference: Side, side: Side) -> str | None:
    """Why its outputs cannot stand in for the reference's."""
    expected, own = reference.once(behaviour_of), side.once(behaviour_of)
    if not (expected and own):
        return "Its outputs were not measured."
    if side is reference:
        return None
    allowed = tensors.allowance(side.tolerance, *(one.measurements["outputs"].in_effect for one in (reference, side)))
    judged = agreement(expected, own, allowed)
    if judged.verdict == "same" and judged.differences:
        return None
    return f"Against {_name(reference)}, {judged.what if judged.differences else 'no output was compared'}."


def _fault(side: Side, faults: _Faults) -> str | None:
    case = side.case
    seen = (
        one.summary for one in case.observations if one.kind in ("leak", "fails", "thread_outputs", "mixed_answers")
    )
    return faults.get((*series.key(case), case.version)) or next(seen, None)


def _reference(sides: list[Side], faults: _Faults) -> Side:
    """The model itself, on the framework that most others agree with, unless it is known to be wrong there."""
    plain = [side for side in sides if not side.variant_of] or sides

    def doubt(side: Side) -> tuple[bool, int]:
        is_wrong = (*series.key(side.case), side.case.version) in faults
        return is_wrong, sum(_difference(side, other) is not None for other in plain)

    return min(plain, key=doubt)


def _choice(reference: Side, faults: _Faults, side: Side) -> Choice:
    case = side.case
    unmeasured = None if case.latency_s or case.peak_memory_bytes else "Neither its speed nor its memory was measured."
    return Choice(
        model=side.variant_of or case.model,
        target=case.target,
        variant=case.model,
        framework=case.framework,
        version=case.version,
        threads=side.subject.threads if side.subject else 1,
        latency_s=case.latency_s,
        peak_memory_bytes=case.peak_memory_bytes,
        obstacle=_fault(side, faults) or _difference(reference, side) or unmeasured,
    )


def _memory(side: Side) -> float:
    return side.case.peak_memory_bytes or math.inf


def _best(usable: list[Side]) -> Side:
    """Of those within the tolerance of the fastest, the one with the fewest threads, and then the least memory."""
    limit = (usable[0].case.latency_s or math.inf) * (1 + usable[0].tolerance.latency)
    as_fast = [side for side in usable if (side.case.latency_s or math.inf) <= limit]
    return min(as_fast, key=lambda side: (side.subject.threads if side.subject else 1, _memory(side)))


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


def _ranked(sides: list[Side], faults: _Faults) -> list[Choice]:
    reference = _reference(sides, faults)
    sides = sorted(sides, key=lambda side: (side.case.latency_s or math.inf, _memory(side)))
    choices = [_choice(reference, faults, side) for side in sides]
    if usable := [side for side, choice in zip(sides, choices, strict=True) if not choice.obstacle]:
        best = _best(usable)
        chosen = next(choice for side, choice in zip(sides, choices, strict=True) if side is best)
        chosen.recommended, chosen.summary = True, _why(best, usable)
    return sorted(choices, key=lambda choice: (not choice.recommended, bool(choice.obstacle)))


def rank(sides: list[Side], findings: list[Finding]) -> list[Choice]:
    """Times are compared only within one job, so each target has a ranking of its own."""
    faults: _Faults = {
        (*series.key(one), one.candidate): f"Its outputs differ from those of {one.baseline}."
        for one in findings
        if (one.aspect, one.verdict) == ("outputs", "regressed")
    }
    newest: dict[tuple[str, str], dict[tuple[str, str], Side]] = {}
    for side in (side for side in sides if side.case.status == "ok"):
        case = side.case
        newest.setdefault((side.variant_of or case.model, case.target), {})[case.model, case.framework] = side
    groups = (list(group.values()) for group in newest.values() if len(group) > 1)
    timed = (group for group in groups if any(one.case.latency_s or one.case.peak_memory_bytes for one in group))
    return [choice for group in timed for choice in _ranked(group, faults)]
