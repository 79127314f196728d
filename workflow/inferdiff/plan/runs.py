"""The folder in which the jobs of one plan find it, and leave what they derive from it."""

import fcntl
import os
import shutil
from pathlib import Path
from typing import TextIO

import msgspec

from inferdiff import locations
from inferdiff.errors import UserError
from inferdiff.files import code_digest, digest, read_record, write_record
from inferdiff.plan.records import Plan

VARIABLE = "INFERDIFF_PLAN"  # tells jobs, also those on other nodes, which folder is theirs
_LOCK = locations.STATE / "running"  # held by a run, and names its folder
_ALL = locations.STATE / "plans"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.plan = path / "plan.json"
        self.bundles = path / "measured"
        self.judged = path / "judged.json"
        self.agenda = path / "agenda.json"
        self.summary = path / "summary.txt"  # written last, so it also marks the reports as this plan's
        self.errors = path / "errors.txt"
        self.retry = path / "retry.txt"  # explanations that failed

    @classmethod
    def of(cls, plan: Plan) -> "RunFolder":
        return cls(_ALL / digest(msgspec.json.encode(plan).decode(), code_digest(".")))  # the order of keys matters

    @classmethod
    def reported(cls) -> "RunFolder | None":
        """The one that `reports/` was written from."""
        return next((cls(summary.parent) for summary in _ALL.glob("*/summary.txt")), None)

    @classmethod
    def latest(cls) -> "RunFolder":
        """The one that the last run worked on."""
        return cls(Path(_LOCK.read_text()))

    def read_plan(self) -> Plan:
        return read_record(self.plan, Plan)

    def take_directory(self) -> TextIO:
        """Snakemake's own lock outlives a killed run. Ours does not, so holding it proves the other stale."""
        locations.STATE.mkdir(exist_ok=True)
        lock = _LOCK.open("a+")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{Path.cwd()}: another run is working here. Wait for it, or use another folder.") from None
        lock.truncate(0)
        print(self.path, end="", file=lock, flush=True)
        # Its marks of incomplete files are stale too: our jobs write a file whole or not at all.
        for stale in (*Path(".snakemake/locks").glob("*.lock"), *Path(".snakemake/incomplete").glob("*")):
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        return lock

    def begin(self, plan: Plan) -> None:
        if not self.plan.exists():
            write_record(self.plan, plan, compact=True)
        if self.retry.exists():
            for path in [*map(Path, self.retry.read_text().split()), self.retry, self.summary]:
                path.unlink(missing_ok=True)
        self.errors.unlink(missing_ok=True)
        os.environ[VARIABLE] = str(self.path)

    def remove_others(self) -> None:
        for other in _ALL.iterdir():
            if other != self.path:
                shutil.rmtree(other, ignore_errors=True)
