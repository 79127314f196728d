"""The memory probe."""

from inferdiff.probes.memory.record import Memory
from inferdiff.probes.probe import Aspect, Probe

PROBE = Probe(
    name="memory",
    record=Memory,
    protocol=3,
    aspects=(
        Aspect("gpu_memory", "GPU memory", "required", "memory", "gpu_memory_bytes", only_on_cuda=True),
        Aspect("peak_memory", "peak memory", "required", "memory", "peak_memory_bytes"),
    ),
    draws=True,
    cost_s=2,
    loads=3,
)
