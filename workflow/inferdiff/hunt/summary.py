"""Sums a hunt up once its suspects are judged: the confirmed causes, and the map of operators."""

from inferdiff import words
from inferdiff.hunt import outline
from inferdiff.plan.records import Plan
from inferdiff.records.finding import Finding
from inferdiff.records.hunt import Cause, Cell, Coverage, HuntSummary, OperatorMap, Suspect, Tally

# Silently wrong results come first, since nothing else would tell the user of them.
_WORST_FIRST = ("outputs", "status", "leak", "latency", "peak_memory")


def _confirmation(suspect: Suspect, findings: list[Finding]) -> Finding | None:
    lead = suspect.lead
    wanted = (suspect.name, lead.baseline, lead.candidate, "regressed")
    regressed = [one for one in findings if (one.model, one.baseline, one.candidate, one.verdict) == wanted]
    # A stray write can give wrong outputs in one process and a crash in the next.
    aspects = ("status", "outputs") if lead.aspect in ("status", "outputs") else (lead.aspect,)
    return next((finding for finding in regressed if finding.aspect in aspects), None)


def _cause(suspect: Suspect, finding: Finding) -> Cause:
    return Cause(
        framework=suspect.framework,
        baseline=finding.baseline,
        candidate=finding.candidate,
        aspect=finding.aspect,
        operators=suspect.lead.operators,
        model=suspect.lead.model,
        finding=finding.id,
        target=suspect.target,
        threads=suspect.lead.threads,
        also=suspect.lead.also,
        sightings=suspect.lead.sightings,
        steps=outline.steps(suspect.lead.model),
    )


def _cell(tally: Tally, regressed: bool, is_named: bool) -> Cell:
    if regressed:
        return "regressed"
    if tally.differed or is_named:
        return "differs"
    if tally.compared:
        return "no_difference"
    return "runs" if tally.ran else "not_supported" if tally.failed else "not_tried"


def _map(coverage: Coverage, operators: list[str], versions: list[str], causes: list[Cause]) -> OperatorMap:
    own = [cause for cause in causes if (cause.framework, cause.target) == (coverage.framework, coverage.target)]
    regressed = {(cause.candidate, operator) for cause in own for operator in cause.operators}
    named = {(cause.candidate, operator) for cause in own for others in cause.also for operator in others}
    seen = {operator for tallies in coverage.tallies.values() for operator in tallies}
    cells = {
        operator: [
            _cell(
                coverage.tallies.get(version, {}).get(operator, Tally()),
                (version, operator) in regressed,
                (version, operator) in named,
            )
            for version in versions
        ]
        for operator in sorted(seen.union(operators, (operator for _, operator in regressed | named)))
    }
    return OperatorMap(framework=coverage.framework, target=coverage.target, versions=versions, cells=cells)


def _gaps(plan: Plan, coverages: list[Coverage]) -> list[str]:
    missing = [(case.framework, case.version, case.target, case.skipped[1]) for case in plan.unsearched if case.skipped]
    gaps = []
    for coverage in coverages:
        missing += [
            (coverage.framework, version, coverage.target, why) for version, why in coverage.unavailable.items()
        ]
        ran = any(tally.ran for tallies in list(coverage.tallies.values())[:-1] for tally in tallies.values())
        if not (ran or coverage.unavailable):
            name = words.version(coverage.framework, plan.config.frameworks[coverage.framework][0].name)
            gaps.append(f"{name} on {coverage.target} ran none of the generated models, so nothing was compared.")
    return gaps + [
        f"{words.version(framework, version)} on {target} was not searched, because {words.first_line(reason)}"
        for framework, version, target, reason in missing
    ]


def sum_up(plan: Plan, findings: list[Finding]) -> HuntSummary | None:
    found = plan.suspects
    if found is None:
        return None
    judged = [(suspect, _confirmation(suspect, findings)) for suspect in found.suspects]
    confirmed = [(suspect, finding) for suspect, finding in judged if finding]
    confirmed.sort(
        key=lambda pair: (_WORST_FIRST.index(pair[1].aspect), -(pair[1].ratio or 0), -pair[0].lead.sightings)
    )
    causes = [_cause(suspect, finding) for suspect, finding in confirmed]
    maps = [
        _map(coverage, found.operators, [entry.name for entry in plan.config.frameworks[coverage.framework]], causes)
        for coverage in found.coverage
    ]
    covered = {operator for coverage in found.coverage for tallies in coverage.tallies.values() for operator in tallies}
    return HuntSummary(
        tried=sum(coverage.tried for coverage in found.coverage),
        operators_covered=len(covered),
        causes=causes,
        searched_s=round(found.spent_s, 1),
        unconfirmed=len(judged) - len(confirmed),
        left_out=found.left_out,
        dismissed=found.dismissed,
        maps=maps,
        gaps=_gaps(plan, found.coverage),
        results=list(plan.searches),
    )
