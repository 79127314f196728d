"""Runs a subgraph of a model on one version, in place of the whole model."""

import tempfile

from msgspec import structs

from inferdiff.probes.latency import measure as latency
from inferdiff.probes.launch import Launch
from inferdiff.probes.leak import compare as leaks
from inferdiff.probes.leak import measure as leak
from inferdiff.probes.leak.record import Leak
from inferdiff.probes.memory import measure as memory
from inferdiff.probes.outputs.measure import stored
from inferdiff.probes.process import ProbeProcess
from inferdiff.records.explanation import Subgraph
from inferdiff.stats import sequential
from inferdiff.stats.tensors import Arrays
from inferdiff.store.tensors import read_outputs

_ROUND_S = 2
Figures = dict[str, tuple[float, float]]  # by name, the baseline's and the candidate's


def on(launch: Launch, subgraph: Subgraph) -> Launch:
    model = structs.replace(
        launch.model, outputs=subgraph.outputs, inputs=[], samples=[], stored=[], carry={}, steps=None
    )
    model.other_shapes, model.other_values = [], []
    return structs.replace(launch, path=subgraph.path, inputs=subgraph.inputs, model=model)


def outputs(launch: Launch, subgraph: Subgraph, repeats: int = 1) -> list[Arrays]:
    """The outputs of each feed, and of each repeat of all feeds, on one loaded model."""
    found: list[Arrays] = []
    with (
        tempfile.TemporaryDirectory(prefix="inferdiff-") as folder,
        ProbeProcess(on(launch, subgraph), fork=True) as probe,
    ):
        probe.load()
        for feed in [subgraph.inputs, *subgraph.later] * repeats:
            if found and subgraph.later:
                probe.call("feed", inputs=feed)
            if found:
                probe.call("infer", seconds=0)
            else:
                probe.first_inference()
            found.append(read_outputs(stored(probe, folder)))
    return found


def exercise(launch: Launch, subgraph: Subgraph, repeats: int = 1, loads: int = 1) -> None:
    """Loads the subgraph and runs its feeds, each so many times. Raises ProbeError if that fails."""
    with ProbeProcess(on(launch, subgraph), fork=True) as probe:
        probe.ready()
        for _ in range(loads):
            probe.call("load")
            if subgraph.later:
                for feed in [subgraph.inputs, *subgraph.later] * repeats:
                    probe.call("feed", inputs=feed)
                    probe.call("infer", seconds=0)
            else:
                left = repeats
                while left:
                    left -= len(probe.call("infer", count=left, seconds=0.5)["samples_s"])
            if loads > 1:
                probe.call("release")


def times(aspect: sequential.TimeAspect, pause_s: float, baseline: Launch, candidate: Launch) -> Figures | None:
    """From one round of timing, in which they take turns."""
    launches = {"baseline": baseline, "candidate": candidate}
    wanted = dict.fromkeys(launches, aspect not in sequential.STARTUP)
    timing = latency.sample(
        baseline.context, launches, lambda rounds, *_: {} if rounds else wanted, _ROUND_S, pause_s=pause_s
    )
    found = sequential.estimate(timing.rounds, "baseline", "candidate", aspect)
    return {aspect: (found.baseline, found.baseline * found.ratio)} if found else None


def peaks(aspect: str, with_import: bool, baseline: Launch, candidate: Launch) -> Figures:
    def peak_bytes(launch: Launch) -> int:
        run = memory.run(launch)
        if aspect == "gpu_memory":
            return run.gpu_peak_bytes or 0
        return run.peak_bytes - (0 if with_import else run.phases["import"].resident_bytes)

    return {aspect: (peak_bytes(baseline), peak_bytes(candidate))}


def leak_rates(budget_s: float, baseline: Launch, candidate: Launch) -> Figures:
    def rates(launch: Launch) -> dict[str, float]:
        leak.measure(launch, measured := launch.record(Leak), budget_s)
        return leaks.rates_of(leaks.result(measured))

    after = rates(candidate)
    before = rates(baseline) if after else {}
    return {name: (before.get(name, 0), rate) for name, rate in after.items()}
