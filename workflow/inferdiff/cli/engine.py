"""What the Snakefile asks of Python: the plan, and each job's inputs and resources."""

import argparse
import atexit
import functools
import inspect
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from inferdiff import locations
from inferdiff.config import config
from inferdiff.envs import installed
from inferdiff.errors import exit_on_error
from inferdiff.files import read_record
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.host import cards, machine, processes
from inferdiff.plan import build, resources, runs
from inferdiff.plan.records import Job, Plan
from inferdiff.records.settings import Sources

T = TypeVar("T")
_LOCAL_EXECUTORS = ("local", "dryrun", "touch")
_ONLY_LOOKING = "dryrun touch lint dag rulegraph filegraph d3dag summary detailed_summary list_rules unlock"
_CORES_IN_A_GROUP = 8
_BUNDLE = 200


def _arguments() -> argparse.Namespace:
    """Snakemake tells a workflow its executor only after the Snakefile is read, so we find its parsed flags."""
    frame = inspect.currentframe()
    while frame and not hasattr(frame.f_locals.get("args"), "executor"):
        frame = frame.f_back
    return frame.f_locals["args"] if frame else argparse.Namespace(executor="local", group_components=None)


def _signed(function: Callable[..., T]) -> Callable[..., T]:
    """Snakemake works out a function's signature twice for each job, unless it finds one ready."""
    wrapper = functools.partial(function)
    vars(wrapper)["__signature__"] = inspect.signature(function)
    return wrapper


class Engine:
    def __init__(self, workflow: Any) -> None:
        processes.collect_rarely()
        self.workflow = workflow
        self.arguments = _arguments()
        self.dry_run = any(getattr(self.arguments, flag, None) for flag in _ONLY_LOOKING.split())
        self.explaining: dict[str, Job] = {}
        self.failed = False
        with exit_on_error():
            machine.check_platform()
            if not workflow.is_main_process and runs.VARIABLE in os.environ:
                self.folder = runs.RunFolder(Path(os.environ[runs.VARIABLE]))
                self.plan = self.folder.read_plan()
            else:
                self.plan = self._plan()
                self.folder = runs.RunFolder.of(self.plan)
                if not self.dry_run:
                    self._begin()
        self._declare_capacity()
        self.needs, self.threads = _signed(self._needs), _signed(self._threads)
        self.group = _signed(self._group) if self.plan.cluster else None
        package = shlex.quote(str(locations.PACKAGE.parent))
        self.command = f"PYTHONPATH={package} exec {shlex.quote(sys.executable)} -P -m inferdiff.cli.job"

    def _plan(self) -> Plan:
        settings = self.workflow.config_settings
        # Snakemake has read the files too, but made 1.1 of 1.10.
        sources = Sources([str(path) for path in settings.configfiles], dict(settings.config or {}))
        if config.VARIABLE in os.environ:
            sources = msgspec.json.decode(os.environ[config.VARIABLE], type=Sources)
        sources.files = [os.path.abspath(name).removeprefix(os.getcwd() + os.sep) for name in sources.files]
        cluster = self.arguments.executor not in _LOCAL_EXECUTORS
        return build.build(config.load(sources), sources, cluster, self.dry_run)

    def _begin(self) -> None:
        self.lock = self.folder.take_directory()
        self._check_releases()
        self._refill_cache()
        self.folder.begin(self.plan)
        atexit.register(self._say_last_words, os.getcwd())

    def _check_releases(self) -> None:
        """So that a mistyped release ends the run before any work."""
        for receipt, environment in self.plan.environments.items():
            request = environment.request
            if request.version and not Path(receipt).exists() and installed.pin(request) is None:
                from inferdiff.envs import releases

                releases.find(FRAMEWORKS[request.framework].package, request.version, environment.where)

    def _refill_cache(self) -> None:
        """A receipt can outlive its cache. A local job then installs the lock again, but a node may have no network."""
        if self.plan.cluster or "prepare" in getattr(self.arguments, "targets", []):
            from inferdiff.envs import provide

            for path in map(Path, self.plan.environments):
                if path.exists():
                    provide.reinstall(read_record(path, installed.InstallRecord))

    def _say_last_words(self, directory: str) -> None:
        errors, summary = Path(directory, self.folder.errors), Path(directory, self.folder.summary)
        done = summary.exists() and not self.failed
        if errors.exists() and not done:
            sys.stderr.write("".join(dict.fromkeys(errors.read_text().splitlines(keepends=True))))
        elif done:
            print(f"{summary.read_text()}\nReport: {Path(directory, locations.REPORTS, 'report.html')}")

    def on_error(self) -> None:
        """An explaining job that the scheduler gave up on must not cost the report."""
        self.failed = True
        measured = all(path.exists() for path in [self.folder.judged, self.folder.agenda, *map(Path, self.plan.jobs)])
        if measured and not all(Path(path).exists() for path in self.explanations()):
            from inferdiff.report import write

            with exit_on_error():
                write.reports(self.folder)
                self.folder.retry.touch()

    def _declare_capacity(self) -> None:
        given = self.workflow.global_resources
        if self.plan.cluster:
            # A group of CUDA probes then asks for one card, and runs them on it in turn.
            self.workflow.resource_scopes.update({"gpu": "local"})
            capacity = {"gpu": 1}
            count = max(_CORES_IN_A_GROUP // max(self.plan.config.threads, 2), 1)
            chosen = dict(self.arguments.group_components or {})
            self.arguments.group_components = {"probes": 2 * count, "cuda_probes": count} | chosen
        else:
            memory_mb = machine.memory_bytes() * 9 // 10 // machine.MIB
            on_cuda = any(job.on_cuda for job in self.plan.jobs.values())
            capacity = {
                "mem_mb": memory_mb,
                "gpu": max(len(cards.usable()) if on_cuda else 0, 1),
                "cpus": machine.cores(),
            }
        for name, amount in capacity.items():
            if name not in given:
                self.workflow.register_resource(name, amount)

    def missing_results(self) -> list[str]:
        return [path for path in self.plan.jobs if not os.path.exists(path)]

    def bundles(self) -> list[str]:
        return [f"{self.folder.bundles}/{first}" for first in range(0, len(self.plan.jobs), _BUNDLE)]

    def bundle(self, wildcards: Any) -> list[str]:
        return list(self.plan.jobs)[int(wildcards.first) :][:_BUNDLE]

    def explanations(self) -> list[str]:
        """Read afresh, since judging again can change them."""
        from inferdiff.explain.jobs import FollowUps

        listed = read_record(self.folder.agenda, FollowUps).jobs
        self.explaining |= listed
        return list(listed)

    def job(self, wildcards: Any) -> Job:
        path = f"{locations.RESULTS}/{wildcards.kind}/{wildcards.job}.json"
        if path not in self.plan.jobs and path not in self.explaining:  # on a node
            self.explanations()
        return self.plan.jobs.get(path) or self.explaining[path]

    def _needs(self, wildcards: Any) -> list[str]:
        job = self.job(wildcards)
        return sorted({path for one in job.subjects.values() for path in (one.environment, one.model)})

    def _group(self, wildcards: Any) -> str:
        return "cuda_probes" if self.job(wildcards).on_cuda else "probes"

    def _threads(self, wildcards: Any) -> int:
        job = self.job(wildcards)
        if job.kind in resources.TIMED and not self.plan.cluster and not job.on_cuda:
            return int(self.workflow.cores)
        return job.subject.threads + (job.kind in resources.TIMED)

    def resources(self) -> dict[str, Callable[[Any, int], object]]:
        def one(name: str) -> Callable[[Any, int], object]:
            def value(wildcards: Any, attempt: int) -> object:
                wanted = resources.of(self.plan, self.job(wildcards), attempt).get(name)
                return self._within(name, wanted) if not self.plan.cluster else wanted

            return _signed(value)

        return {name: one(name) for name in (resources.CLUSTER if self.plan.cluster else resources.LOCAL)}

    def _within(self, name: str, wanted: object) -> object:
        """A job that wants more than the machine has gets all of it."""
        if isinstance(wanted, int) and name in self.workflow.global_resources:
            return min(wanted, int(self.workflow.global_resources[name].value))
        return wanted

    def build_cores(self) -> int:
        return _CORES_IN_A_GROUP if self.plan.cluster else min(int(self.workflow.cores or 1), machine.cores())

    def build_resources(self) -> dict[str, Callable[[Any, int], object]]:
        def one(name: str) -> Callable[[Any, int], object]:
            return lambda wildcards, attempt: resources.of_build(self.plan, self.build_cores(), attempt).get(name)

        return {name: one(name) for name in resources.CLUSTER} if self.plan.cluster else {}
