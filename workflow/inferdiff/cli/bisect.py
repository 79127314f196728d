"""`bisect`: which published release brought a regression."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import msgspec

from inferdiff import locations
from inferdiff.cli import compare, run
from inferdiff.config import config
from inferdiff.config.schema import Config
from inferdiff.diagnose import reported
from inferdiff.diagnose.reduce import search
from inferdiff.diagnose.reproducer import versions
from inferdiff.engine import launcher
from inferdiff.engine.folder import RunFolder
from inferdiff.envs import releases
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UserError
from inferdiff.files import read_record, slug, write_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.probes.registry import PROBE_OF, load_config
from inferdiff.records.explanation import Bisection
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.model import Model, Prepared, input_paths
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Sources
from inferdiff.records.task import Subject

_KEPT = ("threads", "concurrency", "seed", "tolerance", "timing", "leak", "limits", "cuda", "installer", "options")


def _of_config(known: Config, name: str) -> dict[str, Any]:
    """A variant is bisected alone, with the inputs that it takes from its model."""
    tree = msgspec.to_builtins(known)
    entry = tree["models"][name]
    if parent := entry.pop("variant_of", None):
        inherited = {key: tree["models"][parent][key] for key in ("inputs", "samples", "carry", "steps")}
        entry |= {key: value for key, value in inherited.items() if not entry.get(key)}
    if not entry["samples"]:
        del entry["samples"]
    return {key: tree[key] for key in _KEPT if key in tree} | {"models": {name: entry}}


def _program_entry(model: Model, subject: Subject) -> dict[str, Any]:
    packages = read_record(Path(subject.environment), InstallRecord).request.packages or ()
    entry: dict[str, Any] = {"path": ":".join(filter(None, [model.path, model.function]))}
    entry["requirements"] = list(packages[len(model.requirements) :])  # Those of its inline metadata come first.
    return entry | ({"samples": model.sample_files} if model.sample_files else {})


def _model_entry(model: Model, subject: Subject, case: Case) -> dict[str, Any]:
    entry: dict[str, Any] = {"builtin": model.builtin} if model.builtin else {"path": model.path}
    entry |= {"weights": model.weights} if model.weights and not model.builtin else {}
    if model.samples:
        entry["samples"] = model.samples
    files = input_paths(subject.model, model)
    entry["inputs"] = {
        input_.name: {"shape": input_.shape, "max_shape": input_.max_shape, "step": input_.step}
        if input_.max_shape
        else {"file": files[input_.name]}
        for input_ in model.inputs
        if not input_.sampled and input_.name not in model.carry
    }
    entry |= {"carry": model.carry, "steps": model.steps, "batches": [batch.size for batch in case.batches]}
    return entry


def _of_results(findings: Findings, case: Case) -> dict[str, Any]:
    """For a model that no config names any more, such as one that a hunt made. It gets the inputs that it had."""
    subject = reported.measurement(case).origin.settings
    model = read_record(Path(subject.model), Prepared).model
    entry = _program_entry(model, subject) if model.is_program else _model_entry(model, subject, case)
    entry |= {"concurrency": case.callers}
    settings = {"models": {case.model: entry}, "threads": subject.threads, "options": {case.framework: subject.options}}
    tolerance = findings.tolerances.get(case.model)
    return settings | ({"tolerance": msgspec.to_builtins(tolerance)} if tolerance else {})


def _known_settings(word: str, framework: str) -> dict[str, Any]:
    """Those of a model that a report or the working config names. A hunt's model is also known by its path."""
    is_file = Path(word).is_file()
    for _, findings in reported.reports():
        causes = [cause for cause in findings.hunt.causes if Path(cause.model) == Path(word)] if findings.hunt else []
        names = [finding.model for finding in findings.findings for cause in causes if finding.id == cause.finding]
        name = names[0] if names else None if is_file else word
        known = reported.settings(findings) if name else None
        if known and name in known.models and not findings.hunt:
            return _of_config(known, word)
        cases = [case for case in findings.cases if case.model == name and case.results]
        if cases:
            return _of_results(findings, min(cases, key=lambda case: case.framework != framework))
    known = None if is_file else load_config(Sources()).config
    return _of_config(known, word) if known and word in known.models else {}


def _settings(options: argparse.Namespace, framework: str) -> dict[str, Any]:
    if "," in (options.threads or ""):
        raise UserError("--threads: `bisect` follows one regression, so it takes one number.")
    settings = _known_settings(options.model, framework)
    [(known_name, known)] = settings.get("models", {None: None}).items()
    name, entry = compare.model_entry(options, known)
    entry |= {"frameworks": None, "targets": None, "probes": None}
    probe = PROBE_OF.get(options.aspect, PROBE_OF["outputs"])
    if probe.is_wanted and not any(given.get(probe.name) for given in (entry, settings, vars(options))):
        raise UserError(f"--aspect {options.aspect} needs `{probe.name}`. Name a model of the config that has it.")
    if not (probe.is_wanted and probe.timed) and options.aspect not in ("status", "outputs", "latency_p99"):
        entry["concurrency"] = settings["concurrency"] = options.concurrency = None  # It adds no evidence.
    if probe.timed or (probe.when and not probe.is_wanted):  # A sweep adds no evidence on these aspects.
        entry["batches"] = None
    flags, needed = compare.flag_settings(options), [PROBE_OF["outputs"].name if probe.is_wanted else probe.name]
    if (
        options.aspect != "status"
        and not probe.is_wanted
        and needed[0] not in (word.lower() for word in flags.get("probes", needed))
    ):
        raise UserError(
            f"--aspect {options.aspect} needs the probe `{needed[0]}`. Add it to --probes, or leave that out."
        )
    timing = (entry.pop("timing", None) or settings.get("timing", {})) | flags.pop("timing", {})
    settings |= {"models": {known_name or name: entry}, "targets": (options.target or ["cpu"])[:1], "probes": needed}
    return settings | flags | {"timing": timing} | ({"threads": options.threads} if options.threads else {})


class _Bisection:
    def __init__(self, options: argparse.Namespace) -> None:
        self.framework, self.aspect = compare.framework_name(options.framework), options.aspect
        self.package = FRAMEWORKS[self.framework].package
        self.settings, self.overrides = _settings(options, self.framework), compare.overrides(options)
        if fixed := self.overrides.keys() & {"frameworks", "targets"}:
            raise UserError(f"--config {min(fixed)}: `bisect` sets that itself, from its arguments. Leave it out.")
        self.whole: float | None = None  # the logarithm of BAD's ratio, which is measured first
        self.cases: dict[str, Case] = {}  # by release
        names = releases.names(self.package)
        good, bad = (names.index(self._release(word)) for word in (options.good, options.bad))
        if good == bad:
            raise UserError(f"GOOD and BAD are both {names[good]}. Name two releases.")
        self.releases = names[good : bad + 1] if good < bad else names[bad : good + 1][::-1]

    def _release(self, word: str) -> str:
        number = config.release_number(word)
        if number is None:
            raise UserError(f"`{word}` is not a release number. Write one such as 1.19, or `latest`.")
        return releases.short(releases.find(self.package, number, self.framework))

    def _entry(self, release: str) -> dict[str, object]:
        cuda = FRAMEWORKS[self.framework].builds_from_source and on_cuda(self.settings["targets"][0].lower())
        return {"name": release, "version": versions.locked_number(self.framework, release), "cuda": cuda}

    def _compare(self, release: str, patience: int) -> tuple[Findings, Finding | None]:
        """Against GOOD, with `patience` times the budget."""
        frameworks = {self.framework: [self._entry(self.releases[0]), self._entry(release)]}
        path = launcher.write_config("bisect", self.settings | {"frameworks": frameworks, "explain": False})
        given = Sources([str(path)], self.overrides | {"gate": [self.aspect], "accept": []})
        if patience > 1:
            known = load_config(given).config
            for key, budget_s in (("leak", known.leak.budget_s), ("timing", known.timing.budget_s)):
                given.overrides = given.overrides | {
                    key: self.overrides.get(key, {}) | {"budget_s": patience * budget_s}
                }
        run.call(given, ["verdicts"])
        findings = read_record(RunFolder().judged, Findings)
        self.cases |= {case.version: case for case in findings.cases}
        return findings, next((finding for finding in findings.findings if finding.aspect == self.aspect), None)

    def _is_small_step(self, finding: Finding) -> bool:
        """A small step on the way is not the one that is sought, whether or not it passes the tolerance."""
        ratios = [finding.ratio] if finding.verdict == "regressed" else finding.interval or [None]
        return all(ratio and self.whole and abs(math.log(ratio)) <= self.whole / 2 for ratio in ratios)

    def is_bad(self, at: int) -> bool | None:
        release = self.releases[at]
        findings, finding = self._compare(release, patience=1)
        if finding and finding.verdict == "inconclusive" and not finding.no_worse and finding.command:
            findings, finding = self._compare(release, patience=3)
        [check] = (one for one in findings.checks if one.aspect == self.aspect)
        # A release that no longer runs says nothing of another aspect.
        answer = {"passed": False, "failed": True}.get(check.answer) if finding else None
        reason = finding.summary if finding else check.reason
        if answer and finding and finding.ratio:
            self.whole = self.whole or abs(math.log(finding.ratio))
        if answer is not False and finding and self._is_small_step(finding):
            answer, reason = False, f"{reason} That is the smaller part of the whole change."
        print(f"{release}: {'skipped' if answer is None else 'bad' if answer else 'good'}. {reason}", flush=True)
        return answer

    def keep(self, good: int, bad: int) -> Path:
        cases = [self.cases[self.releases[at]] for at in (good, bad)]
        record = Bisection(
            model=cases[0].model,
            framework=self.framework,
            target=cases[0].target,
            aspect=self.aspect,
            last_good=cases[0].version,
            first_bad=cases[1].version,
            skipped=self.releases[good + 1 : bad],
            environments=[reported.measurement(case).origin.settings.environment for case in cases],
        )
        name = f"{slug(record.model)}.{record.framework}.{record.target}.{record.aspect}.{record.first_bad}.json"
        write_record(locations.BISECTIONS / name, record)
        return locations.BISECTIONS / name


def bisect(options: argparse.Namespace) -> int:
    bisection = _Bisection(options)
    names = bisection.releases
    print(f"{len(names) - 2} releases lie between {names[0]} and {names[-1]}", file=sys.stderr)
    if not bisection.is_bad(len(names) - 1):
        print(f"No regression of {options.aspect} shows from {names[0]} to {names[-1]}: nothing to bisect.")
        if bisection.cases[names[0]].status != "ok":
            print(f"{names[0]} does not run the model. As GOOD, name a release that does.")
        return 3
    good, bad = search.first_bad(0, len(names) - 1, bisection.is_bad)
    print(f"The result is kept in {bisection.keep(good, bad)}, for `reproduce` and the next report.", file=sys.stderr)
    if skipped := names[good + 1 : bad]:
        print(f"It may have come with a release that gave no answer: {', '.join(skipped)}.")
    print(f"Last good → first bad: {names[good]} → {names[bad]}")
    return 0
