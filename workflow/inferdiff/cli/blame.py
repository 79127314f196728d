"""After a verdict on two whole environments, measures which of the changed packages are to blame."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from msgspec import structs

from inferdiff import words
from inferdiff.diagnose import packages
from inferdiff.engine.folder import RunFolder
from inferdiff.errors import UserError
from inferdiff.files import read_if_whole, read_record, write_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import blame, series
from inferdiff.gate.outcome import outcome
from inferdiff.plan.records import Plan
from inferdiff.probes.registry import CHOICES, PROBE_OF
from inferdiff.records.explanation import Blame
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.settings import Sources

_MOST_TRIALS = 24


class _NoAnswerError(Exception):
    """The trials that are left could not tell."""


class _Search:
    def __init__(self, given: Sources, plan: Plan, findings: Findings, judge: Callable[[Sources], None]) -> None:
        self.given, self.plan, self.judge, self.failing = given, plan, judge, blame.failing(findings)
        self.subjects = {(one.model, one.framework, one.target, one.version): one.subject for one in plan.cases}
        self.statuses = {(*series.key(case), case.version): case.status for case in findings.cases}
        self.trials: dict[tuple[str, ...], Findings | None] = {}
        self.has_gaps = False

    def _trial(self, version: str, pins: Sequence[str], **overrides: object) -> Findings | None:
        """None where those releases don't go together."""
        print(f"Trying {version} with {words.listed(pins, 4)}.", file=sys.stderr, flush=True)
        settings = self.given.overrides | {"explain": False} | overrides
        try:
            self.judge(structs.replace(self.given, overrides=settings, pins={version: list(pins)}))
        except UserError:
            self.has_gaps = True
            return None
        return read_record(RunFolder().judged, Findings)

    def _narrowed(self, finding: Finding) -> dict[str, object]:
        """Only the model's failing checks are measured. A failure may need any of the probes to show."""
        own = [one for one in self.failing if one.model == finding.model]
        entry = msgspec.to_builtins(self.plan.config.models[finding.model])
        if entry["variant_of"]:
            return {}
        settings: dict[str, object] = {"models": {finding.model: {key: entry[key] for key in entry if entry[key]}}}
        probes = {PROBE_OF[one.aspect].name for one in own if one.aspect in PROBE_OF} | {"outputs"}
        cases = [case for case in self.plan.cases if case.model == finding.model and "outputs" in case.results]
        is_plain = all(one.aspect in ("outputs", "latency", "leak") or self._fails_at_once(one) for one in own)
        if cases and is_plain and probes <= set(CHOICES["probes"]):
            settings |= {"probes": sorted(probes), "gate": sorted({one.aspect for one in own})}
        return settings

    def _fails_at_once(self, finding: Finding) -> bool:
        return finding.aspect == "status" and self.statuses[*series.key(finding), finding.candidate] != "ok"

    def _answer(self, finding: Finding, pins: dict[str, str], names: Sequence[str]) -> str | None:
        chosen = sorted(pins[name] for name in names)
        if (key := (finding.model, finding.candidate, *chosen)) not in self.trials:
            if len(self.trials) >= _MOST_TRIALS:
                raise _NoAnswerError
            self.trials[key] = self._trial(finding.candidate, chosen, **self._narrowed(finding))
        tried = self.trials[key]
        checks = (one for one in (tried.checks if tried else []) if series.key(one) == series.key(finding))
        answers = {check.aspect: check.answer for check in checks}
        own = next((one for one in (tried.findings if tried else []) if one.id == finding.id), None)
        return answers.get(finding.aspect) or ("passed" if own and own.no_worse else None)

    def _blamed(self, finding: Finding) -> dict[str, str] | None:
        """The pin of each package to blame. None where that cannot be measured."""
        before, after = (self.subjects[*series.key(finding), name] for name in (finding.baseline, finding.candidate))
        if not (before and after):
            return None
        records = [self.plan.environments[one.environment].record for one in (before, after)]
        if not all(one.lock and one.request.kind in ("requirements", "file") for one in records):
            return None
        pins, pull = packages.pins(*records), self.given.pr
        is_all_else_equal = structs.replace(before, environment=after.environment, model=after.model) == after and (
            not pull.changes_files if pull else before.model == after.model
        )
        old, new = (one.lock.packages if one.lock else {} for one in records)
        if is_all_else_equal and {name for name in old | new if old.get(name) != new.get(name)} == pins.keys():
            if len(pins) == 1:
                return pins
        elif old == new:
            return {}
        answer = partial(self._answer, finding, pins)
        likeliest = [*FRAMEWORKS[finding.framework].distributions, finding.framework, "numpy"]
        names = packages.to_blame(sorted(pins), likeliest, lambda some: answer(some) in ("passed", "accepted"))
        return {name: pins[name] for name in names} if names or (pins and answer(sorted(pins)) == "failed") else None

    def run(self, findings: Findings) -> Blame:
        found, pins = Blame(), set[str]()
        for finding in self.failing:
            try:
                blamed = self._blamed(finding)
            except _NoAnswerError:
                blamed = None
            if blamed is not None:
                found.packages[finding.id] = list(blamed)
                pins |= set(blamed.values())
        versions = {finding.candidate for finding in self.failing}
        changed = {name for one in findings.changed_packages for name in one.packages}
        has_more = changed - {name for names in found.packages.values() for name in names}
        is_explained = len(versions) == 1 and all(found.packages.get(finding.id) for finding in self.failing)
        if is_explained and (has_more or (self.given.pr and self.given.pr.changes_files)):
            proof = self._trial(versions.pop(), sorted(pins))
            found.pins = sorted(pins) if proof and outcome(proof, self.plan.gate).exit_code == 0 else []
        found.retry = self.has_gaps and not found.pins
        return found


def search(given: Sources, judge: Callable[[Sources], None]) -> bool:
    """`judge` runs the workflow up to its verdicts. Returns whether the report has to be written again."""
    findings = read_record(RunFolder().judged, Findings)
    if not blame.failing(findings) or not (read_if_whole(blame.path(findings), Blame) or Blame(retry=True)).retry:
        return False
    plan = RunFolder().read_plan()
    if not (
        plan.config.explain and any(one.request.kind in ("requirements", "file") for one in plan.environments.values())
    ):
        return False
    write_record(blame.path(findings), _Search(given, plan, findings, judge).run(findings))
    return True
