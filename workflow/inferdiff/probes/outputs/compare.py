"""Judges outputs, allowing for a baseline that varies from run to run or with the number of threads."""

import math
from collections.abc import Iterable, Iterator
from statistics import fmean

from msgspec import Struct, structs

from inferdiff import words
from inferdiff.probes.outputs import inferences
from inferdiff.probes.outputs.description import PROBE
from inferdiff.probes.outputs.inferences import Behaviour as Behaviour
from inferdiff.probes.outputs.inferences import Twin
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.pair import Pair, Side
from inferdiff.records.finding import Observation
from inferdiff.records.measurement import Measurement
from inferdiff.records.names import Verdict
from inferdiff.records.outputs import CrossCheck, OutputDifference, OutputRun
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Allowance
from inferdiff.store.tensors import read_outputs

_TOO_RANDOM = 0.03  # of the largest value: beyond this, agreement within the noise proves little
_Seen = set[tuple[str, int | None]]  # the samples and steps whose values were compared


class Judged(Struct):
    verdict: Verdict
    what: str
    differences: list[OutputDifference]  # for each output and number of threads, the worst
    worst_sample: str | None = None
    step: int | None = None
    samples: list[str] = []  # all that differ


def _against(first: OutputRun, others: list[OutputRun], allowed: Allowance) -> list[OutputDifference]:
    """For each output, the worst of the runs."""
    worst: dict[str, OutputDifference] = {}
    for run in others:
        for found in tensors.compare(read_outputs(first), read_outputs(run), allowed, run.threads):
            worst[found.name] = max(worst.get(found.name, found), found, key=tensors.badness)
    return list(worst.values())


def _is_too_random(own: list[OutputDifference]) -> bool:
    return any(
        found.differs and (found.differs != "values" or (found.max_relative_error or 1) > _TOO_RANDOM) for found in own
    )


def has_outputs(record: Outputs) -> bool:
    """Also where a sample failed, since the others can still be compared."""
    return bool(record.runs) or any(one.status == "ok" for pass_ in record.passes for one in pass_.inferences)


def behaviour(outputs: Outputs, tolerance: Tolerance, others: Iterable[Measurement] = ()) -> Behaviour:
    runs: dict[int, list[OutputRun]] = {}
    for run in {(run.threads, run.file): run for run in outputs.runs}.values():
        runs.setdefault(run.threads, []).append(run)
    passes, seen = {pass_.threads: pass_ for pass_ in outputs.passes}, [other.seen for other in others if other.seen]
    allowed = tensors.allowance(tolerance, outputs.in_effect)
    if not runs:  # The first sample failed, so the other samples of two processes show whether it is random.
        twins = inferences.of_passes(outputs.passes[0], outputs.passes[-1], with_first=True)
        random = any(_is_too_random(twin.compare(allowed)) for twin in twins if not twin.failed)
        return Behaviour({}, passes, next(iter(passes)), {}, random, random, [], [], seen)
    varied = {threads: _against(found[0], found[1:], allowed) for threads, found in runs.items()}
    steadiest = min(runs, key=lambda threads: (not tensors.agree(varied[threads]), threads))
    own = varied[steadiest]
    allowed.noise = {found.name: found.max_absolute_error or 0 for found in own}
    too_random = _is_too_random(own)
    first = runs[steadiest][0]
    unreliable = [
        threads
        for threads, found in runs.items()
        if not too_random
        and not tensors.agree(_against(first, [run for run in found if run.file != first.file], allowed))
    ]
    blank = [
        tensor
        for tensor in first.tensors
        if (tensor.all_zero or not tensor.finite) and all(tensor.shape) and not allowed.rule(tensor.name).ignore
    ]
    if len(blank) < len(first.tensors):  # beside other outputs, a label of 0 is an answer like any other
        blank = [tensor for tensor in blank if "int" not in tensor.dtype]
    return Behaviour(
        runs, passes, steadiest, allowed.noise, not tensors.agree(own), too_random, unreliable, blank, seen
    )


def observations(found: Behaviour) -> list[Observation]:
    seen = []
    has_samples = any(not pass_.generated and pass_.inferences[0].sample for pass_ in found.passes.values())
    for tensor in found.blank:
        if not (has_samples and tensor.finite):  # on one real sample of many, zeros may be the right answer
            what = "is all zero" if tensor.all_zero else "holds NaN or infinity"
            summary = f"Output {tensor.name} {what}, so agreement proves little. Give real inputs."
            seen.append(Observation("blank_outputs", summary))
    if found.random:
        seen.append(Observation("random_outputs", "Its outputs are random from run to run."))
    for threads in found.unreliable:
        seen.append(
            Observation(
                "thread_outputs",
                f"Its outputs with {threads} threads differ from those with {found.steadiest}.",
            )
        )
    return seen


def differences(
    baseline: Behaviour, candidate: Behaviour, allowed: Allowance, loosely: bool = False, with_failures: bool = False
) -> Iterator[tuple[Twin, list[OutputDifference]]]:
    """Each inference that both ran, and how its outputs differ."""
    allowed = structs.replace(allowed, noise=baseline.noise)
    known: dict[object, list[OutputDifference]] = {}
    for twin in inferences.twins(baseline, candidate):
        if twin.failed and not with_failures:
            continue
        if twin.files not in known:  # other threads often give the same bytes
            known[twin.files] = twin.compare(allowed, loosely)
        found = known[twin.files]
        if tensors.agree(found) or inferences.is_steady(baseline, twin, allowed):
            place = {"threads": twin.threads, "sample": twin.sample or None, "step": twin.step}
            yield twin, [structs.replace(difference, **place) for difference in found]


def _urgency(found: OutputDifference) -> tuple[object, ...]:
    """The model's own shape is the plainest case, and an earlier step is the cause of the later ones."""
    counts = bool(found.differs)
    return (
        counts,
        counts and found.sample is None,
        counts * -(found.step or 0),
        bool(found.rounding),
        tensors.badness(found),
    )


def _place(found: OutputDifference, count: int, baseline: Behaviour) -> str:
    """Words on where it differs, given that so many samples do."""
    samples, steps, generated = inferences.extent(baseline)
    step = f" from step {found.step} of {steps} on" if found.step else ""
    if found.sample is None:
        return f",{step}" if step else ""
    if found.sample not in samples:
        return f", at {found.sample}"
    if generated:
        return f", at the {found.sample}, while its first shape agrees"
    others = f"; {count} of {len(samples)} samples {'differ, and this is the worst' if count > 1 else 'differs'}"
    return f",{step} on {found.sample}{others if len(samples) > 1 else ''}"


def _scope(baseline: Behaviour, seen: _Seen) -> str:
    samples, steps, generated = inferences.extent(baseline)
    compared, reached = {sample for sample, _ in seen}, max((step or 1 for _, step in seen), default=0)
    own, batches = len(compared & samples), len(compared - samples)
    counts = [words.count(own, "shape" if generated else "sample")] * (len(samples) > 1)
    counts += [words.count(batches, "batch size")] * bool(batches)
    over = f" over {steps} steps" if reached == steps else f" over {reached} of {steps} steps"
    return over * (steps > 1) + (f" on {words.listed(counts)}" if counts else "")


def _agreeing(baseline: Behaviour, worst: list[OutputDifference], parted: Twin | None, seen: _Seen) -> str:
    scope = _scope(baseline, seen)
    if drift := max((found for found in worst if found.rounding), key=tensors.badness, default=None):
        what = (
            f"outputs differ only by rounding{scope}: {drift.name} {tensors.describe(drift)}, and the "
            f"noise floor is {drift.rounding:.3g}"
        )
    elif error := max((found.max_relative_error or 0 for found in worst), default=0):
        within = ", within the baseline's own variation" if baseline.random else ""
        what = f"outputs agree to {error:.0e} of the largest value{scope}{within}"
    else:
        what = f"outputs are identical{scope}"
    if parted:
        what += f"; after step {parted.step} they chose different tokens on a near tie, "
        what += "so later steps are checked only for failures and NaN"
    return what


def _still_comparable(baseline: Behaviour, candidate: Behaviour, found: OutputDifference) -> bool:
    """A random model's values and even its shape may vary, as the length of a voice does, too rarely to be seen."""

    def is_finite(side: Behaviour) -> bool:
        return all(tensor.finite for runs in side.runs.values() for run in runs for tensor in run.tensors)

    return found.differs in ("missing", "dtype") or (is_finite(baseline) and not is_finite(candidate))


def finding_of(
    baseline: Behaviour,
    candidate: Behaviour,
    allowed: Allowance,
    cross_check: CrossCheck | None = None,
    with_failures: bool = False,
) -> Judged:
    """`with_failures` counts an inference that only the candidate fails as a difference."""
    rounding, left_out = (cross_check.rounding, cross_check.left_out) if cross_check else ([], [])
    movements = {(entry.sample or None, entry.step, entry.threads, entry.output): entry.movement for entry in rounding}
    worst: dict[tuple[str, int], OutputDifference] = {}
    samples: set[str] = set()
    seen: _Seen = set()
    parted = None
    for twin, compared in differences(baseline, candidate, allowed, with_failures=with_failures):
        if twin.sample in left_out:
            continue
        seen |= set() if twin.inputs_differ else {(twin.sample, twin.step)}
        parted = parted or (twin if twin.tokens_differ else None)
        for found in compared:
            found.rounding = found.differs and movements.get((found.sample, found.step, found.threads, found.name))
            if found.rounding is not None:
                found.differs = None
            if found.differs:
                samples.add(twin.sample)
            key = (found.name, found.threads)
            worst[key] = max(worst.get(key, found), found, key=_urgency)
    shown = list(worst.values())
    differing = [found for found in shown if found.differs]
    if baseline.too_random:
        differing = [found for found in differing if _still_comparable(baseline, candidate, found)]
        if not differing:
            return Judged(
                "inconclusive", "outputs cannot be compared: the baseline's are random from run to run", shown
            )
    if new := [found for found in differing if found.threads not in baseline.unreliable]:
        first = max(new, key=_urgency)
        only = len({found.threads for found in differing}) < len(candidate.runs or candidate.passes)
        condition = f"with {words.count(first.threads, 'thread')}, " if only else ""
        what = f"{condition}output {first.name} {tensors.describe(first)}{_place(first, len(samples), baseline)}"
        return Judged("regressed", what, shown, first.sample, first.step, sorted(filter(None, samples)))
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
    if baseline.unreliable:
        return Judged("improved", f"outputs no longer change with {baseline.unreliable[0]} threads", shown)
    drift = max((found for found in shown if found.max_absolute_error), key=_urgency, default=None)
    return Judged("same", _agreeing(baseline, shown, parted, seen), shown, drift.sample if drift else None)


def agrees(baseline: Outputs, other: Outputs, tolerance: Tolerance) -> bool:
    sides = behaviour(baseline, tolerance), behaviour(other, tolerance)
    return finding_of(*sides, tensors.allowance(tolerance, baseline.in_effect, other.in_effect)).verdict != "regressed"


def agreement(model: Behaviour, variant: Behaviour, allowed: Allowance) -> Judged:
    """A variant is expected to differ, so this says by how much. It is `regressed` beyond the tolerance."""
    worst: dict[str, OutputDifference] = {}
    cosines, top1 = [], []
    seen: _Seen = set()
    for twin, compared in differences(model, variant, allowed, loosely=True):
        seen |= set() if twin.inputs_differ else {(twin.sample, twin.step)}
        for found in compared if twin.threads == variant.steadiest else ():
            worst[found.name] = max(worst.get(found.name, found), found, key=tensors.badness)
            cosines += [found.cosine_similarity] if found.cosine_similarity is not None else []
            top1 += [found.top1_agreement] if found.top1_agreement is not None and not twin.folded else []
    shown = list(worst.values())
    first = max(shown, key=tensors.badness, default=None)
    if model.too_random or variant.too_random:
        return Judged("inconclusive", "outputs cannot be compared: they are random from run to run", shown)
    if first is None or not first.differs:
        return Judged("same", _agreeing(model, shown, None, seen), shown)
    what = f"output {first.name} {tensors.describe(first)}"
    if cosines and first.differs == "values":
        what += f"; the cosine similarity is at least {math.floor(min(cosines) * 1e4) / 1e4:g}{_scope(model, seen)}"
        what += f", and the largest value keeps its place in {fmean(top1):.0%} of rows" if top1 else ""
    return Judged("regressed", what, shown, first.sample, first.step)


def behaviour_of(side: Side) -> Behaviour | None:
    record = side.record(Outputs, whole=False)
    return behaviour(record, side.tolerance, side.measurements.values()) if record and has_outputs(record) else None


def describe(side: Side) -> None:
    if found := side.once(behaviour_of):
        side.case.observations += observations(found)


def compare(pair: Pair) -> None:
    sides, checked = (pair.baseline, pair.candidate), pair.cross_check
    a, b = (side.once(behaviour_of) for side in sides)
    if not (a and b):
        return
    allowed = tensors.allowance(pair.tolerance, *(side.measurements[PROBE.name].in_effect for side in sides))
    if pair.of_variant:
        judged = agreement(a, b, allowed)
    else:
        judged = finding_of(a, b, allowed, None if checked and checked.corrected else checked)
    if checked and judged.verdict == "regressed":
        if checked.corrected:
            judged.verdict, judged.what = "improved", f"{judged.what}. {pair.names[1]} corrects a wrong result"
        elif checked.no_further:
            judged.verdict, judged.what = "same", f"{judged.what}. It is as close to its model as before"
    place = {"worst_sample": judged.worst_sample, "step": judged.step, "samples": judged.samples}
    finding = pair.add("outputs", judged.verdict, judged.what, outputs=judged.differences, **place)
    for note in checked.notes if checked else ():
        finding.notes.append(note.replace("{baseline}", pair.names[0]).replace("{candidate}", pair.names[1]))
