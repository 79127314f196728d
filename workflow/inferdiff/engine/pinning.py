"""What has to be known before planning: each model's inputs, each version's lock, and a cluster's GPUs."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from inferdiff.config.config import Loaded
from inferdiff.engine import sizing
from inferdiff.envs import installed
from inferdiff.plan import build, hunt
from inferdiff.plan.records import Environment, Plan
from inferdiff.records.hunt import Suspects
from inferdiff.records.model import Model
from inferdiff.records.settings import Sources
from inferdiff.system import processes
from inferdiff.workloads.describe import describe_all, of_base


def _lock(environment: Environment) -> None:
    from inferdiff.envs import provide

    provide.lock(environment.request, environment.record.installer, environment.where, environment.peers)


def plan(loaded: Loaded, sources: Sources, cluster: bool, dry_run: bool, suspects: Suspects | None = None) -> Plan:
    """A dry run downloads nothing, and plans with the locks that there are."""
    loaded = hunt.with_models(loaded, suspects)
    gpus = _cluster_gpus(loaded.config.slurm.gpu_partition) if cluster else None
    models = guessed = describe_all(loaded, dry_run)
    if first := {name: sizing.first_sizes(model) for name, model in models.items() if model.unknown_shapes}:
        models = describe_all(loaded, dry_run, first)

    def built(loaded: Loaded, models: dict[str, Model]) -> Plan:
        return build.build(loaded, sources, models, gpus, suspects, of_base(loaded, models, dry_run))

    def locked_plan(loaded: Loaded) -> Plan:
        draft = built(loaded, models)
        unsolved = [one for one in draft.environments.values() if installed.is_unsolved(one.record)]
        if dry_run or not unsolved:
            return draft
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(_lock, unsolved))
        return built(loaded, models)

    draft = locked_plan(loaded)
    if extended := build.with_stand_ins(loaded, draft):
        draft = locked_plan(loaded := extended)
    entries, planned = loaded.config.models, draft.models_by_name
    found = {
        name: sizing.shapes_that_run(draft, name, planned.get(name), dry_run)
        for name in models
        if not entries[name].variant_of
    }
    shapes = {name: own for name, own in found.items() if own}
    # A variant takes its model's shapes, if that has any.
    has_shapes = shapes.keys() | (found.keys() - first.keys())
    shapes |= {name: first[name] for name in first if entries[name].variant_of in has_shapes}
    settled = describe_all(loaded, dry_run, shapes) if shapes else guessed
    return draft if settled == models else built(loaded, settled)


@cache
def _cluster_gpus(partition: str | None) -> list[str]:
    if shutil.which("sinfo") is None:
        return []
    listing = processes.run(["sinfo", "-h", "-o", "%G", *([f"--partition={partition}"] if partition else [])]).stdout
    return sorted({line for line in listing.split() if "gpu" in line})
