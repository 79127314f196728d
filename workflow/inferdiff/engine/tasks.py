"""Runs the tasks of one job, and stores each result as it ends."""

import contextlib
import os
import traceback
from pathlib import Path

import msgspec

from inferdiff import checksums, secrets
from inferdiff.engine import kinds
from inferdiff.engine.folder import RunFolder
from inferdiff.envs import integrity, provide
from inferdiff.envs.installed import InstallRecord
from inferdiff.errors import FINISHED_PREFIX, UserError, progress, tell
from inferdiff.files import read_record, write_record, write_text
from inferdiff.probes import rehearsal, single, tracing
from inferdiff.probes.launch import JobContext
from inferdiff.probes.patience import Patience
from inferdiff.probes.process import close_workers
from inferdiff.probes.registry import PROBES
from inferdiff.records.explanation import Explanation
from inferdiff.records.hunt import Searched
from inferdiff.records.job import Job, PlannedTask
from inferdiff.records.measurement import Measurement
from inferdiff.records.timing import Alternation
from inferdiff.store import results
from inferdiff.system import machine, sharing

_Result = Measurement | Alternation | Explanation | Searched
_SEARCHES = ("switches", "nodes", "loaded")


def _result(context: JobContext, planned: PlannedTask, forced: bool) -> _Result:
    task = planned.task
    match task.kind:
        case "search":
            from inferdiff.hunt import shard

            return shard.run(context, planned, forced)
        case "referees":
            from inferdiff.diagnose.reference import cross_check

            return cross_check.run(context, task)
        case "switches":
            from inferdiff.diagnose.workarounds import switches

            return switches.run(context, task)
        case "nodes":
            from inferdiff.diagnose.reduce import nodes

            located = nodes.run(context, task, folder := Path(planned.result).with_suffix(""))
            if folder.is_dir():
                checksums.seal(folder)
            return located
    if (probe := PROBES[task.kind]).timed:
        stored = None if forced else results.read(planned, probe.record)
        timing: Alternation = probe.part("measure").run(context, planned, stored)
        return timing
    return single.run(context, task)


def _measurements(result: _Result) -> list[Measurement]:
    if isinstance(result, Alternation):
        return list(result.versions.values())
    return [result] if isinstance(result, Measurement) else []


def _may_be_damage(measurement: Measurement) -> bool:
    """A crash, or an import that failed."""
    return "crashed" in measurement.statuses or (measurement.retry and measurement.in_effect.version is None)


class _Runner:
    def __init__(self, folder: RunFolder, job: Job, context: JobContext) -> None:
        self.folder, self.job, self.context = folder, job, context
        self.checked: set[str] = set()

    def _repair(self, result: _Result) -> bool:
        """Before a crash is blamed on a release, we read every file of its environment. True if one was damaged."""
        failed = list(filter(_may_be_damage, _measurements(result)))
        suspects = {one.origin.settings.environment: one.message or "" for one in failed}
        repaired = False
        for path in suspects.keys() - self.checked:
            self.checked.add(path)
            record = read_record(Path(path), InstallRecord)
            for prefix in [] if provide.failed_build(record) else provide.folders(record)[:1]:
                if "marshal data" in suspects[path] or integrity.is_damaged(prefix, thoroughly=True):
                    integrity.discard(prefix)
                    if self.job.cluster:
                        raise UserError(f"{prefix} is damaged. Run again, which installs it anew.")
                    close_workers()
                    provide.install_record(record)
                    repaired = True
        return repaired

    def _run_if_needed(self, planned: PlannedTask) -> None:
        if self.job.forced or not kinds.is_current(planned, self.job.limits):
            self._store(planned)

    def _result(self, context: JobContext, planned: PlannedTask) -> _Result:
        if planned.task.kind == "loaded":
            from inferdiff.diagnose.loaded import alone

            return alone.run(context, planned, self._run_if_needed, self.folder.failures)
        result = _result(context, planned, self.job.forced)
        return _result(context, planned, forced=True) if self._repair(result) else result

    def run(self, planned: PlannedTask) -> None:
        progress(planned.title)
        self._store(planned)
        tell(FINISHED_PREFIX, planned.title)

    def _store(self, planned: PlannedTask) -> None:
        patience = Patience(planned.baseline_results, self.folder.path / "hangs")
        context = msgspec.structs.replace(
            self.context, tolerance=planned.tolerance, budget_s=planned.budget_s, patience=patience
        )
        context.log.write(f"{planned.title}\n".encode())
        try:
            with rehearsal.leaving_no_caches(context, planned.task.subjects.values()):
                result = self._result(context, planned)
            for one in (one for one in _measurements(result) if one.origin.reads):
                with rehearsal.leaving_no_caches(context, [one.origin.settings]):
                    one.warnings += [] if tracing.list_files(context, one) else [tracing.UNTRACED]
                one.in_effect.remembers = rehearsal.of(context, one.origin.settings).remembers
            write_record(Path(planned.result), result, compact=True)
        except Exception as error:
            if planned.task.kind not in _SEARCHES:
                raise
            # Whatever stopped the search, the verdicts stand and deserve their report.
            context.log.write(secrets.scrub(traceback.format_exc()).encode())
            Path(planned.result).unlink(missing_ok=True)
            write_text(
                self.folder.failures / Path(planned.result).name, secrets.scrub(f"{type(error).__name__}: {error}")
            )


def run(folder: RunFolder, output: Path, log_path: Path) -> None:
    description = folder.job(output)
    job = read_record(description, Job)
    os.environ["INFERDIFF_CACHE"] = job.cache

    def is_done(planned: PlannedTask) -> bool:
        """An earlier attempt of this job may have done it."""
        if not kinds.is_current(planned, job.limits):
            return False
        return not job.forced or os.stat(planned.result).st_mtime_ns > description.stat().st_mtime_ns

    with (
        log_path.open("ab", buffering=0) as log,
        sharing.gpu() if job.on_cuda else contextlib.nullcontext() as gpu,
    ):
        context = JobContext(
            log=log,
            limits=job.limits,
            leak_budget_s=job.leak_budget_s,
            installer=job.installer,
            cluster=job.cluster,
            gpu=gpu,
            can_grow=0 < (machine.granted_bytes() or 0) // machine.MIB < job.most_memory_mb,
        )
        runner = _Runner(folder, job, context)
        for planned in job.tasks:
            if not is_done(planned):
                runner.run(planned)
    close_workers()
    write_text(output, "".join(f"{planned.result}\n" for planned in job.tasks))
