"""Turns cases into the tasks that measure them."""

import math
from pathlib import Path

from inferdiff.config.schema import ModelEntry
from inferdiff.plan import hardware
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.records.comparison import Comparison, pairs
from inferdiff.records.job import PlannedTask
from inferdiff.records.model import Model
from inferdiff.records.names import on_cuda
from inferdiff.records.task import PROTOCOLS, Kind, Task
from inferdiff.store import results
from inferdiff.system import machine

_FRAMEWORK_MB = 400
_CUDA_MB = 2500
# Roughly what a probe takes on a tiny model, and how often it loads the model. Jobs are sized by these.
_COSTS: dict[Kind, tuple[float, int]] = {
    "outputs": (0.05, 2),
    "layers": (0.5, 2),
    "memory": (2, 3),
    "leak": (4, 10),
    "batches": (5, 5),
}
_LOADED_BYTES_PER_S = 50e6


def _memory_mb(model: Model, target: str, batch: int = 1) -> int:
    inputs = sum(math.prod(one.shape) * 4 for one in model.inputs) * batch
    needed = 9 * model.size_bytes + 3 * inputs + min(200 * inputs, batch << 29)  # activations dwarf a small input
    return needed // machine.MIB + (_CUDA_MB if on_cuda(target) else _FRAMEWORK_MB)


class _Planner:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.config = plan, plan.config
        self.hosts = {
            cuda: hardware.of_cluster(self.config.slurm, self.config.threads, cuda)
            if plan.cluster
            else hardware.of_this_machine(cuda)
            for cuda in {on_cuda(case.target) for case in plan.cases if case.subject}
        }

    def _add(self, planned: PlannedTask, cases: list[PlannedCase]) -> None:
        self.plan.tasks.setdefault(planned.result, planned)  # two names for one version share their results
        for case in cases:
            case.results[planned.task.kind] = planned.result

    def add_probe(self, kind: Kind, case: PlannedCase, entry: ModelEntry) -> None:
        assert case.subject is not None
        model, batches = self.plan.models[case.subject.model], entry.batches if kind == "batches" else []
        host = self.hosts[on_cuda(case.target)]
        task = Task(kind=kind, protocol=PROTOCOLS[kind], subjects={"": case.subject}, host=host, batches=batches)
        least_s, loads = _COSTS[kind]
        planned = PlannedTask(
            task=task,
            result=results.path(task, case.model, Path(case.subject.environment).name.rsplit(".", 2)[0]),
            title=f"{kind} of {case.model} on {case.framework} {case.version}, {case.target}",
            model=case.model,
            version=f"{case.framework}-{case.version}",
            tolerance=self.config.tolerance,
            memory_mb=_memory_mb(model, case.target, max(batches, default=1)),
            seconds=least_s + loads * model.size_bytes / _LOADED_BYTES_PER_S,
            budget_s=self.config.leak.budget_s if kind == "leak" else 0,
        )
        self._add(planned, [case])

    def _comparisons(self, cases: list[PlannedCase]) -> list[Comparison]:
        lines: dict[tuple[str, str], list[str]] = {}
        for case in cases:
            lines.setdefault((case.model, case.framework), []).append(case.label)
        gate, labels = self.config.gated, {case.label for case in cases}
        found = [
            Comparison(*pair, gate.aspects, gate.required) if pair == (line[0], line[-1]) else Comparison(*pair)
            for line in lines.values()
            for pair in pairs(line)
        ]
        variants = ((f"{case.framework} {case.version}", case.label) for case in cases if case.variant_of)
        return found + [Comparison(*pair) for pair in variants if pair[0] in labels]

    def add_timing(self, name: str, target: str, cases: list[PlannedCase]) -> None:
        subjects = {case.label: case.subject for case in cases if case.subject}
        timing = self.config.models[name].timing or self.config.timing
        task = Task(
            kind="latency",
            protocol=PROTOCOLS["latency"],
            subjects=subjects,
            host=self.hosts[on_cuda(target)],
            pause_s=timing.pause_s,
        )
        planned = PlannedTask(
            task=task,
            result=results.path(task, name),
            title=f"timing of {name}, {target}",
            model=name,
            version="",
            tolerance=self.config.tolerance,
            memory_mb=sum(_memory_mb(self.plan.models[subject.model], target) for subject in subjects.values()),
            seconds=timing.budget_s,
            budget_s=timing.budget_s,
            risk=self.plan.risk,
            comparisons=self._comparisons(cases),
        )
        self._add(planned, cases)


def add(plan: Plan) -> None:
    planner = _Planner(plan)
    timed: dict[tuple[str, str], list[PlannedCase]] = {}
    for case in filter(lambda case: case.subject, plan.cases):
        entry = plan.config.models[case.model]
        kinds: list[Kind] = [*dict.fromkeys(entry.probes or plan.config.probes)]
        for kind in [*kinds, "batches"] if entry.batches else kinds:
            if kind == "latency":
                timed.setdefault((case.variant_of or case.model, case.target), []).append(case)
            else:
                planner.add_probe(kind, case, entry)
    for (name, target), cases in timed.items():
        planner.add_timing(name, target, cases)
