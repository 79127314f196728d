"""Runs the job of one probe on one version."""

from inferdiff.host import gpu, sharing
from inferdiff.measure import batches, layers, leak, memory, outputs
from inferdiff.measure.launch import JobContext, Launch, prepare
from inferdiff.measure.process import ProbeError, StarvedError, verify_placement
from inferdiff.plan.records import Job
from inferdiff.records.leak import Leak
from inferdiff.records.measurement import Batches, Layers, Measurement, Memory
from inferdiff.records.outputs import Outputs

RECORDS: dict[str, type[Measurement]] = {
    "outputs": Outputs,
    "memory": Memory,
    "leak": Leak,
    "layers": Layers,
    "batches": Batches,
}


def _attempt(job: Job, launch: Launch, result: Measurement, alone: bool) -> None:
    verify_placement(launch)
    match result:
        case Outputs():
            outputs.measure(launch, result)
        case Memory():
            memory.measure(launch, result)
        case Leak():
            leak.measure(launch, result, job.budget_s)
        case Layers():
            layers.measure(launch, result)
        case Batches():
            batches.measure(launch, result, job.batches, alone)


def run(context: JobContext, job: Job) -> Measurement:
    launch = prepare(context, job.subject)
    warnings = gpu.other_processes(context.card) if context.card else []
    for alone in (False, True):
        result = RECORDS[job.kind](origin=launch.origin, in_effect=launch.in_effect, warnings=list(warnings))
        try:
            with sharing.machine(alone):
                _attempt(job, launch, result, alone)
        except StarvedError:
            if alone:
                raise
            first = f"The {job.kind} probe found too little memory beside other jobs, and ran when alone."
            continue
        except ProbeError as error:
            result.status, result.message = error.status, error.message
            if error.doubtful and not alone:
                context.log.write(f"Trying again alone, after: {error.message}\n".encode())
                first = f"The {job.kind} probe died once beside other jobs, and ran when alone: {error.message}"
                continue
        if alone and result.status == "ok" and job.kind != "batches":
            result.warnings.append(first)
        break
    return result
