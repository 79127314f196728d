"""Groups cases and findings into series: one model, on the versions of one framework, on one target."""

import math
import re
from itertools import pairwise

from msgspec import Struct, structs

from inferdiff.gate import outcome as gate
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.names import Aspect

Key = tuple[str, str, str]


def key(record: Case | Finding) -> Key:
    return record.model, record.framework, record.target


def release_number(version: str | None) -> tuple[int, ...]:
    """Empty where the text starts with none."""
    match = re.match(r"v?(\d+(?:\.\d+)+)", version or "")
    return tuple(map(int, match[1].split("."))) if match else ()


class Series(Struct):
    cases: dict[str, Case]  # by version, in the config's order
    baseline: str  # the first version that can be had on this target
    pairs: dict[tuple[str, str], dict[Aspect, Finding]]

    @property
    def first(self) -> Case:
        return self.cases[self.baseline]

    @property
    def findings(self) -> list[Finding]:
        return [finding for aspects in self.pairs.values() for finding in aspects.values()]

    @property
    def was_compared(self) -> bool:
        return any(self.ran(*pair) for pair in self.pairs)

    def path(self, start: str, end: str) -> list[str]:
        """The versions from `start` to `end` that can be had here."""
        names = list(self.cases)
        span = names[names.index(start) : names.index(end) + 1] if {start, end} <= self.cases.keys() else []
        return [name for name in span if self.cases[name].status != "unavailable"]

    def ran(self, start: str, end: str) -> bool:
        """Whether the model ran at both ends of the path."""
        path = self.path(start, end)
        return len(path) > 1 and path[-1] == end and self.cases[path[0]].status == self.cases[end].status == "ok"

    def between(self, start: str, end: str) -> list[Finding]:
        """What changes from one version to a later one. A pair that was not compared is followed step by step."""
        path = self.path(start, end)
        for baseline in (*path[:1], start):
            if (baseline, end) in self.pairs:
                return list(self.pairs[baseline, end].values())
        if path[-1:] != [end]:
            return []
        steps = [self.pairs.get(pair, {}) for pair in pairwise(path)]
        known = [*steps, self.pairs.get((self.baseline, end), {})] if steps else []
        examples = {aspect: finding for step in known for aspect, finding in step.items()}
        return [
            self._followed(example, path, [step[aspect] for step in steps if aspect in step])
            for aspect, example in examples.items()
            if self.ran(start, end) or aspect == "status"
        ]

    def _followed(self, example: Finding, path: list[str], steps: list[Finding]) -> Finding:
        """The step that decides one aspect over the whole path, or else a doubt."""
        sides = [self.pairs.get((self.baseline, end), {}).get(example.aspect) for end in (path[0], path[-1])]
        if example.aspect == "outputs" and sides[1] and all(side and side.verdict == "same" for side in sides):
            return sides[1]
        product = math.prod(step.ratio or 1 for step in steps) ** (-1 if example.aspect == "max_batch" else 1)
        too_large = product > 1 + max((step.tolerance or 0 for step in steps), default=0)
        standing: list[Finding] = []
        for step in steps:
            if step.verdict == "improved" and not too_large:
                standing = [earlier for earlier in standing if earlier.verdict != "regressed"]
            elif not step.no_worse:
                standing.append(step)
        if standing:
            return min(standing, key=lambda step: (step.verdict != "regressed", bool(step.accepted)))
        if len(steps) == len(path) - 1 and not too_large:
            return steps[-1]
        doubt = structs.replace(example, baseline=path[0], candidate=path[-1], verdict="inconclusive", accepted=None)
        doubt.no_worse = False
        return doubt


def collect(findings: Findings) -> list[Series]:
    """Leaves out a target that nobody asked for and no version has."""
    baselines = gate.baselines(findings)
    found = {name: Series({}, baseline, {}) for name, baseline in baselines.items()}
    for case in findings.cases:
        found[key(case)].cases[case.version] = case
    for finding in findings.findings:
        found[key(finding)].pairs.setdefault((finding.baseline, finding.candidate), {})[finding.aspect] = finding
    shown = dict.fromkeys(key(case) for case in findings.cases if case.requested or case.status != "unavailable")
    return [found[name] for name in shown]


def releases(findings: Findings) -> dict[tuple[str, str], str]:
    """By framework and version's name: the release that was imported."""
    return {(case.framework, case.version): case.imported_version for case in findings.cases if case.imported_version}


def labels(findings: Findings) -> dict[tuple[str, str], str]:
    """Each version's name, with its release where the name does not tell it: `latest (1.32.0)`."""
    imported, found = releases(findings), {}
    for framework, names in findings.versions.items():
        for name in names:
            release = re.split(r"[-+]\d{3}", imported.get((framework, name), name))[0]  # without a build number
            number = ".".join(map(str, release_number(name)[:3]))
            told = release == name or (number and f"{release}.".startswith(f"{number}."))
            found[framework, name] = name if told else f"{name} ({release})"
    return found


def title(case: Case | Finding) -> str:
    return case.model if case.target == "cpu" else f"{case.model} on {case.target}"
