"""Pairs the stored inferences of two versions: the same sample, step and number of threads."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct, structs

from inferdiff.probes.outputs import proof
from inferdiff.records.outputs import Inference, OutputDifference, OutputRun, Pass
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Allowance, Arrays
from inferdiff.store.tensors import read_inference, read_outputs
from inferdiff.worker.tensors import fold

_GARBAGE = 0.25  # of the largest value


class Behaviour(Struct):
    """One version's outputs, and how they vary by themselves."""

    runs: dict[int, list[OutputRun]]  # of the first inference, by threads
    passes: dict[int, Pass]  # by threads
    steadiest: int  # the number of threads that varies least
    random: bool  # one loaded model answers the same input in different ways, beyond the tolerance
    unreliable: list[int]  # numbers of threads that disagree with the steadiest
    seen: list[Pass] = []  # by other probes


class Twin(Struct):
    """One inference on both sides. Its outputs are read only when they are asked for."""

    sample: str
    step: int | None
    threads: int
    files: tuple[object, ...]  # equal for twins with the same outputs
    baseline: Callable[[], Arrays]
    candidate: Callable[[], Arrays]
    place: int = 0  # in the pass
    folded: bool = False
    failed: bool = False  # on the candidate alone, which is a matter of status
    tokens_differ: bool = False
    inputs_differ: bool = False  # since an earlier step chose different tokens, so its values say nothing

    def compare(self, allowed: Allowance, loosely: bool = False) -> list[OutputDifference]:
        if self.failed:
            return [OutputDifference(next(iter(self.baseline())), self.threads, "missing", "is lost")]
        if self.folded:  # a summary has no ranking, so its values are checked in that rule's place
            rules = {name: structs.replace(rule, top_k=None) for name, rule in allowed.rules.items()}
            allowed = structs.replace(allowed, rules=rules)
        found = tensors.compare(self.baseline(), self.candidate(), allowed, self.threads, loosely)
        return [one for one in found if not self.inputs_differ or one.differs in ("missing", "dtype", "finiteness")]


def read(pass_: Pass, inference: Inference, folded: bool) -> Arrays:
    arrays = read_inference(pass_, inference)
    return {name: fold(array) for name, array in arrays.items()} if folded and not inference.folded else arrays


def _twin(first: Pass, a: Inference, second: Pass, b: Inference) -> Twin:
    folded, files = a.folded or b.folded, (a.file, a.first, b.file, b.first)
    sides = partial(read, first, a, folded), partial(read, second, b, folded)
    return Twin(a.sample, a.step, second.threads, files, *sides, folded=folded, failed=b.status != "ok")


def of_passes(first: Pass, second: Pass, with_first: bool) -> Iterator[Twin]:
    parted = None  # the sample in which two decoders chose different tokens, and so got different inputs
    for place, (a, b) in enumerate(zip(first.inferences, second.inferences, strict=False)):
        if a.status != "ok":
            continue
        if (a.sample, a.step) != (b.sample, b.step):  # a variant with samples of its own
            return
        twin = _twin(first, a, second, b)
        twin.place, twin.inputs_differ = place, a.sample == parted
        if (
            not (twin.failed or twin.inputs_differ)
            and a.token != b.token
            and place + 1 < len(first.inferences)
            and first.inferences[place + 1].step != 1
        ):
            parted, twin.tokens_differ = a.sample, True
        if place or with_first or twin.tokens_differ:
            yield twin


def twins(baseline: Behaviour, candidate: Behaviour) -> Iterator[Twin]:
    """A version has no runs where it fails on the first sample. Otherwise they stand for that sample."""
    for threads in dict.fromkeys([*candidate.runs, *candidate.passes]):
        is_sound = threads in (baseline.runs or baseline.passes) and threads not in baseline.unreliable
        trusted = threads if is_sound else baseline.steadiest
        pass_ = baseline.passes.get(trusted) or baseline.passes.get(baseline.steadiest)
        first = pass_.inferences[0] if pass_ else Inference("")
        own = baseline.runs.get(trusted, [])
        runs = [(own[min(at, len(own) - 1)], run) for at, run in enumerate(candidate.runs.get(threads, [])) if own]
        for expected, run in runs:
            sides = partial(read_outputs, expected), partial(read_outputs, run)
            yield Twin(first.sample, first.step, threads, (expected.file, run.file), *sides)
        if pass_ and threads in candidate.passes:
            yield from of_passes(pass_, candidate.passes[threads], with_first=not runs)
    theirs = {inference.sample: (pass_, inference) for pass_ in candidate.seen for inference in pass_.inferences}
    for seen in baseline.seen:
        for inference in (inference for inference in seen.inferences if inference.sample in theirs):
            yield _twin(seen, inference, *theirs[inference.sample])


def _is_in_range(baseline: Behaviour, twin: Twin) -> bool:
    pass_ = baseline.passes.get(baseline.steadiest)
    if pass_ is None or twin.sample not in pass_.varied or pass_.inferences[0].status != "ok":
        return True
    return proof.takes(read(pass_, pass_.inferences[0], twin.folded), twin.baseline())


def outweighs(own: list[OutputDifference], found: list[OutputDifference]) -> bool:
    """Whether the baseline's own error voids a difference. A slight one may be rounding, and voids no large one.

    Without a difference to weigh it against, only an error that cannot be rounding does.
    """

    def size(differences: list[OutputDifference]) -> float:
        return max((one.relative_error or math.inf for one in differences if one.differs), default=0)

    return size(own) >= min(size(found) / 3 or _GARBAGE, _GARBAGE)


def _is_steady(baseline: Behaviour, twin: Twin, found: list[OutputDifference], allowed: Allowance) -> bool:
    """Whether the baseline's processes agree at a generated shape. If not, it reads memory that it never wrote."""
    passes = [pass_ for threads, pass_ in baseline.passes.items() if threads not in baseline.unreliable]
    if baseline.random or not (twin.place and len(passes) > 1 and passes[0].generated):
        return True
    ran = [(pass_, pass_.inferences[twin.place]) for pass_ in passes if twin.place < len(pass_.inferences)]
    sides = [read(pass_, inference, twin.folded) for pass_, inference in ran if inference.status == "ok"]
    return (
        len(sides) < 2
        or twin.sample in passes[0].varied
        or not outweighs(tensors.compare(sides[0], sides[1], allowed), found)
    )


def counts(baseline: Behaviour, twin: Twin, found: list[OutputDifference], allowed: Allowance) -> bool:
    """Whether the baseline is a measure of the candidate at these inputs, which matters for those that we chose."""
    return _is_in_range(baseline, twin) and _is_steady(baseline, twin, found, allowed)
