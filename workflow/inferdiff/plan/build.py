"""Turns a config, its models and its locks into cases and tasks. It downloads nothing and writes nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import UNSET, structs

from inferdiff import locations, secrets, words
from inferdiff.config.config import DEFAULTS, Loaded
from inferdiff.config.schema import ModelEntry, VersionEntry
from inferdiff.envs import fingerprint, installed, own_packages
from inferdiff.envs.lock import Request
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, slug
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.plan import checks, environments, hunt, tasks
from inferdiff.plan.records import Environment, Plan, PlannedCase
from inferdiff.records.hunt import Suspects
from inferdiff.records.model import Model
from inferdiff.records.names import Options, on_cuda
from inferdiff.records.settings import BASE, Sources
from inferdiff.records.task import Subject
from inferdiff.system import gpus

INPUTS_PROTOCOL = 2  # Raise it when generated or given inputs would become other tensors.
_Resolved = tuple[str, dict[str, str], str | None]  # an install record's path, the variables, and their fingerprint


def _overlaid(*layers: Options) -> Options:
    merged: Options = {}
    for layer in layers:
        for key, value in layer.items():
            both_maps = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = _overlaid(merged[key], value) if both_maps else value
    return merged


def record_path(name: str, model: Model) -> str:
    return f"{locations.RESULTS}/models/{slug(name)}.{digest(model.hash, model.inputs, INPUTS_PROTOCOL)}/model.json"


class Needs(NamedTuple):
    """What a model or a program asks of its environment, besides the framework."""

    packages: tuple[str, ...]
    pythons: str | None
    where: str


class Builder:
    def __init__(self, loaded: Loaded, plan: Plan) -> None:
        self.loaded, self.plan, self.config = loaded, plan, plan.config
        self.resolved: dict[object, _Resolved | UnavailableError] = {}
        self.peers: dict[object, list[Request]] = {}

    def _warn(self, warning: str) -> None:
        self.plan.warnings = [*dict.fromkeys([*self.plan.warnings, warning])]

    def _has_gpus(self) -> bool:
        if self.config.cuda.prepare == "always":
            return True
        if self.plan.cluster:
            slurm = self.config.slurm
            return bool(slurm.gpu_partition or slurm.gpu_model or self.plan.cluster_gpus)
        return bool(gpus.usable())

    def _resolve(self, framework: str, entry: VersionEntry, target: str, needs: Needs | None) -> _Resolved:
        where = self.loaded.where("frameworks", framework)
        has_gpus = (on_cuda(target) or entry.cuda) and self._has_gpus()
        request, peers = environments.request(framework, entry, target, self.config, has_gpus, where), []
        if pins := self.plan.sources.pins.get(entry.name):
            request = environments.with_pins(request, pins)
        if request.kind == "file" and self.loaded.pr:  # It is the project's own, which may list the project.
            request = structs.replace(request, packages=())
        if request.kind in ("python", "file"):
            if needs and needs.packages:
                self._warn(f"{needs.where}: is not installed into {entry.name}, which is taken as it is.")
        elif needs or request.kind == "requirements":
            needs = needs or Needs((), None, where)
            request = environments.with_packages(
                request, needs.packages, needs.pythons, needs.where if needs.packages else where
            )
            if added := request.kind == "requirements" and own_packages.lacking(request):
                self._warn(f"{needs.where}: adds {words.listed(added, 5)} to {entry.name}, which does not list that.")
            peers = self.peers.setdefault((framework, on_cuda(target), self.loaded.pr is None and needs[:2]), [])
        record = installed.planned(request, self.config.installer)
        if record.unavailable:
            self.plan.stand_ins += [(framework, entry.name, record.stand_in)] if record.stand_in else []
            raise UnavailableError(record.unavailable)
        peers += [request] if request.packages is not UNSET and request.kind not in ("source", "file") else []
        self.plan.environments[installed.path(record)] = Environment(record, where, peers)
        return installed.path(record), *environments.variables(entry)

    def subject(
        self,
        framework: str,
        entry: VersionEntry,
        target: str,
        model: str,
        options: Options,
        threads: int | None = None,
        needs: Needs | None = None,
    ) -> Subject:
        """Also adds its environment to the plan. Raises UnavailableError where it can have none."""
        key = (framework, entry.name, on_cuda(target), needs and needs[:2])
        if key not in self.resolved:
            try:
                self.resolved[key] = self._resolve(framework, entry, target, needs)
            except UnavailableError as error:
                self.resolved[key] = error
        found = self.resolved[key]
        if isinstance(found, UnavailableError):
            raise found
        environment, variables, known = found
        options = _overlaid(self.config.options.get(framework, {}), options, entry.options)
        if files := FRAMEWORKS[framework].option_files(options):
            known = digest(known, fingerprint.of_paths(files), length=16)
        threads = threads or self.config.threads
        subject = Subject(framework, target, model, environment, threads, entry.switches, variables, known, options)
        if (cores := FRAMEWORKS[framework].busy_threads(threads, options)) > threads:
            subject.option_threads = cores
        return subject

    def _cases(self, name: str, entry: ModelEntry, model: Model) -> Iterator[tuple[PlannedCase, VersionEntry]]:
        asked = entry.targets or self.config.targets
        for target in dict.fromkeys(asked or ["cpu", "cuda"]):
            for framework, versions in self.config.frameworks.items():
                known = FRAMEWORKS[framework]
                wanted = framework in (entry.frameworks or FRAMEWORKS)
                if wanted and target in known.targets and (model.is_program or model.format in known.formats):
                    requested = bool(asked) or target == "cpu"
                    for version in versions:
                        case = PlannedCase(name, framework, version.name, target, requested)
                        case.variant_of = entry.variant_of
                        yield case, version

    def _needs(self, name: str, model: Model, version: str) -> Needs | None:
        sides = self.loaded.pr.entries.get(name, {}) if self.loaded.pr else {}
        listed = sides[version]["requirements"] if version in sides else self.config.models[name].requirements
        packages, where = (*model.requirements, *listed), self.loaded.where("models", name, "requirements")
        return Needs(packages, model.requires_python, where) if packages or model.is_program else None

    def add_model(self, name: str, entry: ModelEntry, own: Model, base: Model | None = None) -> None:
        model = own
        where = self.loaded.where("models", name)
        if entry.batches and model.inputs and not any(one.batched for one in model.inputs):
            raise UserError(f"{where}.batches: the model's first dimension is fixed. Export it with a dynamic batch.")
        if not tasks.probes_of(self.config, name, model.format):
            raise UserError(f"{where}: none of the chosen `probes` applies to a {model.format}. Add `outputs`.")
        if model.format == "script" and self.config.concurrency_of(name):
            self._warn(
                f"{where}: `concurrency` does not apply to a script, so throughput is not checked. Name a function."
            )
        for case, version in self._cases(name, entry, model):
            self.plan.cases.append(case)
            model = base if base and version.name == BASE else own
            record, needs = record_path(name, model), self._needs(name, model, version.name)
            if reason := model.unreadable or model.needs_hint:
                case.skipped = ("failed" if model.unreadable else "unavailable", reason)
                continue
            try:
                options = entry.options.get(case.framework, {})
                case.subject = self.subject(case.framework, version, case.target, record, options, entry.threads, needs)
                if model.is_program and (case.subject.options or case.subject.switches):
                    self._warn(
                        f"{where}: a program sets up its framework itself, so `options` and `switches` do not apply."
                    )
                self.plan.models[record] = model
            except UnavailableError as error:
                case.skipped = ("unavailable", str(error))
                case.requested |= version.cuda and self._has_gpus()  # A build for CUDA was asked for.


def with_stand_ins(loaded: Loaded, plan: Plan) -> Loaded | None:
    """The default run adds a release, under its own name, for one that the index lacks for CUDA."""
    if loaded.origins["frameworks"] != DEFAULTS or not plan.stand_ins:
        return None
    frameworks, warnings = {name: list(own) for name, own in loaded.config.frameworks.items()}, list(loaded.warnings)
    for framework, missing, release in plan.stand_ins:
        known, names = FRAMEWORKS[framework], [entry.name for entry in frameworks[framework]]
        if release not in names:
            frameworks[framework].insert(names.index(missing) + 1, VersionEntry(name=release, version=release))
        warnings.append(
            f"On CUDA, {known.title} {release} stands in for {missing}, since the package index has no "
            f"{known.package_for(True)} {missing}."
        )
    return structs.replace(loaded, config=structs.replace(loaded.config, frameworks=frameworks), warnings=warnings)


def build(
    loaded: Loaded,
    sources: Sources,
    models: dict[str, Model],
    cluster_gpus: list[str] | None,
    suspects: Suspects | None = None,
    bases: dict[str, Model] | None = None,
) -> Plan:
    """`cluster_gpus` is None for a run on this machine. `bases` has the models of a pull request's base."""
    recorded = structs.replace(sources, overrides=secrets.hide(sources.overrides))
    plan = Plan(loaded.config, recorded, cluster_gpus, str(locations.cache()), checks.gate_of(loaded.config))
    plan.warnings, plan.config_hashes, plan.suspects = loaded.warnings, loaded.hashes, suspects
    plan.risk /= max(suspects.timed, 1) if suspects else 1
    builder = Builder(loaded, plan)
    hints = [model.needs_hint for model in models.values() if model.needs_hint]
    if hints and len(hints) == len(models):
        raise UserError("\n".join(hints))
    plan.warnings = plan.warnings + hints
    for name, model in models.items():
        if model.unreadable and len(models) == 1:
            raise UserError(model.unreadable)
        before = len(plan.cases)
        builder.add_model(name, plan.config.models[name], model, (bases or {}).get(name))
        # A default model for a framework that the user left out is no mistake.
        if len(plan.cases) == before and (loaded.origins["models"] != DEFAULTS or len(models) == 1):
            readers = ", ".join(key for key, known in FRAMEWORKS.items() if model.format in known.formats)
            raise UserError(
                f"{loaded.where('models', name)}: none of the chosen frameworks runs this model on the chosen "
                f"targets. Its format is read by {readers}; check `frameworks` and `targets`."
            )
    if models and not plan.cases:
        raise UserError(f"{loaded.where('targets')}: none of the chosen frameworks has these targets. Add `cpu`.")
    hunt.add_search(plan, loaded)
    tasks.add(plan)
    plan.checks = checks.needed(plan.cases, plan.gate)
    plan.warnings = plan.warnings + checks.warnings(plan, loaded.where("gate"))
    return plan
