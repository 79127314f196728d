"""Says what was compared, and where it differs."""

from collections.abc import Iterable

import numpy as np

from inferdiff import words
from inferdiff.probes.outputs.inferences import Behaviour, Twin
from inferdiff.records.outputs import Inference, OutputDifference, Pass
from inferdiff.stats import tensors
from inferdiff.workloads import shapes

_SHOWN_VALUES = 4
Seen = set[tuple[str, int | None]]  # the samples and steps whose values were compared


def _extent(side: Behaviour) -> tuple[Pass, set[str], int]:
    """Its pass, the labels in that, and how many steps each has."""
    pass_ = side.passes.get(side.steadiest) or Pass(0, [], [Inference("")])
    return pass_, {one.sample for one in pass_.inferences}, max(one.step or 1 for one in pass_.inferences)


def _place(found: OutputDifference, count: int, baseline: Behaviour) -> str:
    """Words on where it differs, given that so many samples do."""
    pass_, samples, steps = _extent(baseline)
    step = f" from step {found.step} of {steps} on" if found.step else ""
    if found.sample is None:
        return f",{step}" if step else ""
    if found.sample not in samples:
        return f", {shapes.phrase(found.sample)}"
    if pass_.generated:
        first = "input" if found.sample in pass_.varied else "shape"
        return f", {shapes.phrase(found.sample)}, while its first {first} agrees"
    others = f"; {count} of {len(samples)} samples {'differ, and this is the worst' if count > 1 else 'differs'}"
    return f",{step} on {found.sample}{others if len(samples) > 1 else ''}"


def differing(worst: OutputDifference, every: list[OutputDifference], baseline: Behaviour) -> str:
    pass_, samples, _ = _extent(baseline)
    own = [found for found in every if (found.sample or "") in samples]
    ranked = [found for found in own if found.top_k and found.name == worst.name]
    if worst in ranked and len(samples) > 1 and not worst.step:
        changed, first = ({one.sample for one in ranked if one.first_hit_changed >= only} for only in (False, True))
        total = words.count(len(samples), "generated input" if pass_.generated else "sample")
        hit = f", the first hit for {len(first) or 'none'}" * (worst.top_k != 1)
        return f"in output {worst.name}, the top {worst.top_k} changed for {len(changed)} of {total}{hit}"
    return f"output {worst.name} {tensors.describe(worst)}{_place(worst, len({one.sample for one in own}), baseline)}"


def example(worst: OutputDifference, twins: Iterable[Twin]) -> str:
    """A function's values before and after, around the first that changed, unless the sentence has them already."""
    if worst.differs not in ("values", "finiteness") or (not worst.allowed_error and worst.differs == "values"):
        return ""
    for twin in (twin for twin in twins if (twin.sample or None, twin.threads) == (worst.sample, worst.threads)):
        before, after = (np.ravel(side().get(worst.name, [])) for side in (twin.baseline, twin.candidate))
        if before.shape == after.shape and not (twin.folded or np.array_equal(before, after)):
            at = int(np.nan_to_num(np.abs(before.astype(float) - after), nan=np.inf).argmax())
            start = max(min(at - 1, before.size - _SHOWN_VALUES), 0)
            shown = (", ".join(f"{float(one):.5g}" for one in side[start:][:_SHOWN_VALUES]) for side in (before, after))
            return ". Before: {}; after: {}".format(*shown) + f" (values {start} on, of {before.size})" * (
                before.size > _SHOWN_VALUES
            )
    return ""


def scope(baseline: Behaviour, seen: Seen) -> str:
    pass_, samples, steps = _extent(baseline)
    compared, reached = {sample for sample, _ in seen}, max((step or 1 for _, step in seen), default=0)
    varied, batches = len(compared.intersection(pass_.varied)), len(compared - samples - set(shapes.LATE))
    own = len(compared & samples) - varied
    counts = [words.count(own, "shape" if pass_.generated else "sample")] * (len(samples) - len(pass_.varied) > 1)
    counts += [f"{varied + 1} sets of values"] * bool(varied) + [words.count(batches, "batch size")] * bool(batches)
    over = f" over {steps} steps" if reached == steps else f" over {reached} of {steps} steps"
    return over * (steps > 1) + (f" on {words.listed(counts)}" if counts else "")


def agreeing(baseline: Behaviour, worst: list[OutputDifference], parted: Twin | None, seen: Seen) -> str:
    where = scope(baseline, seen)
    if drift := max((found for found in worst if found.rounding), key=tensors.badness, default=None):
        is_counted = not drift.allowed_error
        floor = words.count(round(drift.rounding or 0), "value") if is_counted else f"{drift.rounding:.3g}"
        what = f"outputs differ only by rounding{where}: {drift.name} {tensors.describe(drift)}"
        what += f", and the noise floor is {floor}"
        what += ". Since the baseline's own shape moves, only sizes and overall figures were compared" * (
            drift.allowed_error is None
        )
    elif any(found.chance for found in worst):
        what = f"outputs are random, and both versions draw them from the same distribution{where}"
    elif error := max((found.max_relative_error or 0 for found in worst), default=0):
        what = f"outputs agree to {error:.0e} of the largest value{where}"
    else:
        what = f"outputs are identical{where}"
    if baseline.random and not any(found.chance for found in worst):
        what += "; the model is random, and both versions had the same seed"
    if parted:
        what += f"; after step {parted.step} they chose different tokens on a near tie, "
        what += "so later steps are checked only for failures and NaN"
    return what
