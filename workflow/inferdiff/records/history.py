"""What a run adds to the history, and the steps that are found in it."""

from typing import Literal

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.records.names import Verdict


class Point(Struct, kw_only=True, omit_defaults=True):
    """One aspect of the last version, against the baseline."""

    model: str
    framework: str
    target: str
    aspect: str
    baseline: str  # its release
    workload: str  # the hash of the model and its settings. Points compare only within one, and one baseline.
    measurement: str  # the hash of what the point was judged from
    release: str
    commit: str | None = None
    verdict: Verdict
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    tolerance: float | None = None


class PastRun(Struct, kw_only=True):
    format: int = FORMAT
    id: str
    started: str
    machine: str
    points: list[Point]


class Step(Struct, kw_only=True):
    run: str
    started: str
    model: str
    framework: str
    target: str
    aspect: str
    kind: Literal["step", "drift"]
    is_worse: bool
    ratio: float | None  # after over before. For a drift, all of it so far
    release: str
    commit: str | None
