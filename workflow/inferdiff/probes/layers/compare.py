"""Matches layers across versions, whose names and fusions differ, and ranks them by their part in a change."""

import math
import re
from functools import cache
from pathlib import Path
from statistics import median

from msgspec import Struct

from inferdiff import words
from inferdiff.files import read_record
from inferdiff.frameworks.registry import LAYER_DECORATIONS
from inferdiff.probes.layers.record import Layer, Layers
from inferdiff.probes.pair import Pair, Side
from inferdiff.records.finding import Suspect
from inferdiff.records.model import Node, Prepared

_DECORATION = re.compile(LAYER_DECORATIONS)
_LAYOUT = re.compile(r"Reorder|Memcpy|Convert|Identity|Input|Output|Result|Parameter")
_LEAST_CHANGE = 0.1
_MOST_LAYERS = 200


class Graph:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.places = {name: at for at, node in enumerate(nodes) for name in node.outputs}
        self.producers = dict(self.places)
        self.places |= {node.name: at for at, node in enumerate(nodes)}

    def find(self, layer: Layer) -> int | None:
        name = layer.name
        while name not in self.places:
            name, changes = _DECORATION.subn("", name)
            if not changes:
                return None
        # A fused kernel is often named after its last node, but does the work of an earlier one.
        at = earlier = self.places[name]
        for _ in range(4):
            node = self.nodes[earlier]
            if node.operator.lower() in layer.operator.lower():
                return earlier
            if not node.inputs or node.inputs[0] not in self.producers or not re.search("Conv|Gemm", layer.operator):
                break
            earlier = self.producers[node.inputs[0]]
        return at

    def expanded_from(self, layer: Layer, after: int, timed: set[int]) -> int | None:
        """The node that a nameless kernel stands for: a runtime may expand one node into several."""
        untimed = [at for at in range(after + 1, len(self.nodes)) if at not in timed]
        text = f"{layer.name} {layer.operator}".lower()
        named = (at for at in untimed if self.nodes[at].operator.lower() in text)
        return next(named, next((at for at in untimed if self.nodes[at].operator != "Constant"), None))


class Part(Struct):
    operator: str
    seconds: float
    noise_s: float


Profile = dict[str, Part]  # in running order


def profile(layers: list[Layer], graph: Graph, latency_s: float | None) -> Profile:
    """Scaled to the timing job's latency: a profiler slows the run, and its job was not alone."""
    places = [graph.find(layer) for layer in layers]
    timed = {at for at in places if at is not None}
    totals = [sum(run) or 1 for run in zip(*(layer.samples_s for layer in layers), strict=True)]
    parts: Profile = {}
    previous = -1
    for layer, at in zip(layers, places, strict=True):
        if at is not None:
            previous = at
        elif not _LAYOUT.search(layer.operator):
            at = graph.expanded_from(layer, previous, timed)
        name, operator = (
            (layer.name, layer.operator) if at is None else (graph.nodes[at].name, graph.nodes[at].operator)
        )
        if at is None and _LAYOUT.search(operator):
            name = f"({operator})"  # their names are numbered afresh by each version
        shares = [sample / total for sample, total in zip(layer.samples_s, totals, strict=True)]
        middle = median(shares)
        part = parts.setdefault(name, Part(operator, 0, 0))
        part.seconds += middle
        part.noise_s += 1.9 * median(abs(share - middle) for share in shares) / math.sqrt(len(shares))
    scale = (latency_s or median(totals)) / (sum(part.seconds for part in parts.values()) or 1)
    return {name: Part(part.operator, part.seconds * scale, part.noise_s * scale) for name, part in parts.items()}


def _fold(own: Profile, other: Profile) -> Profile:
    """A small layer that the other version fused away is counted with the one before it."""
    folded: Profile = {}
    host = None
    for name, part in own.items():
        if name in other:
            host = name
        elif host and not name.startswith("(") and part.seconds < folded[host].seconds:
            before = folded[host]
            folded[host] = Part(before.operator, before.seconds + part.seconds, before.noise_s + part.noise_s)
            continue
        folded[name] = part
    return folded


def _rank(rows: dict[str, tuple[Part, Part]]) -> list[Suspect]:
    steps = [b.seconds - a.seconds for a, b in rows.values()]
    lost, gained = sum(max(change, 0) for change in steps), sum(max(-change, 0) for change in steps)
    suspects = []
    for (name, (a, b)), change in zip(rows.items(), steps, strict=True):
        clear = abs(change) > max(3 * math.hypot(a.noise_s, b.noise_s), _LEAST_CHANGE * min(a.seconds, b.seconds))
        share = change / (lost if change > 0 else gained) if change else 0
        suspects.append(Suspect(name, b.operator, round(a.seconds, 9), round(b.seconds, 9), round(share, 4), clear))
    return sorted(suspects, key=lambda one: (not (one.beyond_noise and (one.share or 0) > 0), -(one.share or 0)))


def changes(baseline: Profile, candidate: Profile) -> tuple[list[Suspect], list[Suspect]]:
    """Layers and operators, those that lost most time first."""
    before, after = _fold(baseline, candidate), _fold(candidate, baseline)
    rows = {}
    operators: dict[str, tuple[Part, Part]] = {}
    for name, known in (before | after).items():
        nothing = Part(known.operator, 0, 0)
        rows[name] = (before.get(name, nothing), after.get(name, nothing))
        sums = operators.setdefault(known.operator, (Part(known.operator, 0, 0), Part(known.operator, 0, 0)))
        for total, part in zip(sums, rows[name], strict=True):
            total.seconds += part.seconds
            total.noise_s = math.hypot(total.noise_s, part.noise_s)
    return _rank(rows), _rank(operators)


@cache
def _graph(model_record: str) -> Graph:
    return Graph(read_record(Path(model_record), Prepared).nodes)


def _profile_of(side: Side) -> Profile | None:
    record = side.record(Layers)
    return profile(record.layers, _graph(record.origin.settings.model), side.case.latency_s) if record else None


def describe(side: Side) -> None:
    """Layers explain a change of latency, and are no figure of one version."""


def compare(pair: Pair) -> None:
    (a, b), finding = pair.cases, pair.findings.get("latency")
    if finding is None or finding.layers or pair.of_variant:
        return
    before, after = pair.baseline.once(_profile_of), pair.candidate.once(_profile_of)
    if before and after:
        ranked, finding.operators = changes(before, after)
        kept = {one.name for one in sorted(ranked, key=lambda one: -abs(one.share or 0))[:_MOST_LAYERS]}
        finding.layers = [one for one in ranked if one.name in kept]
    elif reason := b.not_measured.get("layers") or a.not_measured.get("layers"):
        finding.notes.append(f"Layers were not timed: {words.first_line(reason)}")
