"""Answers the checks. The exit code and every upgrade answer come from `Verdicts.move`."""

import re
from functools import partial

from msgspec import Struct, structs

from inferdiff import words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import series
from inferdiff.gate.series import Series
from inferdiff.plan import checks
from inferdiff.probes.registry import PROBE_OF, TITLES
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.gate import Answer, Check, Gate
from inferdiff.records.settings import BASE, BRANCH

_MISSING_FILE = re.compile("No such file|NO_SUCHFILE|FileNotFound|Can't read|Could not open")


class Outcome(Struct):
    checks: list[Check]
    findings: dict[str, Finding]  # by id, those that answer a check
    gated: bool = True

    def answered(self, answer: Answer) -> list[Finding]:
        """Each finding once, though a crash answers several checks."""
        ids = dict.fromkeys(check.finding for check in self.checks if check.answer == answer)
        return [self.findings[one] for one in ids if one is not None]

    def reasons(self, answer: Answer) -> list[str]:
        return list(dict.fromkeys(check.reason for check in self.checks if check.answer == answer))

    @property
    def gaps(self) -> list[str]:
        """Why checks have no finding to answer them."""
        return list(
            dict.fromkeys(one.reason for one in self.checks if one.answer == "inconclusive" and not one.finding)
        )

    @property
    def exit_code(self) -> int:
        answers = {check.answer for check in self.checks}
        if "failed" in answers:
            return 1
        return 3 if "inconclusive" in answers or (self.gated and not answers & {"passed", "accepted"}) else 0


def answer_of(finding: Finding) -> tuple[Answer, Finding]:
    if finding.verdict == "regressed":
        return "accepted" if finding.accepted else "failed", finding
    return "passed" if finding.no_worse else "inconclusive", finding


class Verdicts:
    def __init__(self, findings: Findings, gate: Gate) -> None:
        self.findings, self.gate = findings, gate
        self.lines = series.by_key(findings)
        self.running = {(case.model, case.framework) for case in findings.cases if case.status == "ok"}
        self.needed: dict[series.Key, dict[str, Check]] = {}
        for check in checks.needed(findings.cases, gate):
            self.needed.setdefault(series.key(check), {})[check.aspect] = check

    def _is_out_of_scope(self, line: Series) -> bool:
        """Whether no upgrade is at stake where a model runs on no version.

        That is so on a target that nobody asked for, and where the model is for another of the config's frameworks.
        """
        model, framework = line.first.model, line.first.framework
        if not line.first.requested:
            return not any(map(line.runs, line.cases))
        runs_elsewhere = any((model, other) in self.running for other in self.findings.versions)
        has_other_work = len(line.cases) == 1 or any(other == framework for _, other in self.running)
        return (model, framework) not in self.running and runs_elsewhere and has_other_work

    def _answer(
        self, check: Check, line: Series, start: str, found: dict[str, Finding]
    ) -> tuple[Answer, Finding | str]:
        """With the finding that answers it, or else the reason."""
        before, after = line.cases[check.baseline], line.cases[check.candidate]
        own, status = found.get(check.aspect), found.get("status")
        probe = PROBE_OF[check.aspect].name if check.aspect in PROBE_OF else ""
        where = f"{words.version(check.framework, check.candidate)}{words.on_target(check.target)}"
        if own and answer_of(own)[0] == "failed":
            return answer_of(own)
        if not after.requested and all(line.cases[name].status == "unavailable" for name in (start, after.version)):
            return "not_applicable", f"{check.target} is not available."
        for case in (after, before, *[line.cases[start]] * (after.requested and check.aspect == "status")):
            if case.status == "unavailable":
                name = f"{case.model} on {words.version(case.framework, case.version)}{words.on_target(case.target)}"
                return "inconclusive", f"{name} was not measured, because {words.first_line(case.message)}"
        if why := checks.obstacle(check, after):
            return "inconclusive", f"The {TITLES[check.aspect]} of {check.model} was not compared: {why}."
        if status and status.verdict == "regressed":
            if not own and (probe in after.not_measured or not line.runs(check.candidate)):
                return answer_of(status)
        elif not line.runs(check.candidate):
            answer: Answer = "not_applicable" if self._is_out_of_scope(line) else "inconclusive"
            title = f"{FRAMEWORKS[check.framework].title}{words.on_target(check.target)}"
            return answer, f"{check.model} runs on {'no' if before is after else 'neither'} version of {title}."
        pull = self.findings.config.pr
        is_ours = pull and BASE in pull.entries.get(check.model, {}) and _MISSING_FILE.search(before.message or "")
        if is_ours and not line.runs(check.baseline):  # Our copy of the base may lack what its checkout had.
            return "inconclusive", f"The base's {check.model} lacks a file: {words.first_line(before.message)}"
        if own:
            return answer_of(own)
        if before is after:
            return "passed", f"{check.model} runs on {where}."
        if not line.runs(check.baseline):
            return "not_applicable", f"{check.model} does not run on {check.baseline}, so {where} cannot be worse."
        failed = next((case for case in (after, before) if probe in case.not_measured), None)
        why = f"on {failed.version}, {words.first_line(failed.not_measured[probe])}" if failed else "it has no result."
        return "inconclusive", f"The {TITLES[check.aspect]} of {check.model} on {where} was not compared: {why}"

    def move(self, framework: str, start: str, end: str) -> Outcome:
        """The checks of one framework, for a user who goes from one of its versions to a later one."""
        outcome = Outcome([], {}, bool(self.gate.aspects))
        for key, needed in self.needed.items():
            if key[1] != framework:
                continue
            line = self.lines[key]
            baseline = line.start(start, end)
            found = line.evidence(baseline, end)
            # An aspect that needs no answer is a check once it has one.
            decided = [
                name for name, one in found.items() if name in self.gate.aspects and answer_of(one)[0] != "inconclusive"
            ]
            for aspect in dict.fromkeys([*needed, *decided]):
                check = structs.replace(needed["status"], aspect=aspect, baseline=baseline, candidate=end)
                check.answer, why = (
                    self._answer(check, line, start, found) if aspect in needed else answer_of(found[aspect])
                )
                if isinstance(why, Finding):
                    check.baseline, check.finding, outcome.findings[why.id] = why.baseline, why.id, why
                check.reason = why.summary if isinstance(why, Finding) else why
                outcome.checks.append(check)
        return outcome

    def _of_hunt(self) -> list[Check]:
        """The search itself, which may find no model to check."""
        hunt = self.findings.hunt
        if hunt is None or not self.gate.aspects:
            return []
        search = partial(
            Check, model="generated models", aspect="status", framework="", target="", baseline="", candidate=""
        )
        searched = [
            search(framework=one.framework, target=one.target, answer="passed", reason="The search ran.")
            for one in hunt.maps
        ]
        return searched + [search(reason=gap) for gap in hunt.gaps]

    def _of_unchanged(self) -> list[Check]:
        pull = self.findings.config.pr
        return [
            Check(
                model=name,
                framework=pull.entries[name][BRANCH]["frameworks"][0],
                target="cpu",
                aspect="status",
                baseline=BASE,
                candidate=BRANCH,
                answer="passed",
                reason=f"The branch changes nothing that {name} uses.",
            )
            for name in (pull.unchanged if pull and self.gate.aspects else ())
            if pull
        ]

    def overall(self) -> Outcome:
        """Each framework's move from its first version to its last, which decides the exit code."""
        outcome = Outcome(self._of_hunt() + self._of_unchanged(), {}, bool(self.gate.aspects))
        for framework, versions in self.findings.versions.items():
            move = self.move(framework, versions[0], versions[-1])
            outcome.checks += move.checks
            outcome.findings |= move.findings
        return outcome


def outcome(findings: Findings, gate: Gate) -> Outcome:
    return Verdicts(findings, gate).overall()
