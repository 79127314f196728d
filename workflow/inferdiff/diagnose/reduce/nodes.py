"""Finds the node at which a version fails, or first gives other values.

It searches over prefixes of the graph. Asking for every intermediate output would switch off the very
fusions that are often to blame.
"""

import shutil
import tempfile
from pathlib import Path

from inferdiff.diagnose.reduce import faults, search, sequences
from inferdiff.diagnose.reduce.cuts import Cutter
from inferdiff.diagnose.reduce.example import Example
from inferdiff.probes.launch import JobContext, prepare
from inferdiff.records.explanation import Located
from inferdiff.records.task import Task
from inferdiff.workloads.onnx_file import node_name

_LONGEST_SUBGRAPH = 8


def run(context: JobContext, task: Task, folder: Path) -> Located:
    sides = prepare(context, task.subjects["baseline"]), prepare(context, task.subjects["candidate"])
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as scratch:
        found = sequences.first_showing(task.aspects[0], sides, task.sample, task.step, Path(scratch))
        if found is None:
            return Located()
        fault, whole = found
        cutter = Cutter(Example.load(sequences.shortened(fault, whole)), fault.run)
    if not cutter.steps:
        return Located()
    if isinstance(fault, faults.WrongOutputs):
        fault.keeps_its_kind = False

    def shows(start: int, stop: int) -> bool | None:
        try:
            return fault.shows(cutter.keep(cutter.steps[start:stop]))
        except ValueError:  # The baseline does not give the values that reach this cut.
            return None

    sound, stop = search.first_bad(0, len(cutter.steps), lambda stop: shows(0, stop))
    if stop == len(cutter.steps) and shows(0, stop) is False:  # The fault is in the files, and saving them anew hid it.
        return Located()
    starts = range(stop - 1, max(stop - 1 - _LONGEST_SUBGRAPH, -1), -1)
    start = next((start for start in starts if shows(start, stop)), None)
    blamed = cutter.steps[sound if start is None else start : stop]
    shutil.rmtree(folder, ignore_errors=True)
    return Located(
        nodes=[(node_name(node), node.op_type) for node in reversed(blamed)],
        threads=fault.candidate.subject.threads,
        subgraph=cutter.keep(cutter.steps[start or 0 : stop]).save(folder),
    )
