"""What the reader should know beside the regressions: improvements, problems, gaps and warnings."""

import re

from msgspec import Struct

from inferdiff import words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.gate.outcome import Outcome
from inferdiff.probes.registry import TITLES
from inferdiff.records.finding import Case, Finding, Findings, Run
from inferdiff.report.causes import Cause, sized_aspect

_HARMLESS = ("retained", "shape_cache", "random_outputs")
_LARGE_GAIN = 0.8  # a ratio that is worth telling even where its interval still reaches 1


class Improvement(Struct):
    """Those of one pair of versions."""

    findings: list[Finding]

    @property
    def size(self) -> float:
        """Lower is larger. A fault that is mended has no ratio, and comes first."""
        return min(min(ratio, 1 / ratio) if (ratio := finding.ratio) else 0 for finding in self.findings)

    @property
    def sentence(self) -> str:
        parts = [
            ("probably " * (finding.verdict != "improved") + sized_aspect(finding)) if finding.ratio else what(finding)
            for finding in self.findings
        ]
        return f"{words.pair(self.findings[0])}: {'; '.join(part.rstrip('.') for part in parts)}."


class Problem(Struct):
    """An observation, and the cases that it holds for."""

    cases: list[Case]
    summary: str = ""
    everywhere: bool = False
    blames_inputs: bool = False  # it fails everywhere, on inputs that we made up
    expected: bool = False

    @property
    def heading(self) -> str:
        if self.expected:
            return "Expected failures"
        if self.blames_inputs:
            return "Models that may need real inputs"
        return f"Problems in {'every version' if self.everywhere else 'some versions'}"

    @property
    def sentence(self) -> str:
        case = self.cases[-1]
        title = FRAMEWORKS[case.framework].title
        names = words.listed(member.version for member in self.cases)
        versions = f"every version of {title}" if self.everywhere else f"{title} {names}"
        return f"{case.model} on {versions}{words.on_target(case.target)}: {self.summary}"


def what(finding: Finding) -> str:
    """Its summary, without the model and the versions."""
    return finding.summary.removeprefix(f"{words.pair(finding)}: ")


def _is_gain(finding: Finding) -> bool:
    likely = finding.verdict == "inconclusive" and finding.no_worse and (finding.ratio or 1) <= _LARGE_GAIN
    return finding.verdict == "improved" or likely


def improvements(findings: Findings) -> list[Improvement]:
    """Largest first. Each is told for the whole range of versions, or else for the step that brought it."""
    found = []
    for line in series.collect(findings):
        told: set[str] = set()
        overall = (line.baseline, list(line.cases)[-1])
        for pair in sorted(line.pairs, key=lambda pair: pair != overall):
            gains = [
                finding for aspect, finding in line.pairs[pair].items() if aspect not in told and _is_gain(finding)
            ]
            told |= {finding.aspect for finding in gains}
            found += [Improvement(gains)] if gains else []
    return sorted(found, key=lambda improvement: improvement.size)


def problems(findings: Findings) -> dict[str, list[Problem]]:
    """By heading, what is wrong with a version whatever it is compared with, unless a finding already says it."""
    told = {
        (*series.key(finding), finding.candidate, finding.aspect)
        for finding in findings.findings
        if finding.verdict == "regressed"
    }
    told |= {
        (*series.key(finding), version, "blank_outputs")
        for finding in findings.findings
        if (finding.aspect, finding.verdict) == ("outputs", "inconclusive")
        for version in (finding.baseline, finding.candidate)
    }
    groups: dict[tuple[str, ...], Problem] = {}
    for case in findings.cases:
        for observation in case.observations:
            aspect = {"fails": "status", "thread_outputs": "outputs", "mixed_answers": "outputs"}.get(
                observation.kind, observation.kind
            )
            if observation.kind not in _HARMLESS and (*series.key(case), case.version, aspect) not in told:
                group = groups.setdefault((*series.key(case), observation.kind), Problem([]))
                if not group.cases or group.cases[-1] is not case:
                    group.cases.append(case)
                    group.summary, group.expected = observation.summary, observation.expected
                group.everywhere = len(group.cases) == len(findings.versions[case.framework])
    running = {case.model for case in findings.cases if case.status == "ok"}
    found: dict[str, list[Problem]] = {}
    for problem in sorted(groups.values(), key=lambda problem: (problem.expected, not problem.everywhere)):
        model = problem.cases[0].model
        made_up = any(used.made_up for used in findings.inputs.get(model, []))
        problem.blames_inputs = made_up and model not in running
        found.setdefault(problem.heading, []).append(problem)
    return found


def _gaps(findings: Findings) -> list[str]:
    """What was not measured, once for each reason. A warning tells of a model that could not be prepared."""
    reasons: dict[tuple[str, str], dict[str, list[str]]] = {}
    for case in findings.cases:
        if case.status == "unavailable" and case.message not in findings.warnings:
            reason = (case.target, words.first_line(case.message))
            reasons.setdefault(reason, {}).setdefault(case.framework, []).append(case.version)
    return [
        f"{target} on {'; '.join(words.version(name, words.listed(versions)) for name, versions in who.items())}: {why}"
        for (target, why), who in reasons.items()
    ]


def _guesses(findings: Findings) -> list[str]:
    return [
        f"{model}, input {used.name}: {used.shape}, with {', '.join(used.guessed)}"
        for model, inputs in findings.inputs.items()
        for used in inputs
        if used.guessed
    ]


def _made_up(findings: Findings) -> list[str]:
    """A verdict holds for the inputs that were run."""
    listed = {
        model: [f"{used.name} ({used.values})" for used in inputs if used.made_up]
        for model, inputs in findings.inputs.items()
    }
    lines = [f"{model}: {words.listed(inputs)}." for model, inputs in listed.items() if inputs and not findings.hunt]
    return [f"{line} Real inputs, given as `samples`, prove more." for line in lines[:1]] + lines[1:]


def _warnings(findings: Findings) -> list[str]:
    """Those about the config first. Warnings that differ only in a share of the machine are told once."""
    measured: dict[str, str] = {}
    for case in findings.cases:
        for warning in case.warnings:
            measured.setdefault(re.sub(r"\S+%|\S+ of \d+ cores", "", warning), warning)
    return list(dict.fromkeys([*findings.warnings, *measured.values()]))


def _other_bisections(findings: Findings, causes: list[Cause]) -> list[str]:
    """Those that belong to no regression of this report."""
    return [
        f"{known.model} on {words.version(known.framework, known.last_good)} → {known.first_bad}"
        f"{words.on_target(known.target)}: a regression in {TITLES[known.aspect]} begins here."
        for known in findings.bisections
        if all(cause.bisection is not known for cause in causes)
    ]


def _harmless(findings: Findings) -> list[str]:
    """What the last version does that a reader could take for a fault, were it not explained."""
    found = []
    for line in series.collect(findings):
        last = list(line.cases.values())[-1]
        outputs = line.pairs.get((line.baseline, last.version), {}).get("outputs")
        if (
            outputs
            and outputs.verdict == "same"
            and any(output.rounding or output.chance for output in outputs.outputs)
        ):
            found.append(outputs.summary)
        found += [
            Problem([last], observation.summary).sentence
            for observation in last.observations
            if observation.kind == "shape_cache"
        ]
    return found


def age(findings: Findings, run: Run | None) -> str | None:
    """When the figures were taken, if this run took none."""
    dates = sorted(case.measured for case in findings.cases if case.measured)
    if not (dates and run and dates[-1] < run.started):
        return None
    return f"Nothing had to be measured again. The newest figures are from {dates[-1][:16].replace('T', ' ')} UTC."


def _pull_request(findings: Findings) -> list[str]:
    pull = findings.config.pr
    told = [f"With {words.listed(findings.pins, 6)} pinned, the run passes."] * bool(findings.pins)
    if pull and pull.unchanged:
        told.append(
            f"The branch changes nothing that {words.listed(pull.unchanged, 8)} uses, so that was not measured."
        )
    if pull and pull.changed_keys:
        told.append(f"The branch changes {words.listed(pull.changed_keys, 8)} in the config, and is judged by its own.")
    return told


def notices(findings: Findings, causes: list[Cause]) -> dict[str, list[str]]:
    """By heading."""
    return {
        "Worth knowing": [*_pull_request(findings), *_harmless(findings), *filter(None, [age(findings, findings.run)])],
        "Found by bisect": _other_bisections(findings, causes),
        "Not measured": _gaps(findings),
        "Guessed dimensions": _guesses(findings),
        "Made-up values": _made_up(findings),
        "Warnings": _warnings(findings),
    }


def inconclusive(findings: Findings, outcome: Outcome) -> list[str]:
    """Why checks have no answer, but for what the lists of things that were not measured or searched say."""
    missing = {series.key(case) for case in findings.cases if case.status == "unavailable"}
    checks = (check for check in outcome.checks if check.answer == "inconclusive" and check.framework)
    return list(dict.fromkeys(check.reason for check in checks if check.finding or series.key(check) not in missing))
