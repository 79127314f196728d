"""Decides which of a plan's jobs have work to do, and writes the description that each one reads."""

from collections.abc import Callable, Iterable
from pathlib import Path

from inferdiff.cache import hold, is_complete
from inferdiff.engine import jobs, kinds
from inferdiff.engine.folder import JOBS, RunFolder
from inferdiff.envs import integrity, provide
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import BUDGET_PREFIX, PLANNED_PREFIX, tell
from inferdiff.files import read_if_whole, write_record, write_text
from inferdiff.plan.records import Plan
from inferdiff.probes.registry import PROBES
from inferdiff.records.job import EnvironmentJob, Job, ModelJob, PlannedTask
from inferdiff.report import charts
from inferdiff.workloads import builtin, stored

_PREPARED_BYTES_PER_S = 100e6
_MODEL_JOB_S = 2


def output_of(rule: str, name: str) -> str:
    return f"{JOBS.as_posix()}/{rule}/{name}.txt"


class Schedule:
    """With `dry_run`, it changes nothing on disk."""

    def __init__(
        self,
        plan: Plan,
        folder: RunFolder,
        dry_run: bool,
        is_forced: Callable[[str, str], bool],
        mapped: Callable[[str | Path], Path],
    ) -> None:
        self.plan, self.folder, self.dry_run, self.is_forced, self.mapped = plan, folder, dry_run, is_forced, mapped
        self.jobs: dict[str, Job] = {}  # by output
        self.stale: set[str] = set()  # the outputs of the jobs that have work to do
        self.providers: dict[str, str] = {}  # by install record or model record, the output of the job that makes it
        self.unprepared: set[str] = set()

    def _declare(self, output: str, description: object, listed: Iterable[str], stale: bool) -> None:
        if stale:
            self.stale.add(output)
        if not self.dry_run:
            write_record(self.folder.job(output), description, compact=True)
            path, text = self.mapped(output), "".join(f"{name}\n" for name in listed)
            if not stale and not (path.exists() and path.read_text("utf-8", "replace") == text):
                write_text(path, text)

    def add_models(self, all_needed: bool) -> None:
        def seconds(record: str) -> float:
            return 0.002 + self.plan.models[record].size_bytes / _PREPARED_BYTES_PER_S

        for records in jobs.parts(self.plan.models, seconds, _MODEL_JOB_S):
            models = {record: self.plan.models[record] for record in records}
            output = output_of("model", jobs.name_of([Path(record).parent.stem for record in records]))
            pending = [
                record
                for record, model in models.items()
                if self.is_forced("model", output)
                or not stored.is_prepared(record, model)
                or (all_needed and model.builtin and not is_complete(builtin.folder(model.builtin)))
            ]
            self.unprepared.update(pending)
            self.providers |= dict.fromkeys(records, output)
            self._declare(output, ModelJob(models, pending), records, bool(pending))

    def add_tasks(self, tasks: Iterable[PlannedTask]) -> list[str]:
        """Returns the outputs of their jobs."""
        grouped = {output_of(job.rule, job.name): job for job in jobs.group(self.plan, tasks)}
        count = 0
        for output, job in grouped.items():
            job.forced = self.is_forced(job.rule, output)
            pending = [
                planned
                for planned in job.tasks
                if job.forced
                or any(subject.model in self.unprepared for subject in planned.task.subjects.values())
                or not kinds.is_current(planned, job.limits)
            ]
            count += len(pending)
            for planned in pending:
                if planned.budget_s and not self.dry_run:
                    tell(BUDGET_PREFIX, f"{planned.budget_s:g} {' '.join(planned.title.split())}")
            self._declare(output, job, (planned.result for planned in job.tasks), bool(pending))
        self.jobs |= grouped
        self._announce(count)
        return list(grouped)

    def _announce(self, count: int) -> None:
        if count and not self.dry_run:
            tell(PLANNED_PREFIX, str(count))

    def add_environments(self, all_needed: bool) -> None:
        """One that no pending task uses is left as it is, so a cleaned cache costs a finished run nothing."""
        pending = (planned for output, job in self.jobs.items() if output in self.stale for planned in job.tasks)
        needed = {subject.environment for planned in pending for subject in planned.task.subjects.values()}
        count = 0
        for path, environment in self.plan.environments.items():
            folders = provide.folders(environment.record)
            used = all_needed or path in needed
            damaged = bool(folders and used and integrity.is_damaged(folders[0]))
            if not self.dry_run:
                for folder in folders:
                    hold(folder)
                if damaged:
                    integrity.discard(folders[0])
            job = EnvironmentJob(environment.record, path, self.plan.cache, self.plan.cluster)
            stale = damaged or read_if_whole(Path(path), InstallRecord) is None
            self.providers[path] = output_of("environment", Path(path).stem)
            self._declare(self.providers[path], job, [path], stale)
            count += stale
            for built in folders[1:]:
                self.providers[path] = output_of("compile", Path(path).stem)
                self._declare(self.providers[path], job, [path], used and not is_complete(built))
        self._announce(count)

    def add_charts(self) -> None:
        if any(PROBES[planned.task.kind].draws for planned in self.plan.tasks.values()):
            self.providers["charts"] = output_of("charts", "script")
            self._declare(self.providers["charts"], None, [], not is_complete(charts.script_folder()))

    def hold_models(self) -> None:
        for model in self.plan.models.values():
            if model.builtin or model.revision:
                hold(builtin.folder(model.builtin) if model.builtin else Path(model.path).parent)
