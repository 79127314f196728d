"""Runs a subgraph of a model on one version, in place of the whole model."""

import tempfile

import msgspec
from msgspec import structs

from inferdiff.probes.latency import measure as latency
from inferdiff.probes.launch import Launch
from inferdiff.probes.leak import compare as leaks
from inferdiff.probes.leak import measure as leak
from inferdiff.probes.memory import measure as memory
from inferdiff.probes.process import ProbeProcess
from inferdiff.records.explanation import Subgraph
from inferdiff.records.leak import Leak, LeakResult
from inferdiff.records.outputs import OutputRun
from inferdiff.stats import sequential
from inferdiff.stats.tensors import Arrays
from inferdiff.store.tensors import read_outputs

_ROUND_S = 2


def on(launch: Launch, subgraph: Subgraph) -> Launch:
    model = structs.replace(
        launch.model, outputs=subgraph.outputs, inputs=[], samples=[], stored=[], other_shapes=[], carry={}, steps=None
    )
    return structs.replace(launch, path=subgraph.path, inputs=subgraph.inputs, model=model)


def outputs(launch: Launch, subgraph: Subgraph, repeats: int = 1) -> list[Arrays]:
    """The outputs of each feed, and of each repeat of all feeds, on one loaded model."""
    found: list[Arrays] = []
    with (
        tempfile.TemporaryDirectory(prefix="inferdiff-") as folder,
        ProbeProcess(on(launch, subgraph), fork=True) as probe,
    ):
        probe.ready()
        probe.call("load")
        for feed in [subgraph.inputs, *subgraph.later] * repeats:
            if found and subgraph.later:
                probe.call("feed", inputs=feed)
            if found:
                probe.call("infer", seconds=0)
            else:
                probe.first_inference()
            stored = probe.call("store_outputs", folder=folder) | {"threads": launch.subject.threads}
            found.append(read_outputs(msgspec.convert(stored, OutputRun)))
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


def times_s(
    sides: tuple[Launch, Launch], subgraph: Subgraph, aspect: sequential.TimeAspect, pause_s: float
) -> tuple[float, float] | None:
    """Both versions' figures from one round of timing, in which they take turns."""
    launches = {"baseline": on(sides[0], subgraph), "candidate": on(sides[1], subgraph)}
    wanted = dict.fromkeys(launches, aspect not in ("load_time", "first_inference"))
    timing = latency.sample(
        sides[0].context, launches, lambda rounds, *_: {} if rounds else wanted, _ROUND_S, pause_s=pause_s
    )
    found = sequential.estimate(timing.rounds, "baseline", "candidate", aspect)
    return (found.baseline, found.baseline * found.ratio) if found else None


def peak_bytes(launch: Launch, subgraph: Subgraph, on_gpu: bool, with_import: bool) -> int:
    run = memory.run(on(launch, subgraph))
    if on_gpu:
        return run.gpu_peak_bytes or 0
    return run.peak_bytes - (0 if with_import else run.phases["import"].resident_bytes)


def leak_rates(result: LeakResult) -> dict[str, float]:
    """By names such as `bytes_per_inference`, the rates that are not zero."""
    rates = {"bytes_per_inference": result.bytes_per_inference, "bytes_per_load": result.bytes_per_load}
    return {name: rate for name, rate in (rates | result.other_rates).items() if rate}


def leaked(launch: Launch, subgraph: Subgraph, budget_s: float) -> dict[str, float]:
    measured = Leak(origin=launch.origin, in_effect=launch.in_effect)
    leak.measure(on(launch, subgraph), measured, budget_s)
    return leak_rates(leaks.result(measured))
