"""The runs as tables, and the steps in them. Only this module loads pandas."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from inferdiff import words
from inferdiff.probes.registry import ASPECTS, TITLES
from inferdiff.records.history import PastRun, Point, Step
from inferdiff.stats import steps

_LINE = ["model", "framework", "target"]
_FIGURES = ["ratio", "low", "high", "tolerance"]
_USUAL_TOLERANCE = 0.05


class Line(Struct):
    """One model on one framework and target, since its baseline or the model itself last changed."""

    title: str
    table: Any  # a row for each run, with `started`, `release`, and a column for each aspect
    ratios: Any  # the same rows, with numbers for the aspects that have them


def _frame(runs: list[PastRun]) -> pd.DataFrame:
    fields = attrgetter(*Point.__struct_fields__)
    rows = [(run.id, run.started, *fields(point)) for run in runs for point in run.points]
    frame = pd.DataFrame(rows, columns=["run", "started", *Point.__struct_fields__], dtype=object)
    frame = frame.astype(dict.fromkeys(_FIGURES, float))
    return frame[frame.aspect.isin(list(ASPECTS))].drop_duplicates([*_LINE, "aspect", "measurement"])


def _step(row: Any, **what: Any) -> Step:
    names = ("run", "started", *_LINE, "aspect", "release", "commit")
    return Step(**{name: row[name] for name in names}, **what)


def _of_aspect(own: pd.DataFrame, aspect: str) -> Iterator[Step]:
    known = ASPECTS[aspect]
    if known.figure is None:
        decided = own[own.verdict != "inconclusive"]
        is_bad = (decided.verdict == "regressed").to_numpy()
        for at in np.flatnonzero(is_bad[1:] != is_bad[:-1]) + 1:
            yield _step(decided.iloc[at], kind="step", is_worse=bool(is_bad[at]), ratio=None)
    elif len(own := own[own.ratio > 0]):
        limit = np.log1p(np.median(own.tolerance.fillna(_USUAL_TOLERANCE)))
        values, lows, highs = (np.log(own[name].to_numpy()) for name in _FIGURES[:3])
        for change in steps.changes(values, lows, highs, float(limit)):
            is_worse, ratio = (change.size > 0) != known.more_is_better, float(f"{np.exp(change.size):.3g}")
            yield _step(own.iloc[change.at], kind=change.kind, is_worse=is_worse, ratio=ratio)


def _steps(frame: pd.DataFrame) -> list[Step]:
    """A slower inference also takes more CPU time, which is no step of its own."""
    found: list[Step] = []
    for _, line in frame.groupby([*_LINE, "baseline", "workload"], sort=False):
        gated = {str(name): own for name, own in line.groupby("aspect") if ASPECTS[str(name)].by_default != "reported"}
        own = {name: list(_of_aspect(rows, name)) for name, rows in gated.items()}
        for name, changes in own.items():
            if (leader := ASPECTS[name].follows) and own.get(leader):
                rows = gated[name].copy()
                lead = rows.run.map(gated[leader].set_index("run").ratio).astype(float)
                rows[_FIGURES[:3]] = rows[_FIGURES[:3]].div(lead, axis=0)
                beyond = {step.run for step in _of_aspect(rows, name)}
                found += [step for step in changes if step.run in beyond]
            else:
                found += changes
    return sorted(found, key=lambda step: step.run)


def _line(own: pd.DataFrame, most: int) -> Line:
    last = own.iloc[-1]
    own = own[(own.baseline == last.baseline) & (own.workload == last.workload)]
    ratios = own.pivot(index="run", columns="aspect", values="ratio").dropna(axis=1, how="all")
    recent = own[own.run.isin(ratios.index[-most:])]
    cells = [
        verdict if np.isnan(ratio) else words.times(ratio)
        for ratio, verdict in zip(recent.ratio, recent.verdict, strict=True)
    ]
    table = recent.assign(cell=cells).pivot(index=["run", "started", "release"], columns="aspect", values="cell")
    table = table[[name for name in ASPECTS if name in table]].rename(columns=TITLES).fillna("–")
    title = f"{last.model}{words.on_target(last.target)}, against {words.version(last.framework, last.baseline)}"
    return Line(title, table.reset_index().drop(columns="run").rename_axis(columns=None), ratios)


class History:
    def __init__(self, runs: list[PastRun]) -> None:
        self.frame = _frame(runs)
        self.steps = _steps(self.frame)

    def lines(self, most: int) -> list[Line]:
        """Their tables hold the last so many runs."""
        return [_line(own, most) for _, own in self.frame.groupby(_LINE, sort=False)]


def sentence(step: Step) -> str:
    commit = f", commit {step.commit}" if step.commit not in (None, step.release) else ""
    place = f"in run {step.run} ({words.version(step.framework, step.release)}{commit})"
    if step.ratio is None:
        what = f"{'regressed' if step.is_worse else 'recovered'} {place}"
    elif step.kind == "step":
        what = f"stepped by {words.times(step.ratio)} {place}"
    else:
        what = f"drifted past its tolerance {place}, and by {words.times(step.ratio)} in all"
    return f"{step.model}{words.on_target(step.target)}: {TITLES[step.aspect]} {what}."
