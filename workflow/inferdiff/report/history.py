"""The page's section on earlier runs."""

from msgspec import Struct

from inferdiff.history import points
from inferdiff.probes.pictures import CURVES, Picture, picture, thinned
from inferdiff.probes.registry import ASPECTS, TITLES

_SHOWN_RUNS, _DRAWN_RUNS = 10, 300


class Part(Struct):
    title: str
    heads: list[str]
    rows: list[list[str]]  # the newest first
    pictures: list[Picture]


class HistoryView(Struct):
    steps: list[tuple[bool, str]]  # whether it is for the worse, and its sentence; the newest first
    parts: list[Part]


def view() -> HistoryView | None:
    if len(points.files()) < 2:
        return None
    from inferdiff.history import tables

    found, parts = tables.History(points.read()), []
    for line in (line for line in found.lines(_SHOWN_RUNS) if len(line.ratios) > 1):
        drawn = [name for name in line.ratios if ASPECTS[name].by_default == "required" and ASPECTS[name].figure]
        rows = [
            (TITLES[name], at + 1.0, float(ratio))
            for name in drawn
            for at, ratio in thinned([pair for pair in enumerate(line.ratios[name]) if pair[1] > 0], _DRAWN_RUNS)
        ]
        pictures = list(picture("trend", "Each run's ratio to the baseline", CURVES, rows, "run", "ratio"))
        heads = [name[0].upper() + name[1:] for name in line.table]
        parts.append(Part(line.title, heads, line.table.to_numpy().tolist()[::-1], pictures))
    return (
        HistoryView([(step.is_worse, tables.sentence(step)) for step in reversed(found.steps)], parts)
        if parts
        else None
    )
