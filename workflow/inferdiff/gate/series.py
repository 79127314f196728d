"""Groups cases and findings into series: one model, on the versions of one framework, on one target."""

import math
import re
from itertools import pairwise

from msgspec import Struct, structs

from inferdiff import words
from inferdiff.probes.registry import ASPECTS, PROBE_OF
from inferdiff.records.finding import Case, Choice, Finding, Findings
from inferdiff.records.gate import Check

Key = tuple[str, str, str]


def key(record: Case | Finding | Check) -> Key:
    return record.model, record.framework, record.target


def pair(finding: Finding) -> tuple[str, ...]:
    return *key(finding), finding.baseline, finding.candidate


def release_number(version: str | None) -> tuple[int, ...]:
    """Empty where the text starts with none."""
    match = re.match(r"v?(\d+(?:\.\d+)+)", version or "")
    return tuple(map(int, match[1].split("."))) if match else ()


def _fails(finding: Finding) -> bool:
    return finding.verdict == "regressed" and not finding.accepted


class Series(Struct):
    cases: dict[str, Case]  # by version, in the config's order
    pairs: dict[tuple[str, str], dict[str, Finding]]

    @property
    def baseline(self) -> str:
        names = list(self.cases)
        return self.start(names[0], names[-1])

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
        """The versions from `start` to `end` that are available here."""
        names = list(self.cases)
        span = names[names.index(start) : names.index(end) + 1]
        return [name for name in span if self.cases[name].status != "unavailable"]

    def runs(self, version: str) -> bool:
        """Whether a probe that uses the model plainly has something of it to compare."""
        return self.cases[version].status == "ok" or any(
            aspect in PROBE_OF and not PROBE_OF[aspect].when
            for names, aspects in self.pairs.items()
            for aspect in aspects
            if version in names
        )

    def start(self, start: str, end: str) -> str:
        """The baseline of a move: the first version before `end` that runs the model, or else that is available."""
        available = [name for name in self.path(start, end) if name != end]
        return next(filter(self.runs, available), available[0] if available else start)

    def ran(self, start: str, end: str) -> bool:
        return start != end and self.runs(self.start(start, end)) and self.runs(end)

    def between(self, start: str, end: str) -> dict[str, Finding]:
        """What changes from one version to a later one. A pair that was not compared is followed step by step."""
        if (start, end) in self.pairs:
            return self.pairs[start, end]
        path = self.path(start, end)
        if path[:1] != [start] or path[-1:] != [end]:
            return {}
        steps = [self.pairs.get(pair, {}) for pair in pairwise(path)]
        known = [*steps, self.pairs.get((self.baseline, end), {})] if steps else []
        examples = {aspect: finding for step in known for aspect, finding in step.items()}
        return {
            aspect: self._followed(example, path, [step[aspect] for step in steps if aspect in step])
            for aspect, example in examples.items()
            if self.ran(start, end) or aspect == "status"
        }

    def evidence(self, start: str, end: str) -> dict[str, Finding]:
        """The findings that judge a move. Where `start` fails, a later version that runs there takes its place."""
        found, gaps = dict(self.between(start, end)), set(self.cases[start].failed_samples)
        for later in self.path(start, end)[1:-1]:
            status, filled = self.between(start, later).get("status"), gaps - set(self.cases[later].failed_samples)
            if filled or (status and status.verdict == "improved"):
                for aspect, finding in self.between(later, end).items():
                    # Failures and outputs are compared setting by setting, so the first pair can lack some.
                    by_setting = aspect in ASPECTS and ASPECTS[aspect].concern == "correctness"
                    is_new = by_setting and (not finding.samples or not filled.isdisjoint(["", *finding.samples]))
                    if aspect not in found or (is_new and _fails(finding) and not _fails(found[aspect])):
                        found[aspect] = finding
        return found

    def _followed(self, example: Finding, path: list[str], steps: list[Finding]) -> Finding:
        """The step that decides one aspect over the whole path, or else an inconclusive finding."""
        sides = [self.pairs.get((self.baseline, end), {}).get(example.aspect) for end in (path[0], path[-1])]
        if example.aspect == "outputs" and sides[1] and all(side and side.verdict == "same" for side in sides):
            return sides[1]
        product = math.prod(step.ratio or 1 for step in steps) ** (
            -1 if example.aspect in ASPECTS and ASPECTS[example.aspect].more_is_better else 1
        )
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
        unknown = structs.replace(example, baseline=path[0], candidate=path[-1], verdict="inconclusive", accepted=None)
        unknown.no_worse = False
        unknown.id, unknown.summary = (
            f"{unknown.id} from {path[0]}",
            f"{words.pair(unknown)}: they were not compared directly.",
        )
        return unknown


def by_key(findings: Findings) -> dict[Key, Series]:
    found: dict[Key, Series] = {}
    for case in findings.cases:
        found.setdefault(key(case), Series({}, {})).cases[case.version] = case
    for finding in findings.findings:
        found[key(finding)].pairs.setdefault((finding.baseline, finding.candidate), {})[finding.aspect] = finding
    return found


def collect(findings: Findings) -> list[Series]:
    """Leaves out a target that nobody asked for and no version has."""
    lines = by_key(findings).values()
    return [
        line for line in lines if any(case.requested or case.status != "unavailable" for case in line.cases.values())
    ]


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


def title(case: Case | Finding | Check | Choice) -> str:
    return case.model + words.on_target(case.target)
