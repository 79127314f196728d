"""The folder in which a run leaves its plan and its jobs' descriptions, and what it derives from them."""

import os
from pathlib import Path
from typing import TextIO

import msgspec

from inferdiff import locations
from inferdiff.errors import UserError
from inferdiff.files import changed_ns, code_digest, digest, read_if_whole, read_record
from inferdiff.plan.records import FollowUps, Plan
from inferdiff.system import OS

JOBS = locations.RESULTS / "jobs"  # a job's output lists the results that it is responsible for


def _changed_ns(path: str | Path) -> int | None:
    try:
        return changed_ns(os.stat(path))
    except FileNotFoundError:
        return None


class RunFolder:
    def __init__(self, path: Path = locations.STATE / "run") -> None:
        self.path = path
        self.plan = path / "plan.json"
        self.judged = path / "findings.json"  # the verdicts, without their explanations
        self.follow_ups = path / "follow_ups.json"
        self.judged_from = path / "judged_from.txt"
        self.summary = path / "summary.txt"  # written last, so it also marks the reports as this plan's
        self.errors = path / "errors.txt"
        self.run = path / "run.json"
        self.failures = path / "failures"  # under a result's name, why a search for a cause gave none

    def job(self, output: str | Path) -> Path:
        """The description of the job that has this output."""
        return (
            self.path / "jobs" / Path(Path(output).as_posix().rpartition(f"{JOBS.as_posix()}/")[2]).with_suffix(".json")
        )

    def read_plan(self) -> Plan:
        return read_record(self.plan, Plan)

    def judging_inputs(self, plan: Plan) -> str:
        """A hash of all that the verdicts depend on."""
        follow_ups = read_if_whole(self.follow_ups, FollowUps)
        cross_checks = (
            [path for path, one in follow_ups.tasks.items() if one.task.kind == "referees"] if follow_ups else []
        )
        found = (locations.BISECTIONS, locations.BLAMES)
        paths = [*plan.tasks, *cross_checks, *sorted(str(path) for one in found for path in one.glob("*.json"))]
        as_stored = msgspec.json.encode(msgspec.json.decode(msgspec.json.encode(plan), type=Plan))  # where 1 is 1.0
        return digest(as_stored.decode(), code_digest("."), [_changed_ns(path) for path in paths])

    def is_judged(self, plan: Plan) -> bool:
        return self.judged_from.exists() and self.judged_from.read_text("utf-8") == self.judging_inputs(plan)

    def take(self) -> TextIO:
        """A kernel lock, which ends with its holder even after kill -9."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = (self.path / "lock").open("a+")
        if not OS.lock(lock, wait=False):
            raise UserError(f"{Path.cwd()}: another run is working here. Wait for it, or use another folder.")
        return lock
