"""The folder in which the jobs of one plan find it, and leave what they derive from it."""

import shutil
from pathlib import Path

import msgspec

from inferdiff import locations
from inferdiff.files import code_digest, digest, read_record
from inferdiff.plan.records import Plan

VARIABLE = "INFERDIFF_PLAN"  # tells jobs, also those on other nodes, which folder is theirs
LOCK = locations.STATE / "running"  # held by a run, and names its folder
_ALL = locations.STATE / "plans"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.plan = path / "plan.json"
        self.judged = path / "judged.json"
        self.agenda = path / "agenda.json"
        self.summary = path / "summary.txt"  # written last, so it also marks the reports as this plan's
        self.errors = path / "errors.txt"
        self.retry = path / "retry.txt"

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
        return cls(Path(LOCK.read_text()))

    def read_plan(self) -> Plan:
        return read_record(self.plan, Plan)

    def remove_others(self) -> None:
        for other in _ALL.iterdir():
            if other != self.path:
                shutil.rmtree(other, ignore_errors=True)
