"""What has to be known before planning: each model's inputs, and each version's lock."""

from concurrent.futures import ThreadPoolExecutor

from inferdiff.config.config import Loaded
from inferdiff.envs import installed
from inferdiff.plan import build, hunt
from inferdiff.plan.records import Environment, Plan
from inferdiff.records.hunt import Suspects
from inferdiff.records.settings import Sources
from inferdiff.workloads.describe import describe_all


def _lock(environment: Environment) -> None:
    from inferdiff.envs import provide

    provide.lock(environment.request, environment.record.installer, environment.where)


def plan(loaded: Loaded, sources: Sources, cluster: bool, dry_run: bool, suspects: Suspects | None = None) -> Plan:
    """A dry run downloads nothing, and plans with the locks that there are."""
    loaded = hunt.with_models(loaded, suspects)
    models = describe_all(loaded, dry_run)
    draft = build.build(loaded, sources, models, cluster, suspects)
    unsolved = [one for one in draft.environments.values() if installed.is_unsolved(one.record)]
    if dry_run or not unsolved:
        return draft
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_lock, unsolved))
    return build.build(loaded, sources, models, cluster, suspects)
