"""Decides which leads share a cause, and which of them the ordinary probes confirm."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import msgspec

from inferdiff.files import read_record
from inferdiff.records.hunt import Coverage, Lead, Searched, Suspect, Suspects, Tally
from inferdiff.records.job import PlannedTask
from inferdiff.records.names import Target

# Confirming a time, a peak or a leak takes seconds, so each framework gets only so many for each aspect.
_COSTLY = ("latency", "peak_memory", "leak")
_FEWEST_COSTLY, _SEARCH_PER_COSTLY_S = 8, 10


def alike(first: Lead, second: Lead) -> bool:
    return all(getattr(first, key) == getattr(second, key) for key in ("baseline", "candidate", "aspect", "symptom"))


def explains(known: Lead, sighting: Lead) -> bool:
    """Whether the sighting's model holds what is known to go wrong in that way."""
    if not alike(known, sighting) or known.threads != sighting.threads:
        return False
    held = [set(operators) for operators in (sighting.operators, *sighting.also)]
    return any(set(operators) <= whole for operators in (known.operators, *known.also) for whole in held)


def share_a_cause(first: Lead, second: Lead) -> bool:
    """For two shrunk models: the same symptom from the same operators, or an error from the same line of source."""
    same_line = first.located and alike(first, second)
    return same_line or explains(first, second) or explains(second, first)


def simplicity(lead: Lead) -> tuple[int, float]:
    """The lowest stands for its cause: the fewest nodes, then the operators that most real models have."""
    return lead.nodes, -lead.commonness


def combined(leads: list[Lead]) -> Lead:
    best = min((lead for lead in leads if lead.folder), key=lambda lead: (simplicity(lead), -(lead.ratio or 0)))
    others = {tuple(operators) for lead in leads for operators in (lead.operators, *lead.also)}
    also = [list(operators) for operators in sorted(others) if not set(best.operators) <= set(operators)]
    return msgspec.structs.replace(best, also=also, sightings=sum(lead.sightings for lead in leads))


def _merged(leads: Iterable[Lead]) -> list[Lead]:
    groups: list[Lead] = []
    for lead in leads:
        related = [known for known in groups if share_a_cause(known, lead)]
        groups = [known for known in groups if known not in related] + [combined([*related, lead])]
    return groups


def _affordable(leads: list[Lead], searched_s: float) -> list[Lead]:
    """All cheap leads, and of the costly ones those with the largest changes."""
    room = _FEWEST_COSTLY + searched_s / _SEARCH_PER_COSTLY_S
    taken: Counter[str] = Counter()
    kept = []
    for lead in sorted(leads, key=lambda lead: -(lead.ratio or 0)):
        taken[lead.aspect] += 1
        if lead.aspect not in _COSTLY or taken[lead.aspect] <= room:
            kept.append(lead)
    return kept


def _coverage(shards: list[Searched]) -> Coverage:
    tallies: dict[str, dict[str, Tally]] = {}
    for shard in shards:
        for version, by_operator in shard.tallies.items():
            totals = tallies.setdefault(version, {})
            for operator, tally in by_operator.items():
                pairs = zip(*map(msgspec.structs.astuple, (totals.get(operator, Tally()), tally)), strict=True)
                totals[operator] = Tally(*map(sum, pairs))
    return Coverage(
        framework=shards[0].framework,
        target=shards[0].target,
        tried=sum(shard.tried for shard in shards),
        tallies=tallies,
        unavailable={version: reason for shard in shards for version, reason in shard.unavailable.items()},
    )


def suspects(searches: Iterable[PlannedTask]) -> Suspects:
    shards = [read_record(Path(planned.result), Searched) for planned in searches]
    found: dict[str, Suspect] = {}
    coverage, left_out = [], 0
    for framework, target in dict.fromkeys((shard.framework, shard.target) for shard in shards):
        own = [shard for shard in shards if (shard.framework, shard.target) == (framework, target)]
        leads = _merged(lead for shard in own for lead in shard.leads)
        kept = _affordable(leads, sum(shard.spent_s for shard in own))
        left_out += len(leads) - len(kept)
        coverage.append(_coverage(own))
        for lead in kept:
            name = "-".join([*lead.operators[:3], Path(lead.folder).name[:6]])
            while name in found:  # the same model, for another framework, version or aspect
                name += "x"
            found[name] = Suspect(name=name, framework=framework, target=cast(Target, target), lead=lead)
    return Suspects(
        suspects=list(found.values()),
        left_out=left_out,
        timed=sum(shard.timed for shard in shards),
        spent_s=sum(shard.spent_s for shard in shards),
        operators=sorted({operator for shard in shards for operator in shard.operators}),
        coverage=coverage,
        dismissed=dict(sum((Counter(shard.dismissed) for shard in shards), Counter())),
    )
