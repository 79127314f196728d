"""Turns cases into the tasks that measure them."""

import math
from pathlib import Path

from inferdiff.config.schema import Config
from inferdiff.plan import hardware
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.probes.probe import Probe
from inferdiff.probes.registry import PROBES
from inferdiff.records.comparison import Comparison, pairs
from inferdiff.records.job import PlannedTask
from inferdiff.records.model import Model
from inferdiff.records.names import Format, on_cuda
from inferdiff.records.task import Subject, Task
from inferdiff.store import results
from inferdiff.system import machine

_FRAMEWORK_MB = 400
_CUDA_MB = 2500
_PROGRAM_MB = 1500  # a guess, as nothing tells what it loads
_LOADED_BYTES_PER_S = 50e6


def _memory_mb(model: Model, target: str, batch: int = 1) -> int:
    inputs = sum(math.prod(one.shape) * 4 for one in model.inputs) * batch
    needed = 9 * model.size_bytes + 3 * inputs + min(200 * inputs, batch << 29)  # activations dwarf a small input
    return needed // machine.MIB + _PROGRAM_MB * model.is_program + (_CUDA_MB if on_cuda(target) else _FRAMEWORK_MB)


class _Planner:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.config = plan, plan.config
        self.hosts = {
            cuda: hardware.host_kind(plan, plan.config.threads, cuda)
            for cuda in {on_cuda(case.target) for case in plan.cases if case.subject}
        }

    def _add(self, planned: PlannedTask, cases: list[PlannedCase]) -> None:
        self.plan.tasks.setdefault(planned.result, planned)  # two names for one version share their results
        for case in cases:
            case.results[planned.task.kind] = planned.result

    def _task(self, probe: Probe, model: str, subjects: dict[str, Subject]) -> Task:
        host = self.hosts[on_cuda(next(iter(subjects.values())).target)]
        settings = probe.settings(self.config, model)
        return Task(kind=probe.name, protocol=probe.protocol, subjects=subjects, host=host, settings=settings)

    def add_probe(self, probe: Probe, case: PlannedCase) -> None:
        assert case.subject is not None
        model, task = self.plan.models[case.subject.model], self._task(probe, case.model, {"": case.subject})
        planned = PlannedTask(
            task=task,
            result=results.path(task, case.model, Path(case.subject.environment).name.rsplit(".", 2)[0]),
            title=f"{probe.name} of {case.model} on {case.framework} {case.version}, {case.target}",
            model=case.model,
            version=f"{case.framework}-{case.version}",
            tolerance=self.config.tolerance,
            memory_mb=_memory_mb(model, case.target, probe.largest_batch(self.config, case.model)),
            seconds=probe.cost_s + probe.loads * model.size_bytes / _LOADED_BYTES_PER_S,
            budget_s=probe.budget_s(self.config, case.model),
        )
        self._add(planned, [case])

    def _comparisons(self, cases: list[PlannedCase]) -> list[Comparison]:
        lines: dict[tuple[str, str], list[str]] = {}
        for case in cases:
            lines.setdefault((case.model, case.framework), []).append(case.label)
        gate, found = self.plan.gate, []
        for (model, _), line in lines.items():
            for pair in pairs(line):
                gated = (gate.aspects, gate.required, line[1:-1]) if pair == (line[0], line[-1]) else ()
                found.append(Comparison(*pair, *gated))
                found[-1].tolerance = self.config.tolerance_of(model)
        labels = {case.label for case in cases}
        return found + [
            Comparison(model, case.label, tolerance=self.config.tolerance_of(case.model))
            for case in cases
            if case.variant_of and (model := f"{case.framework} {case.version}") in labels
        ]

    def add_timing(self, probe: Probe, name: str, target: str, cases: list[PlannedCase]) -> None:
        subjects = {case.label: case.subject for case in cases if case.subject}
        task, budget_s = self._task(probe, name, subjects), probe.budget_s(self.config, name)
        planned = PlannedTask(
            task=task,
            result=results.path(task, name),
            title=f"{probe.name if probe.when else 'timing'} of {name}, {target}",
            model=name,
            version="",
            tolerance=self.config.tolerance,
            memory_mb=sum(_memory_mb(self.plan.models[subject.model], target) for subject in subjects.values()),
            seconds=budget_s,
            budget_s=budget_s,
            risk=self.plan.risk,
            timed=True,
            callers=probe.callers(self.config, name),
            baseline_results=[path for case in cases for path in case.results.values()],
            comparisons=self._comparisons(cases),
        )
        self._add(planned, cases)


def probes_of(config: Config, model: str, format: Format) -> list[Probe]:
    chosen = config.models[model].probes or config.probes or PROBES
    return [
        probe
        for name, probe in PROBES.items()
        if (probe.is_wanted(config, model) if probe.is_wanted else name in chosen) and format not in probe.left_out
    ]


def add(plan: Plan) -> None:
    planner = _Planner(plan)
    timed: dict[tuple[str, str, str], list[PlannedCase]] = {}
    lines: dict[tuple[str, str, str], list[PlannedCase]] = {}
    models = plan.models_by_name
    for case in filter(lambda case: case.subject, plan.cases):
        lines.setdefault((case.model, case.framework, case.target), []).append(case)
        for probe in probes_of(plan.config, case.model, models[case.model].format):
            if probe.timed:
                timed.setdefault((probe.name, case.variant_of or case.model, case.target), []).append(case)
            else:
                planner.add_probe(probe, case)
    for first, *later in lines.values():
        for case, other in [(first, later[-1]), *((case, first) for case in later)] if later else ():
            for kind, path in case.results.items():
                plan.tasks[path].baseline_results = [other.results[kind]]
    for (kind, name, target), cases in timed.items():
        planner.add_timing(PROBES[kind], name, target, cases)
