"""Judges outputs, allowing for a baseline that varies from run to run or with the number of threads."""

from msgspec import Struct, structs

from inferdiff.records.finding import Observation
from inferdiff.records.names import Verdict
from inferdiff.records.outputs import OutputDifference, OutputRun, Outputs
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Allowance
from inferdiff.store.tensors import read_outputs

_TOO_RANDOM = 0.03  # of the largest value: beyond this, agreement within the noise proves little


class Behaviour(Struct):
    """How one version's outputs vary by themselves."""

    runs: dict[int, list[OutputRun]]  # the different ones, by threads
    steadiest: int  # the number of threads that varies least
    noise: dict[str, float]
    random: bool  # beyond the tolerance
    too_random: bool
    unreliable: list[int]  # numbers of threads that disagree with the steadiest


def _against(first: OutputRun, others: list[OutputRun], allowed: Allowance) -> list[OutputDifference]:
    """For each output, the worst of the runs."""
    worst: dict[str, OutputDifference] = {}
    for run in others:
        for one in tensors.compare(read_outputs(first), read_outputs(run), allowed, run.threads):
            worst[one.name] = max(worst.get(one.name, one), one, key=tensors.badness)
    return list(worst.values())


def behaviour(outputs: Outputs, tolerance: Tolerance) -> Behaviour:
    runs: dict[int, list[OutputRun]] = {}
    for run in {(run.threads, run.file): run for run in outputs.runs}.values():
        runs.setdefault(run.threads, []).append(run)
    allowed = tensors.allowance(tolerance, outputs)
    varied = {threads: _against(found[0], found[1:], allowed) for threads, found in runs.items()}
    steadiest = min(runs, key=lambda threads: (not tensors.agree(varied[threads]), threads))
    own = varied[steadiest]
    allowed.noise = {one.name: one.max_absolute_error or 0 for one in own}
    too_random = any(
        one.differs and (one.differs != "values" or (one.max_relative_error or 1) > _TOO_RANDOM) for one in own
    )
    first = runs[steadiest][0]
    unreliable = [
        threads
        for threads, found in runs.items()
        if not too_random
        and not tensors.agree(_against(first, [run for run in found if run.file != first.file], allowed))
    ]
    return Behaviour(runs, steadiest, allowed.noise, not tensors.agree(own), too_random, unreliable)


def observations(found: Behaviour) -> list[Observation]:
    seen = []
    for tensor in found.runs[found.steadiest][0].tensors:
        if tensor.all_zero or not tensor.finite:
            what = "is all zero" if tensor.all_zero else "holds NaN or infinity"
            seen.append(
                Observation(
                    "blank_outputs",
                    f"Output {tensor.name} {what}, so agreement proves little. Give real inputs.",
                )
            )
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


def judge(baseline: Behaviour, candidate: Behaviour, allowed: Allowance) -> tuple[Verdict, str, list[OutputDifference]]:
    allowed = structs.replace(allowed, noise=baseline.noise)
    differences = []
    for threads, runs in candidate.runs.items():
        trusted = threads if threads in baseline.runs and threads not in baseline.unreliable else baseline.steadiest
        differences += _against(baseline.runs[trusted][0], runs, allowed)
    differing = [one for one in differences if one.differs]
    if baseline.too_random:  # even its shape may be, as a voice's length is, and rarely enough to go unseen
        finite = all(tensor.finite for runs in baseline.runs.values() for run in runs for tensor in run.tensors)
        broken = any(not tensor.finite for runs in candidate.runs.values() for run in runs for tensor in run.tensors)
        differing = [one for one in differing if one.differs in ("missing", "dtype") or (finite and broken)]
        if not differing:
            return (
                "inconclusive",
                "outputs cannot be compared: the baseline's are random from run to run",
                differences,
            )
    new = [one for one in differing if one.threads not in baseline.unreliable]
    if new:
        worst = max(new, key=tensors.badness)
        only = len({one.threads for one in differing}) < len(candidate.runs)
        condition = f" with {worst.threads} thread{'s' * (worst.threads > 1)}" if only else ""
        return "regressed", f"output {worst.name} differs{condition}: {tensors.describe(worst)}", differences
    if differing:
        return (
            "inconclusive",
            f"with {differing[0].threads} threads, each disagrees with its own outputs",
            differences,
        )
    if baseline.unreliable:
        return "improved", f"outputs no longer change with {baseline.unreliable[0]} threads", differences
    error = max((one.max_relative_error or 0 for one in differences), default=0)
    within = ", within the baseline's own variation" if baseline.random else ""
    return (
        "same",
        f"outputs agree to {error:.0e} of the largest value{within}" if error else "outputs are identical",
        differences,
    )
