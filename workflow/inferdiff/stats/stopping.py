"""When a timing has sampled enough."""

from inferdiff.records.job import PlannedTask
from inferdiff.records.timing import Timing


def is_finished(timing: Timing, planned: PlannedTask) -> bool:
    return timing.budget_s >= planned.budget_s
