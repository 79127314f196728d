"""What the files of the explaining jobs hold."""

from msgspec import Struct, field

from inferdiff.files import FORMAT
from inferdiff.records.leak import Leak
from inferdiff.records.measurement import Batch, MemoryRun
from inferdiff.records.names import Aspect, Status, SwitchValue
from inferdiff.records.outputs import OutputRun, Outputs
from inferdiff.records.timing import Timing

UNCHANGED = "unchanged"  # the label of the version without a switch
BASELINE = "baseline"


class Explanation(Struct, kw_only=True):
    format: int = FORMAT
    failure: str | None = None  # a fault of ours; the next run tries again


class Trial(Struct):
    switch: str
    value: SwitchValue
    status: Status = "ok"
    message: str | None = None
    promising: bool = False  # only then is it measured in full
    memory: list[MemoryRun] = []
    outputs: list[OutputRun] = []
    leak: Leak | None = None
    batches: list[Batch] = []
    cures: bool = False  # it removed a failure or a wrong output, on the inputs that show it
    workload: Outputs | None = None  # the outputs of all samples, where `outputs` has only the first

    @property
    def label(self) -> str:
        return f"{self.switch}={self.value}"


class Trials(Explanation, kw_only=True):
    trials: list[Trial] = []
    timing: Timing | None = None


class Opinion(Struct):
    referee: str
    outputs: OutputRun | None = None
    message: str | None = None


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
    opinions: list[Opinion] = []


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
    aspect: Aspect
    last_good: str
    first_bad: str
    skipped: list[str] = []  # the releases between the two that gave no answer
    environments: list[str] = []  # the paths of the two install records
