"""Runs by date. Each is kept as it ended, and a folder of reports shows the latest, or says that it gave no verdict."""

import datetime
import html
import os
import shutil
from pathlib import Path

from msgspec import Struct

from inferdiff import escaping, locations, words
from inferdiff.errors import UserError
from inferdiff.files import FORMAT, read_if_whole, read_record, write_record, write_text
from inferdiff.records.finding import Findings, Machine, Run
from inferdiff.records.settings import Sources
from inferdiff.system import machine

FINDINGS = "findings.json"
FILES = ("report.html", "measurements.csv", "summary.md", "junit.xml", FINDINGS)
FOR_MERGE = "merge.zip"  # It lies beside those, and is not kept by date.
MERGED = locations.REPORTS / "merged"
_UNFINISHED = "unfinished.json"
_WRITTEN_CONFIGS = ("compare", "hunt")


class _Head(Struct):
    """What a finished and an unfinished run both say of themselves."""

    config: Sources
    run: Run | None = None
    format: int = FORMAT
    machines: list[Machine] | None = None


def _id(moment: datetime.datetime) -> str:
    return f"{moment:%Y%m%dT%H%M%S.%f}"[:-3] + f"Z-{os.urandom(2).hex()}"


def begin(started: str | None = None) -> Run:
    now = datetime.datetime.now(datetime.UTC)
    return Run(_id(now), started or now.isoformat(timespec="seconds"), machine.host())


def command_of(sources: Sources) -> str | None:
    """The command that wrote this config for itself, if one did."""
    path = Path(sources.files[0]) if sources.files else Path()
    return path.stem if path.parent == locations.STATE and path.stem in _WRITTEN_CONFIGS else None


def reports_folder(sources: Sources) -> Path:
    """`compare` and `hunt` never replace a config's report, which `check` reads."""
    for path in _heads(locations.REPORTS):
        if (command := command_of(sources)) and path.exists():
            earlier = read_if_whole(path, _Head)
            return locations.REPORTS if earlier and command_of(earlier.config) else locations.REPORTS / command
    return locations.REPORTS


def merged_folder() -> Path:
    """Nor does a merged report replace that of a run."""
    return locations.REPORTS if all(map(_is_merged, filter(Path.exists, _heads(locations.REPORTS)))) else MERGED


def _heads(folder: Path) -> tuple[Path, Path]:
    return folder / _UNFINISHED, folder / FINDINGS


def _is_merged(path: Path) -> bool:
    head = read_if_whole(path, _Head)
    return bool(head and head.machines is not None)


def _keep_shown(folder: Path) -> None:
    """A report that is not among the dated runs, such as one of an earlier release, joins them."""
    if (head := read_if_whole(folder / FINDINGS, _Head)) and head.machines is None:
        written = datetime.datetime.fromtimestamp((folder / FINDINGS).stat().st_mtime, datetime.UTC)
        if not (dated := locations.RUNS / (head.run.id if head.run else _id(written))).exists():
            dated.mkdir(parents=True)
            for name in filter(lambda name: (folder / name).exists(), FILES):
                shutil.copyfile(folder / name, dated / name)


def publish(folder: Path, run: Run | None, texts: dict[str, str]) -> None:
    """A merged report has no `run`."""
    for destination in (locations.RUNS / run.id, folder) if run else (folder,):
        for name in FILES:
            write_text(destination / name, texts[name])
    (folder / _UNFINISHED).unlink(missing_ok=True)


def is_withdrawn(folder: Path) -> bool:
    return (folder / _UNFINISHED).exists()


def withdraw(folder: Path, sources: Sources | None, reason: str = "It is still going, or it was stopped.") -> None:
    """From here until the run has its verdict, no file in the folder can be taken for a pass.

    A merge has no `sources`.
    """
    _keep_shown(folder)
    write_record(folder / _UNFINISHED, _Head(Sources(sources.files)) if sources else _Head(Sources(), machines=[]))
    for name in (*FILES, FOR_MERGE):
        (folder / name).unlink(missing_ok=True)
    lead = "The last run of inferdiff gave no verdict."
    reason = words.first_line("".join(char if char.isprintable() else " " for char in reason), 600)
    plain = html.escape(f"{lead} {reason}")
    write_text(folder / "summary.md", f"**{lead}** {escaping.text(reason)}\n")
    write_text(
        folder / "report.html",
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>inferdiff: no verdict</title><p>{plain}</p>\n',
    )
    write_text(
        folder / "junit.xml",
        '<?xml version="1.0" encoding="utf-8"?>\n'
        '<testsuites><testsuite name="inferdiff" tests="1" failures="0" skipped="0" errors="1">'
        f'<testcase classname="inferdiff" name="run"><error message="{plain}"/></testcase></testsuite></testsuites>\n',
    )


def latest(folder: Path) -> Findings:
    if is_withdrawn(folder):
        raise UserError(f"{folder}: the last run gave no verdict, and {folder}/summary.md says why. Run it again.")
    if not (folder / FINDINGS).exists():
        raise UserError(f"{folder / FINDINGS}: no such file. Run `inferdiff run` or `inferdiff compare` first.")
    if (findings := read_record(folder / FINDINGS, Findings)).machines:
        raise UserError(f"{folder}: holds a merged report. Use the folder of one machine's run.")
    return findings


def withdrawn() -> list[Path]:
    return [path.parent for path in locations.REPORTS.glob(f"**/{_UNFINISHED}") if not _is_merged(path)]


def shown() -> list[Path]:
    """The findings of each folder of reports, the newest first."""
    own = (path for path in locations.REPORTS.glob(f"**/{FINDINGS}") if not _is_merged(path))
    return sorted(own, key=lambda path: -path.stat().st_mtime)


def kept() -> list[Path]:
    """The findings of each run, the newest first."""
    return sorted(locations.RUNS.glob(f"*/{FINDINGS}"), reverse=True)
