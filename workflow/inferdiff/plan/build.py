"""Turns a config into cases and jobs.

A result's name holds a digest of all that it depends on, so a job runs exactly when that changes.
"""

import math
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from inferdiff import locations
from inferdiff.config.config import DEFAULTS, Loaded
from inferdiff.config.schema import ModelEntry, VersionEntry
from inferdiff.envs import installed
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import code_digest, digest, slug
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.host import cards, machine, processes
from inferdiff.models.describe import describe
from inferdiff.plan import environments
from inferdiff.plan.records import Environment, Job, Kind, Plan, PlannedCase
from inferdiff.records.model import Model
from inferdiff.records.names import Probe, on_cuda
from inferdiff.records.settings import Sources
from inferdiff.records.task import Subject

_SHARED_CODE = ("worker", "frameworks", "measure/process.py", "measure/launch.py")
_FRAMEWORK_MB = 400
_CUDA_MB = 2500


@cache
def _cluster_cards(partition: str | None) -> list[str]:
    if shutil.which("sinfo") is None:
        return []
    listing = processes.run(["sinfo", "-h", "-o", "%G", *([f"--partition={partition}"] if partition else [])]).stdout
    return sorted({line for line in listing.split() if "gpu" in line})


@cache
def _this_machine() -> tuple[str, int]:
    return machine.cpu(), round(2 * math.log2(machine.memory_bytes()))  # memory varies by boot


def result_path(plan: Plan, job: Job, name: str, *more: object) -> str:
    slurm = plan.config.slurm
    hardware: object
    if plan.cluster:  # the nodes are unknown until a job runs; the judge then checks that they are of one kind
        gpus = (slurm.gpu_partition, slurm.gpu_model, _cluster_cards(slurm.gpu_partition)) if job.on_cuda else ()
        hardware = gpus or slurm.cpu_partition
    else:
        card = [(one.name, one.memory_bytes, one.driver) for one in cards.usable()[:1]] if job.on_cuda else []
        hardware = (*_this_machine(), card)
    code = code_digest(*_SHARED_CODE, f"{'explain' if job.aspects else 'measure'}/{job.kind}.py")
    subjects = job.subjects if len(job.subjects) > 1 or job.kind == "latency" else job.subject
    key = digest(subjects, job.budget_s, job.batches, plan.config.limits, hardware, code, more)
    return f"{locations.RESULTS}/{job.kind}/{name}.{job.subject.target}.{key}.json"


def _memory_mb(model: Model, target: str, batch: int = 1) -> int:
    inputs = sum(math.prod(one.shape) * 4 for one in model.inputs) * batch
    needed = 9 * model.size_bytes + 3 * inputs + min(200 * inputs, batch << 29)  # activations dwarf a small input
    return needed // machine.MIB + (_CUDA_MB if on_cuda(target) else _FRAMEWORK_MB)


class _Builder:
    def __init__(self, loaded: Loaded, plan: Plan) -> None:
        self.loaded, self.plan, self.config = loaded, plan, plan.config
        self.prepared: dict[tuple[str, str, bool], tuple[str, dict[str, str], str | None] | UnavailableError] = {}

    def _has_gpus(self) -> bool:
        if self.config.cuda.prepare == "always":
            return True
        if self.plan.cluster:
            slurm = self.config.slurm
            return bool(slurm.gpu_partition or slurm.gpu_model or _cluster_cards(None))
        return bool(cards.usable())

    def _environment(self, framework: str, entry: VersionEntry, target: str) -> tuple[str, dict[str, str], str | None]:
        key = (framework, entry.name, on_cuda(target))
        if key not in self.prepared:
            where = self.loaded.where("frameworks", framework)
            try:
                gpus = (on_cuda(target) or entry.cuda) and self._has_gpus()
                request = environments.request(framework, entry, target, self.config, gpus, where)
                receipt = installed.path(request, self.config.installer)
                self.plan.environments[receipt] = Environment(request, where)
                self.prepared[key] = (receipt, *environments.variables(entry))
            except UnavailableError as error:
                self.prepared[key] = error
        found = self.prepared[key]
        if isinstance(found, UnavailableError):
            raise found
        return found

    def _cases(self, name: str, entry: ModelEntry, model: Model) -> Iterator[tuple[PlannedCase, VersionEntry]]:
        asked = entry.targets or self.config.targets
        for target in dict.fromkeys(asked or ["cpu", "cuda"]):
            for framework, versions in self.config.frameworks.items():
                known = FRAMEWORKS[framework]
                wanted = framework in (entry.frameworks or FRAMEWORKS)
                if wanted and target in known.targets and model.format in known.formats:
                    for version in versions:
                        yield (
                            PlannedCase(name, framework, version.name, target, bool(asked) or target == "cpu"),
                            version,
                        )

    def _add(self, job: Job, name: str, cases: list[PlannedCase]) -> None:
        path = result_path(self.plan, job, name)
        self.plan.jobs[path] = job
        for case in cases:
            case.results[job.kind] = path

    def _add_probes(self, case: PlannedCase, entry: ModelEntry, model: Model, probes: list[Probe]) -> None:
        assert case.subject is not None
        kinds: list[Kind] = [probe for probe in dict.fromkeys(probes) if probe != "latency"]
        if entry.batches:
            kinds.append("batches")
        for kind in kinds:
            batches = entry.batches if kind == "batches" else []
            job = Job(
                kind,
                f"{kind} of {case.model} on {case.label}, {case.target}",
                {case.label: case.subject},
                _memory_mb(model, case.target, max(batches, default=1)),
                self.config.leak.budget_s if kind == "leak" else 0,
                batches,
            )
            self._add(job, f"{slug(case.model)}.{Path(case.subject.environment).name.rsplit('.', 2)[0]}", [case])

    def add_model(self, name: str, entry: ModelEntry, model: Model) -> None:
        where = self.loaded.where("models", name)
        if entry.batches and model.inputs and not any(one.batched for one in model.inputs):
            raise UserError(f"{where}.batches: the model's first dimension is fixed. Export it with a dynamic batch.")
        receipt = f"{locations.RESULTS}/models/{slug(name)}.{digest(model.hash, model.inputs)}/model.json"
        probes = entry.probes or self.config.probes
        timed: dict[str, list[PlannedCase]] = {}
        for case, version in self._cases(name, entry, model):
            self.plan.cases.append(case)
            if model.unreadable:
                case.skipped = ("failed", model.unreadable)
                continue
            try:
                environment, variables, known = self._environment(case.framework, version, case.target)
            except UnavailableError as error:
                case.skipped = ("unavailable", str(error))
                continue
            self.plan.models[receipt] = model
            case.subject = Subject(
                case.framework,
                case.target,
                receipt,
                environment,
                self.config.threads,
                version.switches,
                variables,
                known,
            )
            self._add_probes(case, entry, model, probes)
            timed.setdefault(case.target, []).append(case)
        for target, cases in timed.items() if "latency" in probes else ():
            subjects = {case.label: case.subject for case in cases if case.subject}
            memory_mb = _memory_mb(model, target) * len(subjects)
            budget_s = (entry.timing or self.config.timing).budget_s
            self._add(
                Job("latency", f"timing of {name}, {target}", subjects, memory_mb, budget_s),
                slug(name),
                cases,
            )


def build(loaded: Loaded, sources: Sources, cluster: bool, dry_run: bool) -> Plan:
    plan = Plan(loaded.config, sources, cluster, str(locations.cache()))
    builder = _Builder(loaded, plan)
    for name, entry in plan.config.models.items():
        where = loaded.where("models", name)
        model = describe(entry, where, dry_run)
        if model.unreadable and len(plan.config.models) == 1:
            raise UserError(model.unreadable)
        before = len(plan.cases)
        builder.add_model(name, entry, model)
        # The default models are a menu: one for a framework that the user left out is no mistake.
        if len(plan.cases) == before and (loaded.origins["models"] != DEFAULTS or len(plan.config.models) == 1):
            readers = ", ".join(key for key, known in FRAMEWORKS.items() if model.format in known.formats)
            raise UserError(
                f"{where}: none of the chosen frameworks runs this model on the chosen targets. Its format is read "
                f"by {readers}; check `frameworks` and `targets`."
            )
    if not plan.cases:
        raise UserError(f"{loaded.where('targets')}: none of the chosen frameworks has these targets. Add `cpu`.")
    return plan
