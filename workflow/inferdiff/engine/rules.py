"""What the rules ask of Python: each job's inputs, threads and resources."""

import functools
import inspect
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil

from inferdiff import locations, secrets
from inferdiff.config import config
from inferdiff.engine import jobs, kinds, pinning, resources, snakemake_internals
from inferdiff.engine.folder import JOBS, RunFolder
from inferdiff.engine.launcher import REPORT_LEAD
from inferdiff.engine.schedule import Schedule, output_of
from inferdiff.errors import CLUSTER_PREFIX, ERROR_PREFIX, WARNING_PREFIX, UserError, exit_on_error, tell
from inferdiff.files import read_record, write_record
from inferdiff.hunt import merge
from inferdiff.plan.records import FollowUps, Plan
from inferdiff.probes.registry import PROBES, load_config
from inferdiff.records.hunt import Suspects
from inferdiff.records.job import Job
from inferdiff.records.names import on_cuda
from inferdiff.records.settings import Sources
from inferdiff.store import runs
from inferdiff.system import IS_PORTABLE, OS, gpus, machine, processes

_CORES_IN_A_GROUP = 8


def _sources(workflow: Any, given: dict[str, Any]) -> Sources:
    """Snakemake has read the config's files too, but it made 1.1 of 1.10. So we read them again."""
    if snakemake_internals.is_module(workflow):
        return Sources([str(locations.DEFAULT_CONFIG)], dict(given))
    if config.VARIABLE in os.environ:
        sources = msgspec.json.decode(os.environ[config.VARIABLE], type=Sources)
    else:
        files = workflow.config_settings.configfiles or workflow.configfiles
        sources = Sources([str(path) for path in files], dict(workflow.config_settings.config or {}))
    sources.files = [os.path.abspath(name).removeprefix(os.getcwd() + os.sep) for name in sources.files]
    return sources


def _interrupt(number: int) -> None:
    """Ctrl-C reaches the jobs by itself. Another signal reaches only us, so we pass it on."""
    with suppress(psutil.Error, OSError):
        for child in psutil.Process().children():
            child.terminate()
    raise KeyboardInterrupt


class Engine:
    """It plans when Snakemake first asks for a job's inputs, since only then is the executor known."""

    def __init__(self, workflow: Any, given: dict[str, Any]) -> None:
        self.workflow = workflow
        with exit_on_error():
            OS.set_up()
            self.sources = _sources(workflow, given)
            self.mapped = snakemake_internals.path_mapper(workflow)
        self.state = RunFolder()  # as rules name it
        self.folder = RunFolder(self.mapped(self.state.path))
        reports = runs.reports_folder(self.sources)
        self.reports = {name.replace(".", "_"): (reports / name).as_posix() for name in (*runs.FILES, runs.FOR_MERGE)}
        self.reports_folder = self.mapped(reports)
        program = [sys.executable, "-P", "-m", "inferdiff.engine.job", self.folder.path.as_posix()]
        with exit_on_error():
            self.command = OS.shell_line({"PYTHONPATH": str(locations.PACKAGE.parent)}, program)
        self.follow_up_jobs: dict[tuple[str, ...], list[str]] = {}
        self.held = ExitStack()
        self.failed = False
        if not workflow.is_main_process:
            self._adapt_to_cluster()

    def _adapt_to_cluster(self) -> None:
        if self.plan.cluster:
            from inferdiff.engine import slurm

            with exit_on_error():
                slurm.install()

    @functools.cached_property
    def plan(self) -> Plan:
        with exit_on_error():
            if not self.workflow.is_main_process:
                return self.folder.read_plan()
            dry_run = snakemake_internals.is_dry_run(self.workflow)
            if not dry_run:
                self._take_folder()
        with exit_on_error(), self._failure_withdraws():
            loaded = load_config(self.sources)
            if loaded.config.hunt and IS_PORTABLE:
                raise UserError("a hunt needs the figures of memory that only Linux gives. Run it there.")
            cluster = snakemake_internals.is_cluster(self.workflow)
            self.plan_with = functools.partial(pinning.plan, loaded, self.sources, cluster, dry_run)
            plan = self.plan_with()
            if plan.awaits_search and self._is_searched(plan):
                return self.plan_with(merge.suspects(plan.searches.values()))
            if loaded.config.hunt and loaded.config.hunt.operators:
                from inferdiff.hunt import operators

                operators.resolve(loaded.config.hunt.names, loaded.where("hunt", "operators"))
            return plan

    def _withdraw_reports(self, *reason: str) -> None:
        is_aside = any(target.endswith(("prepare", "verdicts")) for target in self.workflow.dag_settings.targets)
        if not (is_aside or snakemake_internals.is_dry_run(self.workflow)):
            runs.withdraw(self.reports_folder, self.sources, *map(secrets.scrub, reason))

    @contextmanager
    def _failure_withdraws(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with suppress(OSError):
                self._withdraw_reports(str(error))
            raise

    def _is_searched(self, plan: Plan) -> bool:
        shards = jobs.group(plan, plan.searches.values())
        forced = any(self._is_forced(job.rule, output_of(job.rule, job.name)) for job in shards)
        return not forced and all(kinds.is_current(one, plan.config.limits) for one in plan.searches.values())

    @functools.cached_property
    def schedule(self) -> Schedule:
        dry_run = snakemake_internals.is_dry_run(self.workflow)
        schedule = Schedule(self.plan, self.folder, dry_run, self._is_forced, self.mapped)
        with exit_on_error(), self._failure_withdraws():
            for warning in self.plan.warnings:
                tell(WARNING_PREFIX, warning)
            if not dry_run:
                for part in ("jobs", "failures", "hangs"):
                    shutil.rmtree(self.folder.path / part, ignore_errors=True)
                write_record(self.folder.run, self.run)
                write_record(self.folder.plan, self.plan, compact=True)
                schedule.hold_models()
            preparing = any(target.endswith("prepare") for target in self.workflow.dag_settings.targets)
            schedule.add_models(all_needed=preparing)
            tasks = self.plan.searches if self.plan.awaits_search else self.plan.tasks
            self.measuring = schedule.add_tasks([] if preparing else tasks.values())
            if self.plan.awaits_search:
                schedule.stale.add(str(self.state.path / "suspects.json"))
            schedule.add_charts()
            schedule.add_environments(all_needed=preparing)
            is_measured = not (self.plan.awaits_search or schedule.stale & set(self.measuring))
            if not (is_measured and self.folder.is_judged(self.plan)) or runs.is_withdrawn(self.reports_folder):
                self._withdraw_reports()
                schedule.stale.add(str(self.state.path / "judge.json"))
                if not dry_run:
                    self.folder.judged_from.unlink(missing_ok=True)
            snakemake_internals.force(self.workflow, map(self.mapped, schedule.stale))
            self._declare_capacity(schedule)
        self._adapt_to_cluster()
        return schedule

    def _take_folder(self) -> None:
        """Snakemake's lock outlives a killed run. Ours does not, so holding it proves the other stale."""
        machine.check_scratch()
        processes.collect_rarely()
        self.held.enter_context(self.folder.take())
        self.run = runs.begin(self.sources.started)
        self.folder.errors.unlink(missing_ok=True)
        ours = tuple(f"{self.mapped(folder).as_posix()}/" for folder in (JOBS, locations.STATE))
        reports = {self.mapped(path).as_posix() for path in self.reports.values()}
        snakemake_internals.forget_killed_run(self.workflow, lambda path: path.startswith(ours) or path in reports)
        snakemake_internals.at_end(self.workflow, functools.partial(self._end, Path.cwd()))

    def _is_forced(self, rule: str, output: str) -> bool:
        settings = self.workflow.dag_settings
        named = (
            name == rule or name.endswith(f"_{rule}") or Path(name) == self.mapped(output) for name in settings.forcerun
        )
        return bool(settings.forceall or any(named))

    def _declare_capacity(self, schedule: Schedule) -> None:
        if self.plan.cluster:
            tell(CLUSTER_PREFIX, "The jobs go to the cluster.")
            # A group of CUDA probes then asks for one GPU, and runs them on it in turn.
            self.workflow.resource_scopes.update({"gpu": "local"})
            capacity = {"gpu": 1}
            count = max(_CORES_IN_A_GROUP // max(self.plan.config.threads, 2), 1)
            snakemake_internals.set_group_sizes(self.workflow, {"probes": 2 * count, "cuda_probes": count})
        else:
            uses_cuda = any(job.on_cuda for job in schedule.jobs.values())
            capacity = {
                "mem_mb": machine.memory_bytes() * 9 // 10 // machine.MIB,
                "gpu": max(len(gpus.usable()) if uses_cuda else 0, 1),
                "cpus": machine.cores(),
            }
        for name, amount in capacity.items():
            if name not in self.workflow.global_resources:
                self.workflow.register_resource(name, amount)

    def on_start(self) -> None:
        """Snakemake's own answer to SIGTERM is to wait for every running job."""
        if threading.current_thread() is threading.main_thread():
            self.held.enter_context(OS.on_request_to_end(_interrupt))

    def on_error(self) -> None:
        """A search for a cause that the scheduler gave up on must not cost the report."""
        self.failed = True
        judged = self.folder.is_judged(self.plan)
        with exit_on_error():
            if judged and not all(map(os.path.exists, self._follow_ups(self.folder.follow_ups).tasks)):
                from inferdiff.engine import judging

                judging.report(self.folder, self.reports_folder)
            else:
                errors = self.folder.errors.read_text("utf-8") if self.folder.errors.exists() else ""
                self._withdraw_reports(errors.replace(ERROR_PREFIX, "") or "A job failed. Its log is in results/logs.")

    def _end(self, directory: Path) -> None:
        self.held.close()
        errors, summary = directory / self.folder.errors, directory / self.folder.summary
        if errors.exists() and (self.failed or not summary.exists()):
            sys.stderr.write("".join(dict.fromkeys(errors.read_text("utf-8").splitlines(keepends=True))))
        elif (
            "schedule" in vars(self)
            and summary.exists()
            and (directory / self.folder.judged_from).exists()
            and not (self.failed or runs.is_withdrawn(directory / self.reports_folder))
        ):
            print(f"{summary.read_text('utf-8')}\n{REPORT_LEAD}{directory / self.mapped(self.reports['report_html'])}")

    def prepared(self, wildcards: Any) -> list[str]:
        return sorted(set(self.schedule.providers.values()))

    def searched(self, wildcards: Any) -> list[str]:
        return [*self.prepared(wildcards), *self.measuring] if self.plan.awaits_search else []

    def measured(self, checkpoints: Any) -> Callable[[Any], list[str]]:
        """A hunt is planned again here, once its search has named the models to measure."""

        def inputs(wildcards: Any) -> list[str]:
            if self.plan.awaits_search:
                self.searched(wildcards)  # which schedules the search, and has the checkpoint run
                suspects = read_record(Path(checkpoints.suspects.get().output[0]), Suspects)
                with exit_on_error():
                    self.plan = self.plan_with(suspects)
                del self.schedule
            return [*self.prepared(wildcards), *self.measuring]

        return inputs

    def _follow_ups(self, path: Path) -> FollowUps:
        return read_record(path, FollowUps)

    def _scheduled(self, follow_ups: FollowUps) -> list[str]:
        """Snakemake asks for a job's inputs many times, but their tasks are scheduled once."""
        tasks = [
            planned for planned in follow_ups.tasks.values() if follow_ups.final != (planned.task.kind == "referees")
        ]
        key = tuple(planned.result for planned in tasks)
        if key not in self.follow_up_jobs:
            self.schedule.unprepared.clear()
            with exit_on_error():
                self.follow_up_jobs[key] = self.schedule.add_tasks(tasks)
                snakemake_internals.force(self.workflow, map(self.mapped, self.schedule.stale))
        return self.follow_up_jobs[key]

    def cross_checked(self, checkpoints: Any) -> Callable[[Any], list[str]]:
        def inputs(wildcards: Any) -> list[str]:
            judged = checkpoints.judge.get().output[0]
            return [judged, *self._scheduled(self._follow_ups(Path(judged)))]

        return inputs

    def verdicts(self, checkpoints: Any) -> Callable[[Any], Any]:
        """The last checkpoint's output. `rejudge` runs only where a verdict waits for its cross-check."""

        def inputs(wildcards: Any) -> Any:
            judged = checkpoints.judge.get().output[0]
            if not self._follow_ups(Path(judged)).final:
                judged = checkpoints.rejudge.get().output[0]
            return judged

        return inputs

    def explained(self, checkpoints: Any) -> Callable[[Any], list[str]]:
        def inputs(wildcards: Any) -> list[str]:
            judged = self.verdicts(checkpoints)(wildcards)
            return [judged, *self._scheduled(self._follow_ups(Path(judged)))]

        return inputs

    def _job(self, wildcards: Any) -> Job:
        output = output_of(wildcards.step, f"{wildcards.version}/{wildcards.target}/{wildcards.models}")
        if self.workflow.is_main_process:
            return self.schedule.jobs[output]
        return read_record(self.folder.job(output), Job)

    def inputs(self, wildcards: Any) -> list[str]:
        if not self.workflow.is_main_process:  # on a node, where they were made before the job was submitted
            return []
        subjects = (subject for one in self._job(wildcards).tasks for subject in one.task.subjects.values())
        providers = self.schedule.providers
        return sorted({providers[path] for subject in subjects for path in (subject.environment, subject.model)})

    def group(self, wildcards: Any) -> str | None:
        """On a cluster, the probes that are not timed share their jobs."""
        if not (self.plan.cluster and wildcards.step in PROBES) or PROBES[wildcards.step].timed:
            return None
        return "cuda_probes" if on_cuda(wildcards.target) else "probes"

    def priority(self, wildcards: Any) -> int:
        """Baselines go first, since their times say how long to wait for a version that hangs. Timings go last."""
        job = self._job(wildcards)
        task = job.tasks[0]
        baseline = self.plan.config.frameworks[task.task.subject.framework][0].name
        return 0 if job.timed else 2 if task.version == f"{task.task.subject.framework}-{baseline}" else 1

    def threads(self, wildcards: Any) -> int:
        job = self._job(wildcards)
        if job.timed and not job.cluster and not job.on_cuda:
            return int(self.workflow.cores or 1)
        return job.threads + job.timed

    def _resources(self, wanted: Callable[[Any, int], dict[str, object]]) -> dict[str, Callable[[Any, int], object]]:
        def value(name: str, wildcards: Any, attempt: int) -> object:
            amount = wanted(wildcards, attempt).get(name)
            if isinstance(amount, int) and not self.plan.cluster and name in self.workflow.global_resources:
                return min(amount, int(self.workflow.global_resources[name].value))  # all that the machine has
            return amount

        functions = {name: functools.partial(value, name) for name in (*resources.LOCAL, *resources.CLUSTER)}
        for function in functions.values():  # Snakemake works out a signature twice for each job, unless one is ready.
            vars(function)["__signature__"] = inspect.signature(function)
        return dict(functions)

    def resources(self) -> dict[str, Callable[[Any, int], object]]:
        return self._resources(lambda wildcards, attempt: resources.of(self.plan, self._job(wildcards), attempt))

    def build_cores(self, wildcards: Any) -> int:
        return _CORES_IN_A_GROUP if self.plan.cluster else min(int(self.workflow.cores or 1), machine.cores())

    def build_resources(self) -> dict[str, Callable[[Any, int], object]]:
        return self._resources(
            lambda wildcards, attempt: resources.of_build(self.plan, self.build_cores(wildcards), attempt)
        )
