"""The kind of host that a task is planned for."""

import math
import shutil
from functools import cache

from inferdiff.config.schema import Slurm
from inferdiff.records.task import HostKind
from inferdiff.system import OS, gpus, machine, processes


@cache
def cluster_gpus(partition: str | None) -> list[str]:
    if shutil.which("sinfo") is None:
        return []
    listing = processes.run(["sinfo", "-h", "-o", "%G", *([f"--partition={partition}"] if partition else [])]).stdout
    return sorted({line for line in listing.split() if "gpu" in line})


def of_cluster(slurm: Slurm, threads: int, on_cuda: bool) -> HostKind:
    """The nodes are unknown until a job runs. The judge then checks that they were of one kind."""
    partition = slurm.gpu_partition if on_cuda else slurm.cpu_partition
    gpu = f"{slurm.gpu_model} of {cluster_gpus(partition)}" if on_cuda else None
    return HostKind(f"partition {partition}", threads, 0, gpu)


def of_this_machine(on_cuda: bool) -> HostKind:
    usable = gpus.usable() if on_cuda else []
    gpu = f"{usable[0].name}, {usable[0].memory_bytes} bytes, driver {usable[0].driver}" if usable else None
    cores = min(machine.cores(), math.ceil(OS.cpu_quota() or machine.cores()))
    return HostKind(OS.cpu(), cores, round(2 * math.log2(machine.memory_bytes())), gpu)
