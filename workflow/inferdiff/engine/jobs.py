"""Groups tasks into jobs, so that a framework is imported once for many small models."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from inferdiff.engine import resources
from inferdiff.engine.kinds import RULES
from inferdiff.files import slug
from inferdiff.plan.records import Plan
from inferdiff.records.job import Job, PlannedTask

T = TypeVar("T")
_JOB_S = 30  # small enough to spread over a cluster, and large enough to make a job's start negligible


def parts(items: Iterable[T], seconds: Callable[[T], float], most_s: float) -> Iterator[list[T]]:
    part: list[T] = []
    total_s = 0.0
    for item in items:
        if part and total_s + seconds(item) > most_s:
            yield part
            part, total_s = [], 0
        part.append(item)
        total_s += seconds(item)
    if part:
        yield part


def name_of(models: list[str]) -> str:
    """`prelu+3` is prelu and the three models after it."""
    return slug(models[0]) + (f"+{len(models) - 1}" if len(models) > 1 else "")


def group(plan: Plan, tasks: Iterable[PlannedTask]) -> list[Job]:
    alike: dict[tuple[str, str], list[PlannedTask]] = {}
    for planned in tasks:
        folder = f"{slug(planned.version or 'all')}/{planned.task.subject.target}"
        alike.setdefault((RULES.get(planned.task.kind, planned.task.kind), folder), []).append(planned)
    config, jobs = plan.config, []
    for (rule, folder), members in alike.items():
        by_model: dict[str, list[PlannedTask]] = {}
        for planned in members:
            by_model.setdefault(planned.model, []).append(planned)
        most_s = 0 if not members[0].version or members[0].task.shard else _JOB_S
        for part in parts(by_model.values(), lambda own: sum(planned.seconds for planned in own), most_s):
            job = Job(
                rule=rule,
                name=f"{folder}/{name_of([own[0].model for own in part])}",
                tasks=[planned for own in part for planned in own],
                limits=config.limits,
                leak_budget_s=config.leak.budget_s,
                installer=config.installer,
                cache=plan.cache,
                cluster=plan.cluster,
            )
            job.most_memory_mb = resources.memory_mb(plan, job, resources.LAST_ATTEMPT) if plan.cluster else 0
            jobs.append(job)
    return jobs
