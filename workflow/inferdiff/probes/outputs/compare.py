"""Judges outputs. A difference counts unless the cross-check shows that the baseline does as much by itself."""

import math
from collections.abc import Iterator
from statistics import fmean

from msgspec import Struct, structs

from inferdiff import words
from inferdiff.probes.outputs import inferences, printed, proof, sentences
from inferdiff.probes.outputs.behaviour import behaviour, has_outputs, observations
from inferdiff.probes.outputs.description import PROBE
from inferdiff.probes.outputs.inferences import Behaviour, Twin
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.pair import Pair, Side
from inferdiff.records.finding import Observation
from inferdiff.records.names import Verdict
from inferdiff.records.outputs import CrossCheck, OutputDifference
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Allowance
from inferdiff.workloads import shapes

_TOO_FEW_DRAWS = (
    "the model is random, and too few draws fit in the time to show that both versions draw alike. "
    "Give fewer or smaller samples, or `ignore` its random outputs under `tolerance.by_output`"
)


class Judged(Struct):
    verdict: Verdict
    what: str
    differences: list[OutputDifference]  # for each output and number of threads, the worst
    worst_sample: str | None = None
    step: int | None = None
    samples: list[str] = []  # all that differ
    relative_error: float | None = None


def differences(
    baseline: Behaviour, candidate: Behaviour, allowed: Allowance, loosely: bool = False, with_failures: bool = False
) -> Iterator[tuple[Twin, list[OutputDifference]]]:
    """Each inference that both ran, and how its outputs differ."""
    known: dict[object, list[OutputDifference]] = {}
    for twin in inferences.twins(baseline, candidate):
        if twin.failed and not with_failures:
            continue
        key = (twin.files, twin.inputs_differ)
        if key not in known:  # other threads often give the same bytes
            known[key] = twin.compare(allowed, loosely)
        found = known[key]
        if tensors.agree(found) or inferences.counts(baseline, twin, found, allowed):
            place = {"threads": twin.threads, "sample": twin.sample or None, "step": twin.step}
            yield twin, [structs.replace(difference, **place) for difference in found]


def _urgency(found: OutputDifference) -> tuple[object, ...]:
    """The model's own shape is the plainest case, and an earlier step is the cause of the later ones."""
    counts = bool(found.differs)
    return (
        counts,
        counts and found.sample is None,
        counts * -(found.step or 0),
        found.chance == "open",
        bool(found.rounding),
        # A late call has drawn other noise, which says nothing of the inferences that the seed lines up.
        bool(found.chance) * (-1 if found.sample in shapes.LATE else 1),
        tensors.badness(found),
    )


def _excused(
    baseline: Behaviour, candidate: Behaviour, allowed: Allowance, checked: CrossCheck, with_failures: bool
) -> Iterator[tuple[Twin, list[OutputDifference]]]:
    """As `differences`, with what the cross-check found of each."""
    movements = {(one.sample or None, one.step, one.threads, one.output): one for one in checked.rounding}
    draws = {(one.sample or None, one.step, one.threads, one.output): one for one in checked.drawn}
    for twin, compared in differences(baseline, candidate, allowed, with_failures=with_failures):
        for found in (found for found in compared if found.differs in ("values", "shape")):
            key = (found.sample, found.step, found.threads, found.name)
            if key in movements:
                found.differs, found.rounding = None, movements[key].movement
                found.allowed_error = None if movements[key].by_outline else found.allowed_error
            elif (drawn := draws.get(key)) and drawn.answer != "differs":
                found.differs, found.chance = None, drawn.answer
            elif drawn and drawn.detail:
                found.detail, found.relative_error = drawn.detail, None
        if twin.sample not in checked.left_out:
            yield twin, compared


def finding_of(
    baseline: Behaviour,
    candidate: Behaviour,
    allowed: Allowance,
    cross_check: CrossCheck | None = None,
    with_failures: bool = False,
) -> Judged:
    """`with_failures` counts an inference that only the candidate fails as a difference."""
    worst: dict[tuple[str, int], OutputDifference] = {}
    every: list[OutputDifference] = []
    seen: sentences.Seen = set()
    parted = None
    for twin, compared in _excused(baseline, candidate, allowed, cross_check or CrossCheck(), with_failures):
        seen |= set() if twin.inputs_differ else {(twin.sample, twin.step)}
        parted = parted or (twin if twin.tokens_differ else None)
        every += [found for found in compared if found.differs]
        for found in compared:
            key = (found.name, found.threads)
            worst[key] = max(worst.get(key, found), found, key=_urgency)
    shown = list(worst.values())
    differing = [found for found in shown if found.differs]
    if new := [found for found in differing if found.threads not in baseline.unreliable]:
        first = max(new, key=_urgency)
        # Only some inputs are run with every number of threads.
        ran = set((first.sample and candidate.passes) or candidate.runs or candidate.passes)
        only = first.sample not in shapes.LATE and {found.threads for found in differing} < ran
        what = f"with {words.count(first.threads, 'thread')}, " * only + sentences.differing(first, every, baseline)
        samples = sorted({found.sample for found in every if found.sample and found.sample not in shapes.LATE})
        errors = [found.relative_error if found.differs == "values" else None for found in every]
        error = None if None in errors else max(filter(None, errors), default=None)
        return Judged("regressed", what, shown, first.sample, first.step, samples, error)
    if any(found.chance == "open" for found in shown):
        return Judged("inconclusive", _TOO_FEW_DRAWS, shown)
    if differing:
        return Judged(
            "inconclusive", f"with {differing[0].threads} threads, each disagrees with its own outputs", shown
        )
    first_passes = [pass_ for side in (baseline, candidate) for pass_ in list(side.passes.values())[:1]]
    if unreached := max((pass_.unreached for pass_ in first_passes), default=0):
        what = f"{words.count(unreached, 'input')} did not run, after the failures before them; remove those that fail"
        return Judged("inconclusive", what, shown)
    if not shown:
        # To ignore every output is the user's own choice.
        return (
            Judged("same", "every output is ignored", shown)
            if seen and allowed.rules
            else Judged("inconclusive", "no output was compared", shown)
        )
    if baseline.unreliable and not (candidate.unreliable or any(found.chance for found in shown)):
        return Judged("improved", f"outputs no longer change with {baseline.unreliable[0]} threads", shown)
    drift = max((found for found in shown if found.max_absolute_error), key=_urgency, default=None)
    return Judged("same", sentences.agreeing(baseline, shown, parted, seen), shown, drift.sample if drift else None)


def agrees(baseline: Outputs, other: Outputs, tolerance: Tolerance) -> bool | None:
    """None where that would take a cross-check."""
    sides = behaviour(baseline, tolerance), behaviour(other, tolerance)
    judged = finding_of(*sides, tensors.allowance(tolerance, baseline.in_effect, other.in_effect))
    return judged.verdict != "regressed" or (None if sides[0].random else False)


def agreement(model: Behaviour, variant: Behaviour, allowed: Allowance) -> Judged:
    """A variant is expected to differ, so this says by how much. It is `regressed` beyond the tolerance."""
    worst: dict[str, OutputDifference] = {}
    cosines, top1 = [], []
    seen: sentences.Seen = set()
    for twin, compared in differences(model, variant, allowed, loosely=True):
        seen |= set() if twin.inputs_differ else {(twin.sample, twin.step)}
        for found in compared if twin.threads == variant.steadiest else ():
            worst[found.name] = max(worst.get(found.name, found), found, key=tensors.badness)
            cosines += [found.cosine_similarity] if found.cosine_similarity is not None else []
            top1 += [found.top1_agreement] if found.top1_agreement is not None and not twin.folded else []
    shown = list(worst.values())
    first = max(shown, key=tensors.badness, default=None)
    if first is None or not first.differs:
        return Judged("same", sentences.agreeing(model, shown, None, seen), shown)
    if model.random or variant.random:
        return Judged("inconclusive", "outputs cannot be compared: they are random from call to call", shown)
    what = f"output {first.name} {tensors.describe(first)}"
    if cosines and first.differs == "values":
        least = math.floor(min(cosines) * 1e4) / 1e4
        what += f"; the cosine similarity is at least {least:g}{sentences.scope(model, seen)}"
        what += f", and the largest value keeps its place in {fmean(top1):.0%} of rows" if top1 else ""
    return Judged("regressed", what, shown, first.sample, first.step)


def _is_script(side: Side) -> bool:
    return side.model is not None and side.model.format == "script"


def behaviour_of(side: Side) -> Behaviour | None:
    record = None if _is_script(side) else side.record(Outputs, whole=False)
    return behaviour(record, side.tolerance, side.measurements.values()) if record and has_outputs(record) else None


def as_configured(side: Side) -> Behaviour | None:
    """With its own number of threads alone, which may be all that tells a variant from its model."""
    found, threads = side.once(behaviour_of), side.subject.threads if side.subject else 1
    if not found or threads not in (found.runs or found.passes):
        return found
    runs = {count: own for count, own in found.runs.items() if count == threads}
    passes = {count: own for count, own in found.passes.items() if count == threads}
    return structs.replace(found, runs=runs, passes=passes, steadiest=threads, unreliable=[])


def _lack_of_proof(side: Side) -> str | None:
    found = side.once(behaviour_of)
    if not (found and side.model):
        return None
    allowed = tensors.allowance(side.tolerance, side.measurements[PROBE.name].in_effect)
    return proof.lack(found.passes.get(found.steadiest), found.runs.get(found.steadiest, []), allowed, side.model)


def describe(side: Side) -> None:
    if found := side.once(behaviour_of):
        side.case.observations += observations(found)
    if lack := side.once(_lack_of_proof):
        side.case.observations.append(Observation("blank_outputs", f"{lack[0].upper()}{lack[1:]}."))


def compare(pair: Pair) -> None:
    sides, checked = (pair.baseline, pair.candidate), pair.cross_check
    if all(map(_is_script, sides)):
        printed.compare(pair)
    a, b = (side.once(as_configured if pair.of_variant else behaviour_of) for side in sides)
    if not (a and b):
        return
    allowed = tensors.allowance(pair.tolerance, *(side.measurements[PROBE.name].in_effect for side in sides))
    if pair.of_variant:
        judged = agreement(a, b, allowed)
    else:
        judged = finding_of(a, b, allowed, None if checked and checked.corrected else checked)
    if judged.verdict == "regressed" and pair.candidate.model and pair.candidate.model.is_program:
        judged.what += sentences.example(max(judged.differences, key=_urgency), inferences.twins(a, b))
    if checked and judged.verdict == "regressed":
        if checked.corrected:
            judged.verdict, judged.what = "improved", f"{judged.what}. {pair.names[1]} corrects a wrong result"
        elif checked.no_further:
            judged.verdict, judged.what = "same", f"{judged.what}. It is as close to its model as before"
    if judged.verdict == "same" and not pair.of_variant and (lack := pair.baseline.once(_lack_of_proof)):
        judged.verdict, judged.what = "inconclusive", lack
    place = {"worst_sample": judged.worst_sample, "step": judged.step, "samples": judged.samples}
    finding = pair.add("outputs", judged.verdict, judged.what, outputs=judged.differences, **place)
    finding.relative_error = judged.relative_error if finding.verdict == "regressed" else None
    for note in checked.notes if checked else ():
        finding.notes.append(note.replace("{baseline}", pair.names[0]).replace("{candidate}", pair.names[1]))
