"""What has to be known before planning: each model's inputs, each version's lock, and a cluster's GPUs."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from inferdiff.config.config import Loaded
from inferdiff.envs import installed
from inferdiff.plan import build, hunt
from inferdiff.plan.records import Environment, Plan
from inferdiff.records.hunt import Suspects
from inferdiff.records.settings import Sources
from inferdiff.system import processes
from inferdiff.workloads.describe import describe_all


def _lock(environment: Environment) -> None:
    from inferdiff.envs import provide

    provide.lock(environment.request, environment.record.installer, environment.where)


def plan(loaded: Loaded, sources: Sources, cluster: bool, dry_run: bool, suspects: Suspects | None = None) -> Plan:
    """A dry run downloads nothing, and plans with the locks that there are."""
    loaded = hunt.with_models(loaded, suspects)
    models = describe_all(loaded, dry_run)
    gpus = _cluster_gpus(loaded.config.slurm.gpu_partition) if cluster else None
    draft = build.build(loaded, sources, models, gpus, suspects)
    unsolved = [one for one in draft.environments.values() if installed.is_unsolved(one.record)]
    if dry_run or not unsolved:
        return draft
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_lock, unsolved))
    return build.build(loaded, sources, models, gpus, suspects)


@cache
def _cluster_gpus(partition: str | None) -> list[str]:
    if shutil.which("sinfo") is None:
        return []
    listing = processes.run(["sinfo", "-h", "-o", "%G", *([f"--partition={partition}"] if partition else [])]).stdout
    return sorted({line for line in listing.split() if "gpu" in line})
