"""`run` and `prepare`: the workflow on a config."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from inferdiff import locations, secrets
from inferdiff.cli import display
from inferdiff.config import config, text
from inferdiff.engine import launcher
from inferdiff.engine.folder import RunFolder
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import UserError
from inferdiff.files import read_if_whole
from inferdiff.gate.outcome import outcome
from inferdiff.plan import checks
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from inferdiff.store import runs
from inferdiff.workloads import reads

_COMMAND = os.urandom(8).hex()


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
    load_config(given)
    return {config.VARIABLE: msgspec.json.encode(given).decode(), reads.COMMAND: _COMMAND}


def call(given: Sources, arguments: list[str]) -> None:
    variables = _variables(given)
    with display.on_stderr() as progress:
        launcher.call(arguments, variables, progress.read)


def with_shipped_profile(arguments: list[str]) -> list[str]:
    """An installed inferdiff has no `profiles/` in the working directory."""
    missing = "profiles/slurm" if not Path("profiles/slurm").is_dir() else None
    return [str(locations.SHIPPED / word) if word == missing else word for word in arguments]


@contextmanager
def failure_withdraws(files: list[str]) -> Iterator[None]:
    """An earlier report must not stand for a run that failed, even before Snakemake started."""
    try:
        yield
    except BaseException as error:
        folder, named = runs.reports_folder(Sources(files)), Sources(files)
        with suppress(UserError, OSError):  # Another run is working here, and the report is its own.
            if any((folder / name).exists() for name in runs.FILES):
                with RunFolder().take():
                    runs.withdraw(folder, named, *[secrets.scrub(str(error))] * isinstance(error, Exception))
        raise


def _is_reported(folder: Path) -> bool:
    return RunFolder().summary.exists() and RunFolder().judged_from.exists() and not runs.is_withdrawn(folder)


def to_verdict(given: Sources, arguments: list[str]) -> int:
    folder, earlier = runs.reports_folder(given), runs.kept()
    try:
        call(given, arguments)
    except UserError as error:
        if runs.kept() == earlier or not _is_reported(folder):
            raise
        print(f"Warning: the search for a cause failed, and the verdicts stand. {error}", file=sys.stderr)
    if not _is_reported(folder):
        print("Snakemake was asked to stop short of the report, so there is no verdict.")
        return 0
    from inferdiff.cli import blame
    from inferdiff.report import remarks

    again = [] if launcher.has_flag(arguments, "--forcerun", "-R", "--forceall", "-F") else arguments
    findings = runs.latest(folder)
    if blame.search(given, lambda trial: call(trial, ["verdicts", *again])):
        call(msgspec.structs.replace(given, started=findings.run.started if findings.run else None), again)
    elif runs.kept() == earlier and (sentence := remarks.age(findings, runs.begin())):
        print(sentence)
    return shown(given)


def shown(given: Sources) -> int:
    """Prints the summary, and returns the exit code."""
    folder = runs.reports_folder(given)
    print((folder / "summary.md").read_text(encoding="utf-8"))
    if folder != locations.REPORTS:
        print(f"{locations.REPORTS}/ keeps the report of your config, so this one is in {folder}/.")
    print(f"Report: {(folder / 'report.html').absolute()}")
    return outcome(runs.latest(folder), checks.gate_of(load_config(given).config)).exit_code


def run(options: argparse.Namespace, rest: list[str]) -> int:
    rest = with_shipped_profile(rest)
    if options.update:
        with failure_withdraws(options.configfile or []):
            _update_locks(sources(options), launcher.has_flag(rest, "--profile", "--executor"))
    if launcher.only_prints(rest):
        variables = os.environ | _variables(sources(options))
        return 2 if subprocess.run(launcher.command(rest), env=variables).returncode else 0
    with failure_withdraws(options.configfile or []):
        return to_verdict(sources(options), rest)


def _update_locks(given: Sources, cluster: bool) -> None:
    from inferdiff.engine import pinning
    from inferdiff.envs import solve
    from inferdiff.errors import UnavailableError, progress
    from inferdiff.workloads import hub

    loaded = load_config(given)
    for entry in loaded.config.models.values():
        if entry.path and entry.path.startswith(hub.SCHEME):
            hub.pin_path(entry.path).unlink(missing_ok=True)
    for stored in [*locations.RESULTS.glob("envs/*.json"), *locations.RESULTS.glob("builds/*.json")]:
        if (record := read_if_whole(stored, InstallRecord)) and record.unavailable:
            stored.unlink()
    for one in pinning.plan(loaded, given, cluster, dry_run=True).environments.values():
        if one.request.kind != "python":
            progress(f"locking {one.request.title}")
            try:
                solve.write_lock(one.request, one.where, one.peers)
            except UnavailableError as error:
                progress(f"{one.request.title} is unavailable: {error}")


def _check_builds() -> None:
    from inferdiff.envs import provide

    environments = RunFolder().read_plan().environments.values()
    if failed := [one.request.stem for one in environments if provide.failed_build(one.record)]:
        raise UserError(f"all is prepared but {', '.join(failed)}, which failed to build. The log above says why.")


def prepare(options: argparse.Namespace, rest: list[str]) -> int:
    given, rest = sources(options), with_shipped_profile(rest)
    if options.update:
        _update_locks(given, launcher.has_flag(rest, "--profile", "--executor"))
    call(given, ["prepare", *rest])
    _check_builds()
    print(f"Every environment and model is in {locations.cache()}.")
    return 0
