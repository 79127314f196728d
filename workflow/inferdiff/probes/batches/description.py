"""The batches probe."""

from inferdiff.probes.batches.record import Batches
from inferdiff.probes.probe import Aspect, Probe

PROBE = Probe(
    name="batches",
    record=Batches,
    protocol=3,
    aspects=(Aspect("max_batch", "largest batch", "reported", "memory", more_is_better=True),),
    when="in the sweep",
    draws=True,
    cost_s=5,
    loads=5,
    settings=lambda config, model: {"sizes": config.models[model].batches},
    largest_batch=lambda config, model: max(config.models[model].batches),
    is_wanted=lambda config, model: bool(config.models[model].batches),
)
