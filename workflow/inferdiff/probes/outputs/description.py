"""The outputs probe."""

from inferdiff.probes.outputs.record import Outputs
from inferdiff.probes.probe import Aspect, Probe

PROBE = Probe(
    name="outputs",
    record=Outputs,
    protocol=4,
    aspects=(Aspect("outputs", "outputs", "required", "correctness"),),
    cost_s=0.05,
)
