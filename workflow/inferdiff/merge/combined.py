"""The verdict of several machines: each one's own checks, and those on the outputs across them."""

from msgspec import Struct, structs

from inferdiff import words
from inferdiff.files import slug
from inferdiff.gate import accept, series
from inferdiff.gate.outcome import Outcome, answer_of
from inferdiff.merge import outputs
from inferdiff.merge.machines import Machine
from inferdiff.records import finding as records
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Check

PAGES = "machines"  # the folder with each machine's own page


class Combined(Struct):
    machines: list[Machine]
    across: list[outputs.Across]
    findings: Findings
    outcome: Outcome  # whose findings are by machine and id
    exit_code: int

    @property
    def unknown(self) -> list[Finding]:
        return [one for own in self.across for one in own.findings.values() if one.verdict == "inconclusive"]

    @property
    def differences(self) -> list[Finding]:
        return [one for own in self.across for one in own.findings.values() if one.verdict == "regressed"]


def _check(finding: Finding) -> Check:
    return Check(
        model=finding.model,
        framework=finding.framework,
        target=finding.target,
        aspect=finding.aspect,
        baseline=finding.baseline,
        candidate=finding.candidate,
        answer=answer_of(finding)[0],
        reason=finding.summary,
        finding=finding.id,
        machine=finding.machine,
    )


def _warnings(machines: list[Machine], across: list[Finding]) -> list[str]:
    first, differences = machines[0], [one for one in across if one.verdict == "regressed"]
    own = first.kept.bundle.variables
    other = [name for name in own if any(one.kept.bundle.variables.get(name) != own[name] for one in machines)]
    warnings = [f"The `env` of {words.listed(other)} is not the same on every machine."] * bool(other)
    imported: dict[tuple[str, str], dict[str, str]] = {}
    for machine in machines:
        for key, release in series.releases(machine.findings).items():
            imported.setdefault(key, {}).setdefault(release.partition("-")[0], machine.name)
    for key, releases in imported.items():
        where = words.listed(f"{release} on {name}" for release, name in releases.items())
        warnings += [f"{words.version(*key)} is {where}."] * (len(releases) > 1)
    for at, rule in enumerate(first.kept.bundle.accept):
        if rule.machine and not any(accept.matches(rule, one, first.findings) for one in differences):
            warnings.append(f"accept[{at}] ({rule.model}, on {rule.machine}) matches no difference between machines.")
    return warnings


def of(machines: list[Machine], command: str) -> Combined:
    across = outputs.compare(machines)
    compared = [finding for one in across for finding in one.findings.values()]
    gate = machines[0].kept.bundle.gate
    own_checks = list(map(_check, compared)) if "outputs" in gate.aspects else []
    checks = [structs.replace(check, machine=one.name) for one in machines for check in one.outcome.checks] + own_checks
    found = [structs.replace(each, machine=one.name) for one in machines for each in one.findings.findings] + compared
    first = machines[0].findings
    findings = Findings(
        inferdiff=first.inferdiff,
        command=command,
        config=first.config,
        versions=first.versions,
        inputs={name: used for one in machines for name, used in one.findings.inputs.items()},
        cases=[structs.replace(case, machine=one.name) for one in machines for case in one.findings.cases],
        findings=found,
        side_by_side=[],
        warnings=_warnings(machines, compared),
        checks=checks,
        machines=[
            records.Machine(one.name, one.run, one.outcome.exit_code, f"{PAGES}/{at + 1}-{slug(one.name)}.html")
            for at, one in enumerate(machines)
        ],
    )
    by_id = {f"{one.name}{name}": each for one in machines for name, each in one.outcome.findings.items()}
    outcome = Outcome(checks, by_id | {f"{one.machine}{one.id}": one for one in compared}, bool(gate.aspects))
    codes = [one.outcome.exit_code for one in machines] + [Outcome(own_checks, {}, gated=False).exit_code]
    return Combined(machines, across, findings, outcome, 1 if 1 in codes else max(codes))
