"""`bisect`: which published release brought a regression."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import msgspec
from packaging.version import Version

from inferdiff.cli import compare, run, workflow
from inferdiff.config import config
from inferdiff.config.schema import Config
from inferdiff.envs import releases
from inferdiff.envs.lock import Request, find_lock
from inferdiff.errors import UserError
from inferdiff.explain import search
from inferdiff.files import read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.plan import runs
from inferdiff.records.finding import Findings
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Sources

_PROBES = {
    "status": ["outputs"],
    "outputs": ["outputs"],
    "peak_memory": ["memory"],
    "gpu_memory": ["memory"],
    "leak": ["leak"],
    "max_batch": ["memory"],
}
_KEPT = ("threads", "tolerance", "timing", "leak", "limits", "cuda", "installer")


def _settings(options: argparse.Namespace) -> dict[str, Any]:
    """A model that the last report or the working config names keeps its inputs and settings."""
    known: dict[str, Any] = {}
    if not Path(options.model).is_file():
        reported = runs.RunFolder()
        configs = [reported.read_plan().config] if reported.plan.exists() else []
        if not (configs and options.model in configs[0].models):
            configs = [config.load(Sources()).config]
        known = msgspec.to_builtins(configs[0]) if options.model in configs[0].models else {}
    name, entry = compare.model_entry(options, known["models"][options.model] if known else None)
    entry |= {"frameworks": None, "targets": None, "probes": None}
    if options.aspect != "max_batch":
        entry["batches"] = None
    elif not entry.get("batches"):
        raise UserError("--aspect max_batch needs `batches`. Name a model of the config that has them.")
    settings = {key: known[key] for key in _KEPT if key in known} | {"models": {name: entry}}
    settings |= {
        "targets": (options.target or ["cpu"])[:1],
        "probes": _PROBES.get(options.aspect, ["latency"]),
    }
    return settings | ({"threads": options.threads} if options.threads else {})


class _Bisection:
    def __init__(self, options: argparse.Namespace) -> None:
        self.framework, self.aspect = compare.framework_name(options.framework), options.aspect
        self.package = FRAMEWORKS[self.framework].package
        self.settings = _settings(options)
        self.whole: float | None = None  # the logarithm of BAD's ratio, which is measured first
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
        """Under the number that already has a lock for it, if one has, so that its results are reused."""
        cuda = self.framework == "opencv" and on_cuda(self.settings["targets"][0].lower())
        shorter = release.rpartition(".")[0]
        lock = find_lock(Request(self.framework, "release", f"{self.framework}-{shorter}"))
        same = lock and releases.short(Version(lock.packages.get(self.package, "0"))) == release
        return {"name": release, "version": shorter if same else release, "cuda": cuda}

    def _findings(self, release: str, settings: dict[str, Any]) -> Findings:
        versions = [self._entry(self.releases[0]), self._entry(release)]
        path = workflow.write_config("bisect", settings | {"frameworks": {self.framework: versions}, "explain": False})
        run.call(Sources([str(path)]), ["verdicts"])
        return read_record(runs.RunFolder().judged, Findings)

    def is_bad(self, at: int) -> bool | None:
        release = self.releases[at]
        findings = self._findings(release, self.settings)
        finding = next((one for one in findings.findings if one.aspect == self.aspect), None)
        if finding and finding.verdict == "inconclusive" and finding.command:
            kind = "leak" if self.aspect == "leak" else "timing"
            budget_s = 3 * self.settings.get(kind, {}).get("budget_s", getattr(Config(), kind).budget_s)
            models = {name: entry | {"timing": None} for name, entry in self.settings["models"].items()}
            findings = self._findings(release, self.settings | {kind: {"budget_s": budget_s}, "models": models})
            finding = next((one for one in findings.findings if one.aspect == self.aspect), None)
        answer = None if finding is None or finding.verdict == "inconclusive" else finding.verdict == "regressed"
        reason = (finding or findings.findings[0]).summary
        if answer and finding and finding.ratio:
            size = abs(math.log(finding.ratio))
            self.whole = self.whole or size
            answer = size > self.whole / 2  # a small step on the way is not the one that is sought
            reason += "" if answer else " That is the smaller part of the whole change."
        print(f"{release}: {'skipped' if answer is None else 'bad' if answer else 'good'}. {reason}", flush=True)
        return answer


def bisect(options: argparse.Namespace) -> int:
    bisection = _Bisection(options)
    names = bisection.releases
    print(f"{len(names) - 2} releases lie between {names[0]} and {names[-1]}", file=sys.stderr)
    if not bisection.is_bad(len(names) - 1):
        print(f"No regression of {options.aspect} shows from {names[0]} to {names[-1]}: nothing to bisect.")
        return 3
    good, bad = search.first_bad(0, len(names) - 1, bisection.is_bad)
    if skipped := names[good + 1 : bad]:
        print(f"It may have come with a release that gave no answer: {', '.join(skipped)}.")
    print(f"Last good → first bad: {names[good]} → {names[bad]}")
    return 0
