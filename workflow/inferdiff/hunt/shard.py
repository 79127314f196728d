"""Runs one shard of a search as a task, from where it last stopped."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import msgspec

from inferdiff.files import write_record
from inferdiff.hunt import operators
from inferdiff.hunt.runner import Runner, Stage, Work
from inferdiff.hunt.search import Search
from inferdiff.probes.launch import JobContext, prepare
from inferdiff.probes.placement import verify_placement
from inferdiff.probes.process import ProbeError
from inferdiff.records.hunt import Searched
from inferdiff.records.job import PlannedTask
from inferdiff.store import results

_TIMEOUT_S = 10  # no generated model takes near this long, so a hang costs the search little


def run(context: JobContext, planned: PlannedTask, forced: bool) -> Searched:
    task, folder = planned.task, Path(planned.result).with_suffix("")
    assert task.shard is not None
    wanted = operators.resolve(task.shard.operators)
    limits = msgspec.structs.replace(context.limits, timeout_s=min(context.limits.timeout_s, _TIMEOUT_S))
    context = msgspec.structs.replace(context, limits=limits)
    with ExitStack() as stack:
        stage = Stage(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inferdiff-"))))
        work, runners, unavailable = Work(), {}, {}
        for version, subject in task.subjects.items():
            launch = prepare(context, subject)
            runner = Runner(launch, stage, work)
            stack.callback(runner.close)
            try:
                verify_placement(launch)
                runner.start()
                runners[version] = runner
            except ProbeError as error:
                unavailable[version] = error.message
        state = None if forced else results.read(planned, Searched)
        if state is None or state.unavailable.keys() != unavailable.keys():
            shutil.rmtree(folder, ignore_errors=True)
            state = Searched(framework=task.subject.framework, target=task.subject.target)
        state.operators, state.unavailable = wanted or operators.of_onnx(), unavailable
        if len(runners) > 1:
            search = Search(task.shard, wanted, runners, planned.tolerance, state, work, folder)
            search.run(planned.budget_s, save=lambda: write_record(Path(planned.result), state, compact=True))
    return state
