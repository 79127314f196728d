"""Times several versions against each other, round by round, until the stopping rule has its answers."""

import math
import time
from collections.abc import Callable
from contextlib import closing

from inferdiff.probes.latency.rounds import DoesNotFitError, Session, UnconfirmedHangError
from inferdiff.probes.launch import JobContext, Launch, prepare
from inferdiff.probes.placement import verify_placement
from inferdiff.records.job import PlannedTask
from inferdiff.records.timing import Round, Timing
from inferdiff.stats import sequential, stopping
from inferdiff.stats.stopping import Request
from inferdiff.store import results
from inferdiff.system import gpu_monitor
from inferdiff.system.conditions import Conditions

# From the rounds so far, the labels still alive and the rounds that the budget still holds:
# who takes part in the next, and whether past the first inference.
Policy = Callable[[list[Round], list[str], float], dict[str, bool]]
_ALTERNATED = "The versions don't fit in memory together, so processes alternated. That is less sharp."


def _resume(session: Session, stored: Timing) -> None:
    session.schedule = stored.schedule
    for label, version in stored.versions.items():
        own = session.versions[label]
        own.status, own.message = version.status, version.message
        for name in version.in_effect.__struct_fields__:
            setattr(own.in_effect, name, getattr(version.in_effect, name))
        own.usage.peak_bytes, own.usage.longest_s = version.usage.peak_bytes, version.usage.longest_s
        own.peaks |= version.peaks
    for round_ in stored.rounds:
        session.latency_s |= {label: sequential.seconds(one, "latency") for label, one in round_.items() if one.turns_s}
    covered = sum(max((one.covered for one in round_.values() if one.turns_s), default=0) for round_ in stored.rounds)
    session.place = round(covered * session.sequence_length) % session.sequence_length


def _run_rounds(
    context: JobContext,
    session: Session,
    next_round: Callable[[Timing], Request | None],
    budget_s: float,
    stored: Timing | None = None,
) -> Timing:
    conditions = Conditions()
    timing = stored or Timing(versions={}, schedule="inferences", rounds=[], budget_s=0, wall_s=0, warnings=[])
    timing.versions, timing.budget_s, timing.pause_s = session.versions, budget_s, session.pause_s
    timing.warnings += gpu_monitor.other_processes(context.gpu) if context.gpu else []
    for label in session.alive:
        with session.guarded(label):
            verify_placement(session.launches[label])
    started, earlier = time.monotonic() - timing.wall_s, len(timing.rounds)
    with closing(session):
        while request := next_round(timing):
            began = time.monotonic()
            try:
                timing.rounds.append(session.run(request, len(timing.rounds) == earlier, budget_s, started + budget_s))
            except UnconfirmedHangError:
                started += time.monotonic() - began  # the wait is not taken from the budget
                continue
            except DoesNotFitError:
                session.schedule = timing.schedule = "processes"
                timing.rounds, timing.wall_s, started, earlier = [], 0, time.monotonic(), 0
                timing.warnings.append(_ALTERNATED)
                continue
            timing.wall_s = round(time.monotonic() - started, 3)
            timing.round_s = round((time.monotonic() - began) / len(request.steady), 4)
    faults = sum(process.major_faults for round_ in timing.rounds[earlier:] for process in round_.values())
    timing.sampling_s = round(timing.sampling_s + session.sampling_s, 3)
    timing.clocks_mhz += session.watch.clocks_mhz
    seen = timing.warnings + session.watch.warnings + conditions.warnings(session.threads, faults)
    timing.warnings = list(dict.fromkeys(seen))
    return timing


def sample(
    context: JobContext,
    launches: dict[str, Launch],
    policy: Policy,
    budget_s: float,
    least_rounds: int = 1,
    fresh: bool = True,
    pause_s: float = 0,
) -> Timing:
    """A timing with a stopping rule of the caller's own. With `fresh`, every round times the start-up."""

    def next_round(timing: Timing) -> Request | None:
        alive = [label for label, version in timing.versions.items() if version.status == "ok"]
        left = len(timing.rounds) * (budget_s / timing.wall_s - 1) if timing.wall_s else math.inf
        wanted = policy(timing.rounds, alive, left)
        spent = len(timing.rounds) >= least_rounds and timing.wall_s + timing.round_s * len(wanted) / 2 > budget_s
        return Request(wanted, fresh=fresh or not timing.rounds) if wanted and not spent else None

    return _run_rounds(context, Session(launches, pause_s), next_round, budget_s)


def run(context: JobContext, planned: PlannedTask, stored: Timing | None) -> Timing:
    """Adds to the rounds of a stored timing, if those still hold."""
    launches = {label: prepare(context, subject) for label, subject in planned.task.subjects.items()}
    session = Session(launches, planned.task.settings["pause_s"])
    earlier = None
    if stored and all(results.holds(one, context.limits) for one in stored.versions.values()):
        _resume(session, earlier := stored)
    timing = _run_rounds(
        context, session, lambda timing: stopping.next_round(timing, planned), planned.budget_s, earlier
    )
    timing.finished_for = stopping.effort(planned)
    return timing
