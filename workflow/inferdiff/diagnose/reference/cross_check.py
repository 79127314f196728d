"""The follow-up on outputs that differ: is it rounding or chance, and if not, which version is right?"""

import tempfile
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from inferdiff import words
from inferdiff.files import read_record
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.outputs import compare as outputs
from inferdiff.probes.outputs import inferences
from inferdiff.probes.outputs.behaviour import behaviour, has_outputs
from inferdiff.probes.outputs.inferences import Behaviour, Twin
from inferdiff.probes.outputs.measure import inputs_of
from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.process import ProbeError
from inferdiff.records.outputs import CrossCheck, Drawn, Opinion, Pass, Rounding
from inferdiff.records.task import Task
from inferdiff.stats import parts, tensors
from inferdiff.stats.noise_floor import Sizes
from inferdiff.stats.tensors import Allowance, Arrays
from inferdiff.store.tensors import read_outputs
from inferdiff.worker.tensors import fold
from inferdiff.workloads import shapes, variety

_NAMES = ("{baseline}", "{candidate}")
_MOST_CORRECTED = 3  # If the candidate is right on this many of the worst samples, the others are not asked about.
_UNRELATED = 0.25  # A variant that is typically this far from its model cannot be judged by it.
_NO_FURTHER = {"largest": 2, "typical": 1.25}


def _matches(truth: Arrays, twins: list[Twin], allowed: Allowance) -> list[bool]:
    truth = {name: fold(array) for name, array in truth.items()} if twins[0].folded else truth

    def agrees(side: int, loosely: bool) -> bool:
        outputs = (None if side and twin.failed else (twin.baseline, twin.candidate)[side]() for twin in twins)
        return all(own and tensors.agree(tensors.compare(truth, own, allowed, loosely=loosely)) for own in outputs)

    return tensors.which_are_right(agrees)


def weigh(opinions: list[Opinion], twins: list[Twin], allowed: Allowance) -> tuple[list[int], str]:
    """For the baseline and the candidate, how many opinions agree with it alone; and a sentence on that."""
    votes = [0, 0]
    said = []
    for opinion in opinions:
        if opinion.outputs is None:
            said.append(f"{opinion.source} could not run it ({words.first_line(opinion.message, 120)})")
            continue
        right = _matches(read_outputs(opinion.outputs), twins, allowed)
        if sum(right) == 1:
            votes[right.index(True)] += 1
        whom = _NAMES[right.index(True)] if sum(right) == 1 else "both" if any(right) else "neither"
        said.append(f"{opinion.source} agrees with {whom}")
    ruling = f"{_NAMES[bool(votes[1])]} is right" if votes.count(0) == 1 else "Which is right stays open"
    return votes, f"{ruling}: {'; '.join(said)}."


def _confirm(opinions: list[Opinion], twins: list[Twin], allowed: Allowance, side: int = 0) -> bool:
    return any(_matches(read_outputs(one.outputs), twins, allowed)[side] for one in opinions if one.outputs)


def _refute(opinions: list[Opinion], twins: list[Twin], allowed: Allowance) -> bool:
    """Whether each of them refuses these inputs, or finds the baseline about as wrong as the candidate may be."""
    found = [one for twin in twins if twin.sample.startswith("shape") for one in twin.compare(allowed)]
    for truth in (read_outputs(one.outputs) for one in opinions if one.outputs):
        folded = {name: fold(array) for name, array in truth.items()} if twins[0].folded else truth
        if not inferences.outweighs(tensors.compare(folded, twins[0].baseline(), allowed, loosely=True), found):
            return False
    return True


def _ask_about_the_worst(
    launch: Launch, task: Task, sides: tuple[Behaviour, Behaviour], allowed: Allowance, result: CrossCheck
) -> None:
    """Inputs that we chose are always asked about, since a baseline that runs them may still be wrong there."""
    from inferdiff.diagnose.reference import opinions

    others = {label: subject for label, subject in task.subjects.items() if label not in ("baseline", "candidate")}

    def ask(fed_by: Launch, sample: str, step: int | None) -> list[Opinion]:
        with tempfile.TemporaryDirectory(prefix="inferdiff-") as folder:
            inputs = inputs_of(fed_by, sample, step, Path(folder)) if sample or step else launch.inputs
            return opinions.ask(structs.replace(launch, inputs=inputs), others)

    @cache
    def confirmed_at_first_shape() -> bool:
        first = [twin for twin in inferences.twins(*sides) if not twin.sample]
        return _confirm(opinions.ask(launch, others), first, allowed)

    def right_at_last_step(sample: str) -> bool:
        """The candidate's later steps start from its own state, which the baseline never had."""
        last = [twin for twin in inferences.twins(*sides) if (twin.sample, twin.step) == (sample, launch.model.steps)]
        answers = ask(prepare(launch.context, task.subjects["candidate"]), sample, launch.model.steps)
        return not last or _confirm(answers, last, allowed, side=1)

    corrected, our_shapes = 0, shapes.ours(launch.model)
    while (worst := outputs.finding_of(*sides, allowed, result, with_failures=True)).verdict == "regressed":
        sample, our_shape = worst.worst_sample or "", worst.worst_sample in our_shapes
        if not (our_shape or "opinions" in task.aspects):
            return
        twins = [twin for twin in inferences.twins(*sides) if (twin.sample, twin.step) == (sample, worst.step)]
        answers = ask(launch, sample, worst.step)
        votes, said = weigh(answers, twins, allowed)
        # A model may be undefined on such values, and where it returns only ids, no NaN says so.
        is_guess = sample in variety.MAY_BE_OUT_OF_RANGE and not twins[0].failed
        has_floats = any(array.dtype.kind == "f" for array in twins[0].baseline().values())
        is_unconfirmed = is_guess and not (has_floats or _confirm(answers, twins, allowed))
        if is_unconfirmed and (not any(one.outputs for one in answers) or confirmed_at_first_shape()):
            result.left_out.append(sample)
            result.notes.append(f"The {sample} are left out, since nothing confirms that the model takes them. {said}")
        elif votes[1] and not votes[0]:
            if worst.step and worst.step != launch.model.steps and not right_at_last_step(sample):
                result.notes.append(f"At step {worst.step}: {said} Nothing confirms {_NAMES[1]} at the last step.")
                return
            result.notes += [f"On {sample}: {said}" if sample else said] * (not corrected)
            corrected += 1
            result.left_out.append(sample)
            if corrected == _MOST_CORRECTED:
                break
        elif our_shape and _refute(answers, twins, allowed) and confirmed_at_first_shape():
            result.left_out.append(sample)
            result.notes.append(
                f"The {sample} {'is' if sample.startswith('shape ') else 'are'} left out, since no reference "
                f"implementation confirms the baseline there. {said}"
            )
        else:
            result.notes.append(f"On {sample}: {said}" if sample else said)
            return
    result.corrected = corrected > 0


def _ask_the_model(
    model: Behaviour, sides: tuple[Behaviour, Behaviour], allowed: Allowance, result: CrossCheck
) -> None:
    """A variant approximates its model, so a version that comes as close to that as the baseline did is no worse."""
    truths = {(twin.sample, twin.step): twin for twin in inferences.twins(model, sides[0])}
    excused: list[Rounding | Drawn] = [*result.rounding, *(entry for entry in result.drawn if entry.answer == "same")]
    rounded = {(entry.sample, entry.step, entry.threads, entry.output) for entry in excused}
    batches = {inference.sample for pass_ in sides[0].seen for inference in pass_.inferences}
    distances, no_further = [], True
    for twin, differences in outputs.differences(*sides, allowed):
        differing = {found.name for found in differences if found.differs}
        at_batch = twin.sample in batches  # A batch or a late call repeats the rows of the first sample.
        truth = next(iter(truths.values()), None) if at_batch else truths.get((twin.sample, twin.step))
        if differing and (truth is None or twin.failed or truth.folded != twin.folded):
            return
        if not differing or truth is None:
            continue
        baseline, candidate = twin.baseline(), twin.candidate()
        for name, before, expected in tensors.paired(baseline, truth.baseline(), loosely=True):
            if name not in differing:
                continue
            after, rule = candidate.get(name), allowed.rule(name)
            if at_batch and expected is not None and expected.shape[1:] == before.shape[1:]:
                expected = np.resize(expected, before.shape)
            if rule.cosine is not None or rule.top_k is not None:  # The user has said what may not change.
                return
            if expected is None or after is None or not before.shape == after.shape == expected.shape:
                return
            if before.dtype != after.dtype or before.dtype.kind not in "fiub":
                return
            was, now = parts.Drift(expected, before), parts.Drift(expected, after)
            noise_floor = Sizes(now, *allowed.bounds(name, before))
            noise_floor.add(was)
            is_close = was.spread < _UNRELATED and not (was.changed_finiteness or now.changed_finiteness)
            is_close &= noise_floor.covers(**_NO_FURTHER)
            if allowed.holds_ids(name, before):  # A wrong id is wrong by no amount, so they are counted.
                is_close = now.changed <= _NO_FURTHER["typical"] * was.changed < _UNRELATED * before.size
            no_further &= is_close or (twin.sample, twin.step, twin.threads, name) in rounded
            distances.append((was.spread, now.spread))
    if distances:
        before_text, after_text = (f"{100 * max(side):.2g}%" for side in zip(*distances, strict=True))
        result.no_further = no_further
        result.notes.append(
            f"Against the model that it is a variant of, its values are off by up to {before_text} on {_NAMES[0]} "
            f"and {after_text} on {_NAMES[1]}, as a root mean square."
        )


def run(context: JobContext, task: Task) -> CrossCheck:
    from inferdiff.diagnose.reference import chance, rounding

    launch = prepare(context, task.subjects["baseline"])
    measured = [read_record(Path(path), Outputs) for path in task.reads]
    launch.in_effect.models = measured[0].in_effect.models
    allowed = tensors.allowance(context.tolerance, *(side.in_effect for side in measured[:2]))
    baseline, candidate = (behaviour(side, context.tolerance) for side in measured[:2])
    baseline.seen, candidate.seen = msgspec.convert(task.settings["seen"], list[list[Pass]])
    result = CrossCheck(rounding=rounding.measure(launch, baseline, candidate, allowed))
    launches = launch, prepare(context, task.subjects["candidate"])
    result.drawn = chance.measure(launches, (baseline, candidate), allowed, result.rounding)
    failed = (twin for twin in inferences.twins(baseline, candidate) if twin.failed)
    result.left_out += dict.fromkeys(
        twin.sample for twin in failed if not inferences.counts(baseline, twin, twin.compare(allowed), allowed)
    )
    for model in measured[2:]:
        if has_outputs(model):
            _ask_the_model(behaviour(model, context.tolerance), (baseline, candidate), allowed, result)
    if launch.model.format == "onnx" and not (result.no_further or result.drawn):
        try:
            _ask_about_the_worst(launch, task, (baseline, candidate), allowed, result)
        except ProbeError as error:
            result.notes.append(
                f"The baseline failed again, so nobody was asked which is right: {words.first_line(error.message)}"
            )
    return result
