"""How one version's outputs vary by themselves: from call to call, and with the number of threads."""

from collections.abc import Iterable

from inferdiff.probes.outputs import inferences
from inferdiff.probes.outputs.inferences import Behaviour
from inferdiff.probes.outputs.record import Outputs
from inferdiff.records.finding import Observation
from inferdiff.records.measurement import Measurement
from inferdiff.records.outputs import OutputRun
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import tensors
from inferdiff.stats.tensors import Allowance
from inferdiff.store.tensors import read_outputs


def _agree(first: OutputRun, others: list[OutputRun], allowed: Allowance) -> bool:
    others = [run for run in others if run.file != first.file]
    return all(tensors.agree(tensors.compare(read_outputs(first), read_outputs(run), allowed)) for run in others)


def has_outputs(record: Outputs) -> bool:
    """Also where a sample failed, since the others can still be compared."""
    return bool(record.runs) or any(one.status == "ok" for pass_ in record.passes for one in pass_.inferences)


def behaviour(outputs: Outputs, tolerance: Tolerance, others: Iterable[Measurement] = ()) -> Behaviour:
    runs: dict[int, list[OutputRun]] = {}
    for run in outputs.runs:
        runs.setdefault(run.threads, []).append(run)
    passes, seen = {pass_.threads: pass_ for pass_ in outputs.passes}, [other.seen for other in others if other.seen]
    allowed = tensors.allowance(tolerance, outputs.in_effect)
    if not runs:  # The first sample failed, so the other samples of two processes show whether it is random.
        twins = inferences.of_passes(outputs.passes[0], outputs.passes[-1], with_first=True)
        random = not all(tensors.agree(twin.compare(allowed)) for twin in twins if not twin.failed)
        return Behaviour({}, passes, next(iter(passes)), random, [], seen)
    varies = {threads: not _agree(found[0], found[1:], allowed) for threads, found in runs.items()}
    steadiest = min(runs, key=lambda threads: (threads not in passes, varies[threads], threads))
    first, random = runs[steadiest][0], varies[steadiest]
    unreliable = [threads for threads, found in runs.items() if not (random or _agree(first, found, allowed))]
    return Behaviour(runs, passes, steadiest, random, unreliable, seen)


def observations(found: Behaviour) -> list[Observation]:
    seen = [Observation("random_outputs", "Its outputs are random from call to call.")] * found.random
    for threads in found.unreliable:
        summary = f"Its outputs with {threads} threads differ from those with {found.steadiest}."
        seen.append(Observation("thread_outputs", summary))
    return seen
