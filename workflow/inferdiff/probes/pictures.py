"""The charts that a probe can ask for. A row's `text` is its tooltip, in the words of the tables."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from inferdiff import words
from inferdiff.probes.pair import Side
from inferdiff.records.finding import Case, Finding, Interval

T = TypeVar("T")
Cell = str | float | None
Bar = tuple[str, float | None, Interval | None]
MIB = 1 << 20
MOST_LINES = 5
BARS = ["label", "value", "low", "high", "text"]
CURVES = ["label", "x", "y"]


class Picture(Struct):
    kind: str
    caption: str
    columns: list[str]
    rows: list[list[Cell]]
    x: str
    y: str = ""


def picture(
    kind: str, caption: str, columns: list[str], rows: Sequence[Sequence[Cell]], x: str, y: str = ""
) -> Iterator[Picture]:
    if rows:
        short = [[float(f"{cell:.5g}") if isinstance(cell, float) else cell for cell in row] for row in rows]
        yield Picture(kind, caption, columns, short, x, y)


def bars(caption: str, figures: Sequence[Bar], unit: str) -> Iterator[Picture]:
    """The figures come in seconds for the unit `ms`, and in bytes for `MiB`."""
    scale, text = (1e3, words.duration) if unit == "ms" else (1 / MIB, words.size)
    rows: list[tuple[Cell, ...]] = [
        (label, value * scale, ends[0] * scale if ends else None, ends[1] * scale if ends else None, text(value))
        for label, value, ends in figures
        if value is not None
    ]
    return picture("bars", caption, BARS, rows, unit)


def thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly, with both ends."""
    return list(items) if len(items) <= most else [items[at * (len(items) - 1) // (most - 1)] for at in range(most)]


class Shown(Struct):
    """One model on the versions of one framework, on one target."""

    cases: list[Case]
    findings: list[Finding]
    baseline: str
    measured: list[Side]  # their raw measurements, where those are at hand
