"""Chooses the charts of a series, of its layers, and of the choices for a model."""

from inferdiff import words
from inferdiff.gate.series import Series
from inferdiff.probes.pair import Side
from inferdiff.probes.pictures import Picture, Shown, bars, picture
from inferdiff.probes.registry import PROBES
from inferdiff.records.finding import Choice, Finding, Suspect

_MOST_LAYERS, _MOST_NOISY_LAYERS = 10, 4  # bars in each direction, and of noise


def of_series(line: Series, sides: list[Side]) -> dict[str, list[Picture]]:
    """By probe."""
    shown = Shown(list(line.cases.values()), line.findings, line.baseline, sides)
    return {name: list(probe.part("draw").pictures(shown)) for name, probe in PROBES.items() if probe.draws}


def change_s(layer: Suspect) -> float:
    return (layer.candidate_s or 0) - (layer.baseline_s or 0)


def by_change(layers: list[Suspect]) -> list[Suspect]:
    """The largest change in time first, and noise after all real changes."""
    return sorted(layers, key=lambda layer: (not layer.beyond_noise, -abs(change_s(layer))))


def _direction(layer: Suspect) -> str:
    return "noise" if not layer.beyond_noise else "slower" if change_s(layer) > 0 else "faster"


def of_layers(finding: Finding) -> list[Picture]:
    """Both directions get their bars, so that a few slower layers show among many faster ones."""
    ordered = by_change(finding.layers)
    groups: dict[str, list[str]] = {"slower": [], "faster": [], "noise": []}
    for layer in ordered:
        groups[_direction(layer)].append(layer.name)
    kept = {*groups["slower"][:_MOST_LAYERS], *groups["faster"][:_MOST_LAYERS], *groups["noise"][:_MOST_NOISY_LAYERS]}
    rows = [
        (
            layer.name,
            change_s(layer) * 1e3,
            _direction(layer),
            f"{layer.name}: {words.change(change_s(layer))}",
        )
        for layer in ordered
        if layer.name in kept
    ]
    return list(picture("layers", "The largest changes in time", ["label", "value", "change", "text"], rows, "ms"))


def of_choices(rows: list[Choice]) -> list[Picture]:
    named = [(choice_title(row, rows), row) for row in rows]
    return [
        *bars("Latency", [(name, row.latency_s, None) for name, row in named], "ms"),
        *bars("Peak memory", [(name, row.peak_memory_bytes, None) for name, row in named], "MiB"),
    ]


def choice_title(row: Choice, rows: list[Choice]) -> str:
    """Only what tells it from the others."""
    variant = [row.variant] * any(other.variant != row.variant for other in rows)
    release = [words.version(row.framework, row.version)] * any(other.framework != row.framework for other in rows)
    return ", ".join(release + variant)
