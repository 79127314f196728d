"""The comparator of `status`. A status belongs to one probe at one setting, and is compared with that alone."""

from collections.abc import Iterator
from typing import NamedTuple

from inferdiff import words
from inferdiff.probes.pair import Pair, Side
from inferdiff.probes.registry import PROBES
from inferdiff.records.finding import Observation
from inferdiff.records.measurement import Attempt
from inferdiff.records.names import Status

# `unavailable` comes first: a probe that could not prove its target makes the others' figures suspect.
_WORST_FIRST: tuple[Status, ...] = ("unavailable", "crashed", "out_of_memory", "timeout", "failed", "ok")


class Failure(NamedTuple):
    probe: str
    setting: str
    attempt: Attempt

    def __str__(self) -> str:
        what = f"{words.STATUSES[self.attempt.status]} {self.setting}".strip()
        return f"{what}: {words.first_line(self.attempt.message)}"


def is_worse(before: Status, after: Status) -> bool:
    return before == "ok" and after not in ("ok", "unavailable")


def _attempts(side: Side) -> dict[tuple[str, str], Attempt]:
    """By probe and setting. The case's own status stands first, under no probe's name."""
    found = {("", ""): Attempt(side.case.status, side.case.message)}
    for name, measurement in side.measurements.items():
        when = PROBES[name].when
        # A probe that is there to look for growth measures running out of memory itself.
        own = [aspect.name for aspect in PROBES[name].aspects if when and measurement.status == "out_of_memory"]
        found[name, when] = Attempt(measurement.status, measurement.message, aspect=next(iter(own), None))
        found |= {(name, setting): tried for setting, tried in measurement.attempts.items()}
    return found


def describe(side: Side) -> None:
    case, measurements = side.case, side.measurements
    plain = [one for name, one in measurements.items() if not PROBES[name].when] or list(measurements.values())
    if plain:
        worst = min(plain, key=lambda one: _WORST_FIRST.index(one.status))
        case.status, case.message = worst.status, worst.message
    if case.status == "unavailable":
        return
    case.not_measured = {name: one.message or one.status for name, one in measurements.items() if one.status != "ok"}
    attempts = (tried for one in measurements.values() for tried in one.attempts.values())
    case.failed_samples = sorted({tried.sample or "" for tried in attempts if tried.status != "ok"})
    failures = [Failure(*key, tried) for key, tried in side.once(_attempts).items() if is_worse("ok", tried.status)]
    # Its failure at a shape or a batch size is told with those, and the baseline may share it harmlessly.
    for failure in [failure for failure in failures if not failure.attempt.sample][:1]:
        case.observations.append(Observation("fails", f"It {failure}"))


def new_failures(sound: Side, other: Side, left_out: list[str]) -> Iterator[Failure]:
    """Where `sound` ran and `other` did not. A setting that a probe never reached has that probe's own status."""
    theirs = other.once(_attempts)
    for (probe, setting), before in sound.once(_attempts).items():
        after = theirs.get((probe, setting)) or theirs.get((probe, PROBES[probe].when if probe else ""))
        if after and is_worse(before.status, after.status) and after.sample not in left_out:
            yield Failure(probe, setting, after)


def compare(pair: Pair) -> None:
    (a, b), left_out = pair.cases, pair.cross_check.left_out if pair.cross_check else []
    if missing := next((case for case in (b, a) if case.status == "unavailable"), None):
        pair.add(
            "status", "inconclusive", f"{missing.version} was not measured, because {words.first_line(missing.message)}"
        )
    elif broken := list(new_failures(pair.baseline, pair.candidate, left_out)):
        # A probe's failure as a whole repeats one at a setting, which says more.
        first = next((one for one in broken if one.attempt.sample and not one.attempt.aspect), broken[0])
        aspects = {failure.attempt.aspect for failure in broken}
        follows = aspects.pop() if len(aspects) == 1 else None
        shown = broken[0] if b.status != "ok" else first
        pair.witnesses["status"] = first.probe
        pair.add("status", "regressed", f"it now {shown}", worst_sample=first.attempt.sample, follows=follows)
    elif a.status != "ok" and b.status == "ok":
        pair.add("status", "improved", f"it now runs, where {pair.names[0]} {words.STATUSES[a.status]}")
    elif mended := next(new_failures(pair.candidate, pair.baseline, []), None):
        pair.add("status", "improved", f"it no longer {mended}")
    else:
        partly = any(tried.status == "ok" for tried in pair.candidate.once(_attempts).values())
        what = "both run" if b.status == "ok" else "both fail in the same places" if partly else "neither runs"
        pair.add("status", "same", what)
