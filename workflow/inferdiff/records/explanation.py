"""What the files of the follow-up tasks hold."""

from typing import Any

from msgspec import Struct, field

from inferdiff.files import FORMAT
from inferdiff.records.names import SwitchValue


class Explanation(Struct, kw_only=True):
    format: int = FORMAT
    failure: str | None = None  # only earlier releases wrote one


class Subgraph(Struct):
    """A model cut down to some nodes, with the values that reach them."""

    path: str
    inputs: dict[str, str]
    outputs: list[str]
    later: list[dict[str, str]] = []  # the inputs of further inferences on the same loaded model


class Located(Explanation, kw_only=True):
    nodes: list[tuple[str, str]] = []  # name and operator, the likeliest first
    threads: int = 1
    subgraph: Subgraph | None = field(default=None, name="piece")
    opinions: list[Any] = []  # only earlier releases wrote any


class Workaround(Struct):
    switch: str
    value: SwitchValue
    code: str
    recovered: float  # the share of the regression
    summary: str
    ratios: dict[str, float]  # by aspect, with the switch over without
    peak_memory_bytes: int | None
    latency_s: float | None
    baseline_ratios: dict[str, float] = {}  # by aspect, with the switch over the finding's baseline


class Bisection(Struct, kw_only=True):
    """The two releases between which `bisect` found a regression to begin."""

    format: int = FORMAT
    model: str
    framework: str
    target: str
    aspect: str
    last_good: str
    first_bad: str
    skipped: list[str] = []  # the releases between the two that gave no answer
    environments: list[str] = []  # the paths of the two install records


class Blame(Struct, kw_only=True):
    format: int = FORMAT
    packages: dict[str, list[str]] = {}  # by finding; none where it stays with all packages put back
    pins: list[str] = []  # with which the gate was seen to pass
    retry: bool = False  # a trial could not be installed, perhaps for lack of a network, and the answer is incomplete
