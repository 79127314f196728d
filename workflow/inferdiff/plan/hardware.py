"""The kind of host that a task is planned for."""

import math
import shutil
from functools import cache

from inferdiff.config.schema import Slurm
from inferdiff.host import cards, machine, processes
from inferdiff.records.task import HostKind


@cache
def cluster_cards(partition: str | None) -> list[str]:
    if shutil.which("sinfo") is None:
        return []
    listing = processes.run(["sinfo", "-h", "-o", "%G", *([f"--partition={partition}"] if partition else [])]).stdout
    return sorted({line for line in listing.split() if "gpu" in line})


def of_cluster(slurm: Slurm, threads: int, on_cuda: bool) -> HostKind:
    """The nodes are unknown until a job runs. The judge then checks that they were of one kind."""
    partition = slurm.gpu_partition if on_cuda else slurm.cpu_partition
    card = f"{slurm.gpu_model} of {cluster_cards(partition)}" if on_cuda else None
    return HostKind(f"partition {partition}", threads, 0, card)


def of_this_machine(on_cuda: bool) -> HostKind:
    usable = cards.usable() if on_cuda else []
    card = f"{usable[0].name}, {usable[0].memory_bytes} bytes, driver {usable[0].driver}" if usable else None
    cores = min(machine.cores(), math.ceil(machine.cpu_quota() or machine.cores()))
    return HostKind(machine.cpu(), cores, round(2 * math.log2(machine.memory_bytes())), card)
