"""The layers probe."""

from inferdiff.probes.layers.record import Layers
from inferdiff.probes.probe import Probe

PROBE = Probe(
    name="layers",
    record=Layers,
    protocol=2,
    when="when profiled",
    cost_s=0.5,
)
