"""Measures, judges and explains a program's models as any others, within one task and in the program's environments."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import structs

from inferdiff import locations
from inferdiff.config.schema import Config, Leak, ModelEntry, Timing, VersionEntry
from inferdiff.diagnose import merge
from inferdiff.diagnose.loaded import recording
from inferdiff.diagnose.loaded.record import RunAlone
from inferdiff.diagnose.tasks import Planner
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UserError
from inferdiff.files import read_record
from inferdiff.gate import verdicts
from inferdiff.plan import build, checks, tasks
from inferdiff.plan.records import Environment, Plan, PlannedCase
from inferdiff.probes.launch import JobContext, prepare
from inferdiff.probes.registry import PROBE_OF
from inferdiff.records.job import PlannedTask
from inferdiff.records.outputs import CrossCheck
from inferdiff.records.settings import Sources
from inferdiff.records.task import Task
from inferdiff.workloads import prepare as preparing
from inferdiff.workloads import stored
from inferdiff.workloads.describe import describe
from inferdiff.workloads.feeding import Given


def _empty_plan(context: JobContext, task: Task) -> Plan:
    probes = [PROBE_OF[aspect].name for aspect in ("outputs", *task.aspects) if aspect in PROBE_OF]
    config = Config(
        frameworks={task.subject.framework: [VersionEntry(name=name) for name in task.settings["versions"]]},
        threads=task.subject.threads,
        concurrency=task.settings["callers"],
        probes=list(dict.fromkeys(probes)),
        tolerance=context.tolerance,
        timing=Timing(context.budget_s, task.settings["pause_s"]),
        leak=Leak(context.leak_budget_s),
        limits=context.limits,
        gate=task.aspects,
    )
    plan = Plan(config, Sources([]), None, str(locations.cache()), checks.gate_of(config))
    for subject in task.subjects.values():
        plan.environments[subject.environment] = Environment(read_record(Path(subject.environment), InstallRecord), "")
    return plan


def _add_model(plan: Plan, task: Task, name: str, entry: ModelEntry, seed: int) -> None:
    model = describe(entry, name, False, Given(seed=seed))
    if reason := model.unreadable or model.needs_hint:
        raise UserError(reason)
    record = build.record_path(Path(name).stem, model)
    if not stored.is_prepared(record, model):
        preparing.prepare(model, record)
    plan.config.models[name], plan.models[record] = entry, model
    for version, side in zip(task.settings["versions"], ("baseline", "candidate"), strict=True):
        subject = structs.replace(task.subjects[side], model=record, options={}, switches={})
        plan.cases.append(PlannedCase(name, subject.framework, version, subject.target, True, subject))


def run(context: JobContext, planned: PlannedTask, run_task: Callable[[PlannedTask], None], failures: Path) -> RunAlone:
    """`run_task` stores a task's result, or else says in `failures` why there is none."""
    task, result = planned.task, RunAlone()
    plan, launch = _empty_plan(context, task), prepare(context, task.subjects["baseline"])
    for name, entry in recording.entries(launch, task.sample, Path(planned.result).with_suffix("")).items():
        try:
            _add_model(plan, task, name, entry, launch.model.seed)
            result.generated += [name] * (not entry.samples)
        except UserError as error:
            result.left_out[name] = str(error)
    if not plan.cases:
        return result
    tasks.add(plan)
    plan.checks = checks.needed(plan.cases, plan.gate)
    plan = msgspec.json.decode(msgspec.json.encode(plan), type=Plan)  # as a job reads it, where 1 is 1.0
    for own in plan.tasks.values():
        run_task(own)
    sides = verdicts.measured(plan)
    planner = Planner(plan, sides)
    paths = planner.add_cross_checks(verdicts.judge(plan, sides, {}).findings)
    for path in paths.values():
        run_task(planner.tasks.pop(path))
    result.report = verdicts.judge(plan, sides, {key: read_record(Path(paths[key]), CrossCheck) for key in paths})
    planner.add_causes(bearing := result.bearing_on(task.aspects))
    for own in planner.tasks.values():
        run_task(own)
    merge.add_causes(bearing, sides, failures)
    return result
