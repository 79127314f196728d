"""The layers probe. A profiler slows the run, so this is never the source of a latency."""

from inferdiff.measure.launch import Launch
from inferdiff.measure.process import ProbeProcess
from inferdiff.records.measurement import Layer, Layers

_WARM_UP = 2


def measure(launch: Launch, result: Layers) -> None:
    with ProbeProcess(launch, fork=True) as probe:
        probe.ready()
        probe.call("load", profile=True)
        runs = probe.call("profile", least=_WARM_UP + 3, most=_WARM_UP + 24, seconds=1)[_WARM_UP:]
    layers: dict[str, Layer] = {}
    for index, run in enumerate(runs):
        for name, operator, seconds in run:  # a layer inside a loop appears many times
            layer = layers.setdefault(name, Layer(name, operator, [0.0] * len(runs)))
            layer.samples_s[index] = round(layer.samples_s[index] + seconds, 9)
    result.layers = [layer for layer in layers.values() if any(layer.samples_s)]
    if not result.layers:
        result.status, result.message = "unavailable", "the profiler of this version shows no layer."
