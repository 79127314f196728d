"""What a hunt is asked for, and what it found."""

from typing import Annotated, Literal

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.records.names import Target
from inferdiff.records.settings import Count, Dimension, Positive, doc

Dismissal = Literal["fixed", "wrong_before", "undefined", "rounding", "not_repeated"]


class Hunt(Struct):
    """The settings of a hunt."""

    budget_s: Annotated[
        Positive, doc("How long each shard searches. Time spent waiting for a core is not counted.")
    ] = 120.0
    seed: Annotated[Dimension, doc("Chooses the generated models.")] = 0
    operators: Annotated[list[str], doc("The ONNX operators to try. By default, all.")] = []
    shards: Annotated[
        Count | None,
        doc("The jobs that share the operators, for each framework and target. By default 2, and 8 on a cluster."),
    ] = None

    @property
    def names(self) -> list[str]:
        """The operators, also where several were typed as one text."""
        return [name for text in self.operators for name in text.replace(",", " ").split()]


class Shard(Struct):
    """One job's share of a search. Its budget is no part of it, so a larger one continues the same search."""

    index: int
    count: int
    seed: int
    operators: list[str]  # in lower case; empty for all


class Tally(Struct, omit_defaults=True):
    """What became of the models with one operator, on one version."""

    ran: int = 0
    failed: int = 0  # counted only where no other operator can be to blame
    compared: int = 0  # with the version before
    differed: int = 0


class Lead(Struct, kw_only=True):
    """A difference that the search saw, with the smallest model that shows it. It is not confirmed yet."""

    baseline: str
    candidate: str
    aspect: str
    symptom: str  # the same for two models that go wrong in the same way
    operators: list[str]
    folder: str = ""  # empty for a sighting, whose model is not kept
    threads: int
    nodes: int
    size_bytes: int
    ratio: float | None = None
    located: bool = False  # the symptom names a line of the framework's source
    commonness: float = 1  # of its rarest operator, in real models
    also: list[list[str]] = []  # other sets of operators that show the same fault
    sightings: int = 1

    @property
    def model(self) -> str:
        return f"{self.folder}/model.onnx"

    @property
    def samples(self) -> str:
        return f"{self.folder}/samples"


class Searched(Struct, kw_only=True):
    """A shard's result, and the progress from which it resumes."""

    format: int = FORMAT
    framework: str
    target: str
    operators: list[str] = []  # all that the hunt was asked for, generated or not
    spent_s: float = 0
    large_s: float = 0  # the part of that spent on models of the large scale
    drafts: int = 0
    tried: int = 0
    timed: int = 0
    tallies: dict[str, dict[str, Tally]] = {}  # by version and operator
    unavailable: dict[str, str] = {}  # by version, the reason
    leads: list[Lead] = []
    dismissed: dict[Dismissal, int] = {}  # differences that were no lead, by reason
    counts: dict[str, float] = {}  # what steers the search
    turns: dict[str, dict[str, float]] = {}  # by scale and recipe, when it is next due
    chains: list[list[str]] = []  # the operators of leads, in order, to be generated again with other arguments


class Suspect(Struct, kw_only=True):
    """A lead that the ordinary probes are to confirm, as the model of this name."""

    name: str
    framework: str
    target: Target
    lead: Lead


class Coverage(Struct, kw_only=True):
    framework: str
    target: str
    tried: int
    tallies: dict[str, dict[str, Tally]]  # by version and operator
    unavailable: dict[str, str]


class Suspects(Struct, kw_only=True):
    """All shards' results, merged."""

    format: int = FORMAT
    suspects: list[Suspect]
    left_out: int  # leads that the confirmation has no room for
    timed: int
    spent_s: float
    operators: list[str]
    coverage: list[Coverage]
    dismissed: dict[Dismissal, int]


class Step(Struct):
    """An input or a node of a cause's smallest model."""

    operator: str  # empty for an input
    detail: str  # an input's type and shape, or a node's attributes and constant inputs
    takes: list[int] = []  # the places of the steps whose values it reads


class Cause(Struct, kw_only=True):
    framework: str
    baseline: str
    candidate: str
    aspect: str
    operators: list[str]  # those of its smallest model
    model: str  # that model's path
    finding: str  # the id of its finding
    target: str = "cpu"
    threads: int = 1
    also: list[list[str]] = []  # other sets of operators that the search saw go wrong in the same way
    sightings: int = 1  # generated models that showed it
    steps: list[Step] = []


Cell = Literal["regressed", "differs", "no_difference", "runs", "not_supported", "not_tried"]


class OperatorMap(Struct, kw_only=True):
    framework: str
    target: str
    versions: list[str]
    cells: dict[str, list[Cell]]  # by operator, one for each version


class HuntSummary(Struct, kw_only=True):
    tried: int
    operators_covered: int
    causes: list[Cause]  # worst first
    searched_s: float = 0
    unconfirmed: int = 0  # suspects that fresh measurements did not bear out
    left_out: int = 0
    dismissed: dict[Dismissal, int] = {}
    maps: list[OperatorMap] = []
    gaps: list[str] = []  # a sentence for each version that could not be searched
    results: list[str] = []  # the shards' files
