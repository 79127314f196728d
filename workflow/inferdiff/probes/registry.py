"""The probes that inferdiff has. To add one, add its folder, a line with its name, and a rule."""

from importlib import import_module

from inferdiff.config import config
from inferdiff.probes.probe import Aspect, Probe
from inferdiff.records.settings import Sources
from inferdiff.records.tolerance import Tolerance

# Findings are listed in this order. A probe may add to the findings of those before it.
_NAMES = (
    "outputs",
    "leak",
    "batches",
    "memory",
    "latency",
    "layers",
    "concurrency",
)
PROBES: dict[str, Probe] = {name: import_module(f"inferdiff.probes.{name}.description").PROBE for name in _NAMES}
PROBE_OF = {aspect.name: probe for probe in PROBES.values() for aspect in probe.aspects}  # Every probe has a status.
ASPECTS = {"status": Aspect("status", "status", "required", "correctness")} | {
    aspect.name: aspect for probe in PROBES.values() for aspect in probe.aspects
}
TITLES = {name: aspect.title for name, aspect in ASPECTS.items()}
CHOICES = {"probes": [name for name, probe in PROBES.items() if not probe.is_wanted], "aspects": list(ASPECTS)}


def load_config(sources: Sources) -> config.Loaded:
    return config.load(sources, CHOICES)


def is_worse(aspect: str, before: float, after: float, tolerance: Tolerance) -> bool:
    """What the aspect's comparator makes of two single figures."""
    return bool(PROBE_OF[aspect].part("compare").is_worse(aspect, before, after, tolerance))
