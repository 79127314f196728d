"""What the files of the explaining jobs hold."""

from msgspec import Struct

from inferdiff.files import FORMAT
from inferdiff.frameworks import SwitchValue
from inferdiff.measure.records import Batch, Leak, MemoryRun, OutputRun, Status, Timing

UNCHANGED = "unchanged"  # the label of the version without a switch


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


class Piece(Struct):
    """A model cut down to some nodes, with the values that reach them."""

    path: str
    inputs: dict[str, str]
    outputs: list[str]


class Located(Explanation, kw_only=True):
    nodes: list[tuple[str, str]] = []  # name and operator, the likeliest first
    threads: int = 1
    piece: Piece | None = None
    opinions: list[Opinion] = []
