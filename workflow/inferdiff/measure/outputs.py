"""The outputs probe."""

import msgspec

from inferdiff import locations
from inferdiff.measure.launch import Launch
from inferdiff.measure.process import ProbeError, ProbeProcess
from inferdiff.records.outputs import OutputRun, Outputs

TENSORS = locations.RESULTS / "tensors"
_SLOW_S = 0.25


def run(launch: Launch, repeats: int = 1, folder: str = str(TENSORS)) -> list[OutputRun]:
    """The outputs of one process's first inference, and of some later ones."""
    TENSORS.mkdir(parents=True, exist_ok=True)
    runs = []
    with ProbeProcess(launch, fork=True) as probe:
        probe.ready()
        probe.call("load")
        slow = probe.first_inference() > _SLOW_S
        for index in range(min(repeats, 2) if slow else repeats):
            if index:
                probe.call("infer", seconds=0)
            stored = probe.call("store_outputs", folder=folder)
            runs.append(msgspec.convert(stored | {"threads": launch.subject.threads}, OutputRun))
    return runs


def with_other_threads(launch: Launch) -> Launch:
    """Some faults need two threads; and whoever measures with two learns what one gives."""
    threads = 1 if launch.subject.threads == 2 else 2
    return msgspec.structs.replace(launch, subject=msgspec.structs.replace(launch.subject, threads=threads))


def measure(launch: Launch, result: Outputs) -> None:
    # Repeats within a process and across two show whether the model itself is random.
    result.runs = run(launch, repeats=4)
    other = with_other_threads(launch)
    try:
        result.runs += run(other, repeats=4)
    except ProbeError as error:
        error.message = f"With threads: {other.subject.threads}, {error.message}"
        raise
    if len({one.file for one in result.runs}) > 1:
        result.runs += run(launch)
