"""`run`, `prepare` and `check`: the workflow on a config, and its gate."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import msgspec

from inferdiff import locations
from inferdiff.config import config, text
from inferdiff.engine import folder as runs
from inferdiff.engine import launcher
from inferdiff.engine.folder import RunFolder
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UserError
from inferdiff.files import read_if_whole, read_record
from inferdiff.gate import outcome as gate
from inferdiff.records.finding import Findings
from inferdiff.records.settings import Sources

_ONLY_LOOKING = (
    "-n",
    "--dry-run",
    "--dryrun",
    "--dag",
    "--rulegraph",
    "--filegraph",
    "--summary",
    "--detailed-summary",
    "--report",
    "--list-rules",
    "--lint",
    "--unlock",
)


def sources(options: argparse.Namespace) -> Sources:
    overrides = {}
    for pair in options.config or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--config: expected KEY=VALUE, got `{pair}`.")
        overrides[key] = text.parse(value, f"--config: {key}")
    return Sources(options.configfile or [], overrides)


def _variables(given: Sources) -> dict[str, str]:
    """The config goes past Snakemake, which reads neither UTF-16 nor a bad file without a traceback."""
    config.load(given)
    return {config.VARIABLE: msgspec.json.encode(given).decode()}


def call(given: Sources, arguments: list[str]) -> None:
    launcher.call(arguments, _variables(given))


def _with_shipped_profile(arguments: list[str]) -> list[str]:
    """An installed inferdiff has no `profiles/` in the working directory."""
    missing = "profiles/slurm" if not Path("profiles/slurm").is_dir() else None
    return [str(locations.SHIPPED / word) if word == missing else word for word in arguments]


def _findings(folder: Path = locations.REPORTS) -> Findings:
    if not (folder / "findings.json").exists():
        raise UserError(f"{folder}/findings.json: no such file. Run `inferdiff run` or `inferdiff compare` first.")
    return read_record(folder / "findings.json", Findings)


def finish(given: Sources) -> int:
    folder = runs.reports_folder(given)
    print((folder / "summary.md").read_text(encoding="utf-8"))
    if folder != locations.REPORTS:
        print(f"{locations.REPORTS}/ keeps the report of your config, so this one is in {folder}/.")
    print(f"Report: {(folder / 'report.html').absolute()}")
    return gate.outcome(_findings(folder), config.load(given).config.gated).exit_code


def run(options: argparse.Namespace, rest: list[str]) -> int:
    given, rest = sources(options), _with_shipped_profile(rest)
    if launcher.has_flag(rest, *_ONLY_LOOKING):
        return 2 if subprocess.run(launcher.command(rest), env=os.environ | _variables(given)).returncode else 0
    call(given, rest)
    return (
        finish(given) if RunFolder().summary.exists() and RunFolder().judged_from.exists() else 0
    )  # flags such as --until stop short of it


def _update_locks(given: Sources, cluster: bool) -> None:
    from inferdiff.engine import pinning
    from inferdiff.envs import solve
    from inferdiff.errors import UnavailableError, progress
    from inferdiff.workloads import hub

    loaded = config.load(given)
    for entry in loaded.config.models.values():
        if entry.path and entry.path.startswith(hub.SCHEME):
            hub.pin_path(entry.path).unlink(missing_ok=True)
    for stored in [*locations.RESULTS.glob("envs/*.json"), *locations.RESULTS.glob("builds/*.json")]:
        if (record := read_if_whole(stored, InstallRecord)) and record.unavailable:
            stored.unlink()
    for one in pinning.plan(loaded, given, cluster, dry_run=True).environments.values():
        if one.request.kind != "python":
            progress(f"locking {one.request.stem}")
            try:
                solve.write_lock(one.request, one.where)
            except UnavailableError as error:
                progress(f"{one.request.stem} is unavailable: {error}")


def prepare(options: argparse.Namespace, rest: list[str]) -> int:
    given, rest = sources(options), _with_shipped_profile(rest)
    if options.update:
        _update_locks(given, launcher.has_flag(rest, "--profile", "--executor"))
    call(given, ["prepare", *rest])
    print(f"Every environment and model is in {locations.cache()}.")
    return 0


def check(options: argparse.Namespace) -> int:
    findings = _findings()
    given = sources(options)
    recorded = Sources([name for name in findings.config.files if Path(name).is_file()], findings.config.overrides)
    settings = config.load(Sources(given.files or recorded.files, recorded.overrides | given.overrides)).config
    for warning in gate.accept(findings, settings):
        print(f"warning: {warning}", file=sys.stderr)
    outcome = gate.outcome(findings, settings.gated)
    lines = [f"regressed: {one.summary}" for one in outcome.regressions]
    lines += [f"accepted: {one.summary} ({one.accepted})" for one in outcome.gated if one.accepted]
    lines += [f"unsure: {doubt}" for doubt in outcome.doubts]
    lines += [f"passed: no regression in {len(outcome.gated)} gated findings."] if outcome.exit_code == 0 else []
    sys.stdout.writelines(" ".join(line.split()) + "\n" for line in lines)
    return outcome.exit_code
