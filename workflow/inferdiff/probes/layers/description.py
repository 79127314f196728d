"""The layers probe."""

from inferdiff.probes.layers.record import Layers
from inferdiff.probes.probe import Probe
from inferdiff.records.names import PROGRAMS

PROBE = Probe(
    name="layers",
    record=Layers,
    protocol=2,
    when="when profiled",
    left_out=PROGRAMS,
    cost_s=0.5,
)
