"""The leak probe."""

from inferdiff.probes.leak.record import Leak
from inferdiff.probes.probe import Aspect, Probe

PROBE = Probe(
    name="leak",
    record=Leak,
    heading="Leaks",
    protocol=5,
    aspects=(Aspect("leak", "leak", "required", "leak"),),
    when="when repeated",
    left_out=("script",),
    draws=True,
    cost_s=4,
    loads=10,
    budget_s=lambda config, model: config.leak.budget_s,
)
