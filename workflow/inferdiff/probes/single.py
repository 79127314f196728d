"""Runs the task of one probe on one version."""

import time

from inferdiff.probes.batches import measure as batches
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.layers import measure as layers
from inferdiff.probes.leak import measure as leak
from inferdiff.probes.memory import measure as memory
from inferdiff.probes.outputs import measure as outputs
from inferdiff.probes.process import ProbeError, StarvedError, verify_placement
from inferdiff.records.leak import Leak
from inferdiff.records.measurement import Batches, Layers, Measurement, Memory
from inferdiff.records.outputs import Outputs
from inferdiff.records.task import Task
from inferdiff.store.results import MEASUREMENTS
from inferdiff.system import gpu_monitor, sharing


def _attempt(task: Task, launch: Launch, result: Measurement, alone: bool) -> None:
    verify_placement(launch)
    match result:
        case Outputs():
            outputs.measure(launch, result)
        case Memory():
            memory.measure(launch, result)
        case Leak():
            started, budget_s = time.monotonic(), launch.context.budget_s
            leak.measure(launch, result, budget_s)
            if time.monotonic() - started > budget_s / 3:  # the least that the probe gives one of its series
                result.spent_budget_s = budget_s
        case Layers():
            layers.measure(launch, result)
        case Batches():
            batches.measure(launch, result, task.batches, alone)


def run(context: JobContext, task: Task) -> Measurement:
    launch = prepare(context, task.subject)
    warnings = gpu_monitor.other_processes(context.gpu) if context.gpu else []
    for alone in (False, True):
        result = MEASUREMENTS[task.kind](
            origin=launch.origin, in_effect=launch.in_effect, warnings=list(warnings), usage=launch.usage
        )
        try:
            with sharing.machine(alone):
                _attempt(task, launch, result, alone)
        except StarvedError:
            if alone:
                raise
            first = f"The {task.kind} probe found too little memory beside other jobs, and ran when alone."
            continue
        except ProbeError as error:
            result.status, result.message = error.status, error.message
            result.retry = error.in_import
            if error.doubtful and not alone:
                context.log.write(f"Trying again alone, after: {error.message}\n".encode())
                first = f"The {task.kind} probe died once beside other jobs, and ran when alone: {error.message}"
                continue
        if alone and result.status == "ok" and task.kind != "batches":
            result.warnings.append(first)
        break
    return result
