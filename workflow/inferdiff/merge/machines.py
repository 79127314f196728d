"""Reads each machine's folder of reports."""

import glob
import os
from pathlib import Path

from msgspec import Struct

from inferdiff import locations
from inferdiff.errors import UserError
from inferdiff.gate.outcome import Outcome, outcome
from inferdiff.merge import settings
from inferdiff.merge.bundle import Opened
from inferdiff.records.finding import Findings, Run
from inferdiff.store import runs

_OF_COMPARE = "compare"


class Machine(Struct):
    name: str
    folder: Path
    findings: Findings
    run: Run
    kept: Opened
    outcome: Outcome


def _folder(typed: str) -> Path:
    """A working directory stands for its reports."""
    if not os.path.isdir(typed):
        raise UserError(f"{typed}: no such folder. Give each machine's `reports` folder, or a copy of it.")
    folder = Path(typed)
    is_above = not (folder / "summary.md").exists() and (folder / locations.REPORTS).is_dir()
    if not is_above:
        return folder
    summaries = [folder / locations.REPORTS / part / "summary.md" for part in ("", _OF_COMPARE)]
    if all(map(Path.exists, summaries)):
        raise UserError(f"{typed}: has two reports. Name {' or '.join(str(path.parent) for path in summaries)}.")
    return folder / locations.REPORTS


def _names(folders: list[Path]) -> list[str]:
    """The last part of each path, or as many as tell them apart."""
    paths = [
        [part for part in Path(os.path.abspath(one)).parts[1:] if part not in (locations.REPORTS.name, _OF_COMPARE)]
        for one in folders
    ]
    for count in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(parts[-count:]) for parts in paths])) == len(paths):
            return names
    return [f"machine {number + 1}" for number in range(len(paths))]


def _read(name: str, folder: Path) -> Machine:
    if not (runs.is_withdrawn(folder) or (folder / runs.FINDINGS).exists()):
        raise UserError(f"{folder}: has no {runs.FINDINGS}, so {name} gave no verdict. Run again on that machine.")
    findings, kept = runs.latest(folder), Opened(folder / runs.FOR_MERGE)
    if findings.run is None or findings.run.id != kept.bundle.run:
        raise UserError(f"{folder}: has files of two different runs. Copy the whole folder again.")
    if findings.hunt:
        raise UserError(f"{folder}: holds a hunt, and each hunt has models of its own. Merge the runs of a config.")
    return Machine(name, folder, findings, findings.run, kept, outcome(findings, kept.bundle.gate))


def read(typed: list[str]) -> list[Machine]:
    """Windows' shells leave a pattern to the program."""
    matched = [one for word in typed for one in (not os.path.exists(word) and sorted(glob.glob(word))) or [word]]
    folders = list(map(_folder, matched))
    machines = list(map(_read, _names(folders), folders))
    for at, one in enumerate(machines):
        if twin := next((other for other in machines[:at] if other.run.id == one.run.id), None):
            raise UserError(f"{twin.folder} and {one.folder} hold the same run. Give each machine's once.")
    settings.require_alike({one.name: one.kept.bundle.settings for one in machines})
    return machines
