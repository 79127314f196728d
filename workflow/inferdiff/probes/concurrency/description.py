"""The concurrency probe."""

from inferdiff.probes.concurrency.record import Concurrency
from inferdiff.probes.probe import Aspect, Probe

PROBE = Probe(
    name="concurrency",
    record=Concurrency,
    heading="Several callers at once",
    protocol=1,
    aspects=(Aspect("throughput", "throughput", "required", figure="concurrent_per_s", more_is_better=True),),
    when="under load",
    timed=True,
    left_out=("script",),
    settings=lambda config, model: {
        "callers": config.concurrency_of(model),
        "rules": config.tolerance_of(model).by_output,
    },
    budget_s=lambda config, model: config.timing_of(model).budget_s,
    callers=lambda config, model: config.concurrency_of(model) or 1,
    is_wanted=lambda config, model: bool(config.concurrency_of(model)),
)
