"""The layers probe. A profiler slows the run, so this is never the source of a latency."""

from inferdiff.probes.launch import Launch
from inferdiff.probes.layers.record import Layer, Layers
from inferdiff.probes.process import ProbeError, ProbeProcess

_WARM_UP = 2
_LEAST_RUNS = 3


def measure(launch: Launch, result: Layers) -> None:
    with ProbeProcess(launch, fork=True) as probe:
        probe.ready()
        try:
            probe.call("load", profile=True)
            runs = probe.call("profile", least=1 + _LEAST_RUNS, most=_WARM_UP + 24, seconds=1)
        except ProbeError as error:
            if error.status == "failed":  # A profiler that raises an error says nothing about the model.
                error.status = "unavailable"
            raise
    runs = runs[min(_WARM_UP, len(runs) - _LEAST_RUNS) :]  # a slow model warms up in its first inference
    layers: dict[str, Layer] = {}
    for index, run in enumerate(runs):
        for name, operator, seconds in run:  # a layer inside a loop appears many times
            layer = layers.setdefault(name, Layer(name, operator, [0.0] * len(runs)))
            layer.samples_s[index] = round(layer.samples_s[index] + seconds, 9)
    result.layers = [layer for layer in layers.values() if any(layer.samples_s)]
    if not result.layers:
        result.status, result.message = "unavailable", "the profiler of this version shows no layer."
