"""The kind of host that a task is planned for."""

import math
import sys

from msgspec import UNSET

from inferdiff.plan.records import Plan
from inferdiff.records.task import HostKind
from inferdiff.system import IS_PORTABLE, OS, gpus, machine


def host_kind(plan: Plan, threads: int, on_cuda: bool) -> HostKind:
    if plan.cluster:  # The nodes are unknown until a job runs. The gate then checks that they were of one kind.
        slurm = plan.config.slurm
        partition = slurm.gpu_partition if on_cuda else slurm.cpu_partition
        return HostKind(
            f"partition {partition}", threads, 0, f"{slurm.gpu_model} of {plan.cluster_gpus}" if on_cuda else None
        )
    usable = gpus.usable() if on_cuda else []
    gpu = f"{usable[0].name}, {usable[0].memory_bytes} bytes, driver {usable[0].driver}" if usable else None
    cores = min(machine.cores(), math.ceil(OS.cpu_quota() or machine.cores()))
    system = sys.platform if IS_PORTABLE else UNSET
    return HostKind(OS.cpu(), cores, round(2 * math.log2(machine.memory_bytes())), gpu, system)
