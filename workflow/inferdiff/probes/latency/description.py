"""The latency probe."""

from inferdiff.probes.probe import Aspect, Probe
from inferdiff.records.timing import Timing

PROBE = Probe(
    name="latency",
    record=Timing,
    heading="Speed",
    protocol=5,
    aspects=(
        Aspect("latency", "latency", "required", "time", "latency_s"),
        # A busy machine can keep these two from being decided.
        Aspect("latency_p99", "p99 latency", "gated", "time", "latency_p99_s", follows="latency"),
        Aspect("cpu_time", "CPU time", "gated", "time", "cpu_time_s", follows="latency"),
        Aspect("first_inference", "first inference", "reported", "time", "first_inference_s"),
        Aspect("load_time", "load time", "reported", "time", "load_time_s"),
    ),
    timed=True,
    draws=True,
    settings=lambda config, model: {"pause_s": config.timing_of(model).pause_s},
    budget_s=lambda config, model: config.timing_of(model).budget_s,
)
