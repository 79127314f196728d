"""Finds the node at which a version fails, or first gives other values.

It searches over prefixes of the graph. Asking for every intermediate output would switch off the very
fusions that are often to blame.
"""

import shutil
import tempfile
from pathlib import Path

from inferdiff.explain import cutting, search
from inferdiff.measure import outputs
from inferdiff.measure.launch import JobContext, Launch, prepare
from inferdiff.measure.process import ProbeError
from inferdiff.models.onnx_file import node_name
from inferdiff.records.explanation import Located, Piece
from inferdiff.records.task import Task
from inferdiff.stats import tensors

_LONGEST_PIECE = 8


class _Fault:
    def __init__(self, baseline: Launch, candidate: Launch, of_status: bool, loosely: bool) -> None:
        self.baseline, self.candidate, self.of_status, self.loosely = baseline, candidate, of_status, loosely

    def shows(self, piece: Piece) -> bool | None:
        """None where the cut itself is what a version cannot take."""
        try:
            found = cutting.run(self.candidate, piece, repeats=1 if self.of_status else 4)
            if self.of_status:
                return False
        except ProbeError:
            if not self.of_status:
                return None
            found = []
        try:
            expected = cutting.run(self.baseline, piece)[0]
        except ProbeError:
            return None
        allowed = tensors.allowance(self.baseline.context.tolerance)
        if self.baseline.in_effect.tf32 or self.baseline.in_effect.precision != "f32":
            allowed.rtol = allowed.half_rtol
        return self.of_status or not all(
            tensors.agree(tensors.compare(expected, one, allowed, loosely=self.loosely)) for one in found
        )


def _reproduce(baseline: Launch, candidate: Launch, of_status: bool) -> _Fault | None:
    whole = Piece(baseline.path, baseline.inputs, baseline.model.outputs)
    for loosely in (True,) if of_status else (True, False):
        for launch in (candidate, outputs.with_other_threads(candidate)):
            fault = _Fault(baseline, launch, of_status, loosely)
            if fault.shows(whole):
                return fault
    return None


def run(context: JobContext, task: Task, folder: Path) -> Located:
    baseline, candidate = prepare(context, task.subjects["baseline"]), prepare(context, task.subjects["candidate"])
    result = Located()
    fault = _reproduce(baseline, candidate, "status" in task.aspects)
    network = cutting.Network(baseline)
    if fault is None or not network.steps:
        return result
    result.threads = fault.candidate.subject.threads
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as scratch:

        def shows(start: int, stop: int) -> bool | None:
            try:
                return fault.shows(network.cut(start, stop, Path(scratch)))
            except (ProbeError, KeyError):  # the baseline does not give the values that reach this cut
                return None

        sound, stop = search.first_bad(0, len(network.steps), lambda stop: shows(0, stop))
        starts = range(stop - 1, max(stop - 1 - _LONGEST_PIECE, -1), -1)
        start = next((start for start in starts if shows(start, stop)), None)
    guilty = network.steps[sound if start is None else start : stop]
    result.nodes = [(node_name(node), node.op_type) for node in reversed(guilty)]
    shutil.rmtree(folder, ignore_errors=True)
    result.piece = network.cut(start or 0, stop, folder)
    shutil.rmtree(folder / "before", ignore_errors=True)
    return result
