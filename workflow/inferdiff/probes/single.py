"""Runs the task of one probe on one version. A failure that a neighbour may have caused is tried again alone."""

from inferdiff.probes.launch import JobContext, prepare
from inferdiff.probes.placement import verify_placement
from inferdiff.probes.process import ProbeError, StarvedError
from inferdiff.probes.registry import PROBES
from inferdiff.records.measurement import Measurement
from inferdiff.records.task import Task
from inferdiff.system import gpu_monitor, sharing


def run(context: JobContext, task: Task) -> Measurement:
    probe, launch = PROBES[task.kind], prepare(context, task.subject)
    others_on_gpu = gpu_monitor.other_processes(context.gpu) if context.gpu else []
    first = None
    # Two runs of a program could write the same file, or ask for the same port.
    for alone in (launch.model.is_program, True):
        launch.alone, launch.attempts, launch.peaks = alone, {}, {}
        result: Measurement = launch.record(probe.record)
        result.warnings += others_on_gpu
        try:
            with sharing.machine(launch.alone):
                verify_placement(launch)
                probe.part("measure").measure(launch, result, **task.settings)
        except StarvedError:
            if launch.alone:
                raise
            first = f"The {task.kind} probe found too little memory beside other jobs, and ran when alone."
            continue
        except ProbeError as error:
            result.status, result.message, result.retry = error.status, error.message, error.may_pass
            if error.unconfirmed and not launch.alone:
                context.log.write(f"Trying again alone, after: {error.message}\n".encode())
                first = f"The {task.kind} probe died once beside other jobs, and ran when alone: {error.message}"
                continue
        break
    result.retry |= any(tried.may_pass for tried in result.attempts.values())
    result.retry |= bool(others_on_gpu) and "out_of_memory" in result.statuses
    if first and result.statuses == {"ok"}:
        result.warnings.append(first)
    return result
