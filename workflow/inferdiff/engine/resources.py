"""What each job asks the scheduler for."""

import math

from inferdiff.plan.records import Plan
from inferdiff.records.job import Job

LOCAL = ("mem_mb", "gpu", "cpus")
CLUSTER = ("mem_mb", "gpu", "gpu_model", "runtime", "slurm_partition", "slurm_account", "slurm_extra")
LAST_ATTEMPT = 3
_SUPERVISOR_MB = 500


def memory_mb(plan: Plan, job: Job, attempt: int) -> int:
    """With a limit, it is more than that, so that the probe's own limit trips before SLURM's."""
    limit = plan.config.limits.memory_mb
    if not plan.cluster:
        return min(job.memory_mb, limit * job.processes) if limit else job.memory_mb
    one_process = math.ceil(1.2 * limit) if limit else 0
    together = job.memory_mb if job.timed or not limit else 0
    return (max(one_process, together) + _SUPERVISOR_MB) << (attempt - 1)


def _place(plan: Plan, on_cuda: bool) -> dict[str, object]:
    slurm = plan.config.slurm
    return {
        "slurm_account": slurm.account,
        "slurm_partition": slurm.gpu_partition if on_cuda else slurm.cpu_partition,
    }


def of(plan: Plan, job: Job, attempt: int) -> dict[str, object]:
    config = plan.config
    wanted: dict[str, object] = {"mem_mb": memory_mb(plan, job, attempt), "gpu": int(job.on_cuda) or None}
    if not plan.cluster:
        # Timing on the CPU wants every core. More jobs than cores would only blur each other's figures.
        return wanted | {"cpus": 1 << 16 if job.timed and not job.on_cuda else job.threads}
    # Enough for every version to hang and to confirm that, and for the work itself.
    hangs = 2 * job.processes if job.timed else 2
    if job.on_cuda:
        hangs *= 2  # the proof of placement gets the time of a load and three inferences
    seconds = 600 + 3 * job.budget_s + 1.1 * hangs * config.limits.timeout_s
    wanted |= _place(plan, job.on_cuda) | {"runtime": math.ceil(seconds / 60) << (attempt - 1)}
    if job.on_cuda:
        wanted["gpu_model"] = config.slurm.gpu_model
    elif job.timed and config.slurm.exclusive:
        wanted["slurm_extra"] = "'--exclusive'"
    return wanted


def of_build(plan: Plan, cores: int, attempt: int) -> dict[str, object]:
    memory: dict[str, object] = {"mem_mb": 1500 * cores << (attempt - 1)}
    return memory | (
        _place(plan, on_cuda=False) | {"runtime": 90 << (attempt - 1)} if plan.cluster else {"cpus": cores}
    )
