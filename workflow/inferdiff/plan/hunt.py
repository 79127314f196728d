"""Plans a hunt: first the shards of its search, and then its suspects as ordinary models."""

import msgspec

from inferdiff.config.config import DEFAULTS, Loaded
from inferdiff.config.schema import ModelEntry, Timing
from inferdiff.errors import UserError
from inferdiff.files import digest
from inferdiff.plan import hardware
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.probes.registry import PROBE_OF
from inferdiff.records.hunt import Shard, Suspects
from inferdiff.records.job import PlannedTask
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Limits
from inferdiff.records.task import Task
from inferdiff.store import results

# Each process of the search starts on a model that every release runs, which also proves that the target works.
STARTER = "hunt-starter"
_SHARDS, _SHARDS_ON_A_CLUSTER = 2, 8
_MEMORY_MB = 900  # for each version, and once more for the generator
_TIMING_BUDGET_S = 15.0  # a suspect is at least a quarter slower, which takes few rounds to confirm
# No generated model comes near these, unless a faulty release hangs on it or would take all of the machine's memory.
_LIMITS = Limits(timeout_s=60, memory_mb=4000)
_PROTOCOL = 5  # Raise it when the search would find other leads, or a seed would give other models.


def with_models(loaded: Loaded, suspects: Suspects | None) -> Loaded:
    """The config with the hunt's models. Those of the default config give way, and the user's own stay."""
    config = loaded.config
    if config.hunt is None:
        return loaded
    models = {} if loaded.origins["models"] == DEFAULTS else dict(config.models)
    if not models and config.limits == Limits() and not any(map(on_cuda, config.targets or ())):
        config = msgspec.structs.replace(config, limits=_LIMITS)
    models[STARTER] = ModelEntry(builtin="prelu", targets=config.targets or ["cpu"])
    timing = Timing(min(config.timing.budget_s, _TIMING_BUDGET_S)) if config.timing == Timing() else None
    for suspect in suspects.suspects if suspects else ():
        models[suspect.name] = ModelEntry(
            path=suspect.lead.model,
            samples=[suspect.lead.samples],
            threads=suspect.lead.threads,
            frameworks=[suspect.framework],
            targets=[suspect.target],
            probes=[PROBE_OF.get(suspect.lead.aspect, PROBE_OF["outputs"]).name],
            timing=timing,
        )
    origins = loaded.origins | {"models": loaded.origins["hunt"]}
    return msgspec.structs.replace(loaded, config=msgspec.structs.replace(config, models=models), origins=origins)


def _add_shards(plan: Plan, cases: list[PlannedCase]) -> None:
    config, first = plan.config, cases[0]
    assert config.hunt is not None
    cuda = on_cuda(first.target)
    count = config.hunt.shards or (_SHARDS_ON_A_CLUSTER if plan.cluster else 1 if cuda else _SHARDS)
    operators = sorted({name.lower() for name in config.hunt.names})
    for index in range(count):
        task = Task(
            kind="search",
            protocol=_PROTOCOL,
            # Two cores on a cluster, since half of the models run with two threads.
            subjects={
                case.version: msgspec.structs.replace(case.subject, threads=2 if plan.cluster else 1)
                for case in cases
                if case.subject
            },
            host=hardware.host_kind(plan, 2, cuda),
            tolerance=digest(config.tolerance),
            shard=Shard(index, count, config.hunt.seed, operators),
        )
        planned = PlannedTask(
            task=task,
            result=results.path(task, first.framework, f"shard{index + 1}"),
            title=f"search {index + 1} of {count} in {first.framework}, {first.target}",
            model=f"shard{index + 1}",
            version=first.framework,
            tolerance=config.tolerance,
            memory_mb=_MEMORY_MB * (len(task.subjects) + 1),
            seconds=config.hunt.budget_s,
            budget_s=config.hunt.budget_s,
        )
        plan.searches[planned.result] = planned


def add_search(plan: Plan, loaded: Loaded) -> None:
    """Turns the cases of the starter model into the shards of the search. They are never judged."""
    if plan.config.hunt is None:
        return
    for framework, versions in plan.config.frameworks.items():
        if len(versions) < 2:
            raise UserError(
                f"{loaded.where('frameworks', framework)}: a hunt compares versions, and this has only one. "
                f"Name at least two, oldest first, or leave {framework} out."
            )
    lines: dict[tuple[str, str], list[PlannedCase]] = {}
    for case in plan.cases:
        if case.model == STARTER:
            lines.setdefault((case.framework, case.target), []).append(case)
    plan.cases = [case for case in plan.cases if case.model != STARTER]
    for cases in lines.values():
        plan.unsearched += [case for case in cases if case.skipped]
        if sum(case.subject is not None for case in cases) > 1:
            _add_shards(plan, cases)
