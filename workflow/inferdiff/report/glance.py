"""Every comparison on one scale, worst first."""

import math

from msgspec import Struct

from inferdiff import words
from inferdiff.probes.registry import ASPECTS
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Gate
from inferdiff.report import causes, sections

_ENDS = (1.25, 1.5, 2, 4, 8)  # the ratios at which the scale may end
_LEAST_SHOWN, _MOST_SHOWN = 8, 16
_Span = tuple[float, float]  # in percent of the scale's width: where it starts, and how wide it is


class Row(Struct):
    finding: Finding
    place: float | None
    interval: _Span | None
    tolerance: _Span | None


class Glance(Struct):
    rows: list[Row]
    shown: int  # the rest is folded away
    ticks: list[tuple[float, str]]


def _badness(finding: Finding, gate: Gate) -> tuple[int, int, float]:
    state = sections.state(finding)
    if finding.verdict == "regressed":
        return state == "accepted", *causes.badness(finding)
    worse = (finding.ratio or 1) ** (-1 if ASPECTS[finding.aspect].more_is_better else 1)
    counts = finding.aspect in gate.required
    rank = 2 if counts and state == "inconclusive" else 3 if counts else 4
    return rank, 0, -worse / (1 + (finding.tolerance or 0)) if finding.ratio else 0


def view(findings: Findings, gate: Gate) -> Glance:
    own = [one for one in findings.findings if (one.aspect, one.verdict) != ("status", "same")]
    own.sort(key=lambda one: _badness(one, gate))
    urgent = sum(_badness(one, gate)[0] <= 2 for one in own)
    shown = min(max(urgent, _LEAST_SHOWN), _MOST_SHOWN)
    largest = max((max(one.ratio, 1 / one.ratio) for one in own[:shown] if one.ratio), default=1)
    end = next((end for end in _ENDS if largest < end), _ENDS[-1])

    def place(ratio: float) -> float:
        return round(50 + 50 * min(max(math.log(max(ratio, 1 / end), end), -1), 1), 1)

    def span(low: float, high: float) -> _Span:
        return place(low), round(place(high) - place(low), 1)

    rows = [
        Row(
            one,
            place(one.ratio) if one.ratio else None,
            span(*one.interval) if one.interval else None,
            None if one.tolerance is None else span(1 / (1 + one.tolerance), 1 + one.tolerance),
        )
        for one in own
    ]
    return Glance(rows, shown, [(place(ratio), words.times(ratio)) for ratio in (1 / end, 1, end)])
