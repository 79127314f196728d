"""What the search for a workaround stores."""

from msgspec import Struct

from inferdiff.probes.batches.record import Batch
from inferdiff.probes.leak.record import Leak
from inferdiff.probes.memory.record import MemoryRun
from inferdiff.probes.outputs.record import Outputs
from inferdiff.records.explanation import Explanation
from inferdiff.records.names import Status, SwitchValue
from inferdiff.records.outputs import OutputRun
from inferdiff.records.timing import Timing

UNCHANGED = "unchanged"  # the label of the version without a switch


BASELINE = "baseline"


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
