"""A config's entry to a checked model. Reading and hashing are remembered until a file changes."""

import os

import msgspec

from inferdiff import locations
from inferdiff.config.config import Loaded
from inferdiff.config.schema import InputEntry, ModelEntry
from inferdiff.errors import NeedsHintError, UnreadableModelError, UserError, suggestion
from inferdiff.files import code_digest, digest, hashes, write_record
from inferdiff.records.model import Model, Shapes
from inferdiff.records.settings import BASE, BRANCH
from inferdiff.workloads import builtin, feeding, formats, hub, inputs, program, samples, variety
from inferdiff.workloads.feeding import Given


class _Remembered(msgspec.Struct):
    model: Model
    stamps: dict[str, list[int]]


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _builtin(entry: ModelEntry, files: list[str], given: Given, where: str) -> tuple[Model, list[str]]:
    assert entry.builtin is not None
    known = builtin.MODELS[entry.builtin]
    own = inputs.by_name([known.input], entry.inputs, where).get(known.input.name, InputEntry())
    own = msgspec.structs.replace(own, shape=own.shape or (None if own.file or files else known.shape))
    model = Model(
        format=known.format,
        hash=digest(entry.builtin, builtin.GENERATION, length=16),
        builtin=entry.builtin,
        size_bytes=known.size_bytes,
        outputs=known.outputs,
    )
    entry = msgspec.structs.replace(entry, inputs={known.input.name: own})
    feeding.decide(model, [known.input], entry, files, given, where)
    model.inputs[0].made_up = False  # these models are made for generated values
    model.other_values = model.other_values and variety.other_values(model)
    return model, []


def _file(entry: ModelEntry, sample_files: list[str], given: Given, where: str) -> tuple[Model, list[str]]:
    assert entry.path is not None
    format = formats.format_of(entry.path, f"{where}.path")
    path, revision = os.path.expanduser(entry.path), None
    if entry.path.startswith(hub.SCHEME):
        path, revision = hub.fetch(entry.path, f"{where}.path")
    formats.check_file(path, f"{where}.path")
    weights = entry.weights and os.path.expanduser(entry.weights)
    if weights and weights.startswith(hub.SCHEME):
        raise UserError(f"{where}.weights: on Hugging Face, weights are found beside `path`. Remove the key.")
    if format in formats.WEIGHTS:
        weights = weights or formats.weights_beside(path, format)
    elif weights and format != "tensorflow":
        raise UserError(f"{where}.weights: this format has one file. Remove the key.")
    if weights:
        formats.check_file(weights, f"{where}.weights", None if format == "ir" else UnreadableModelError)
    contents = formats.read(format, path, weights, f"{where}.path")
    files = [path, *filter(None, [weights]), *contents.other_files]
    exact, content = hashes(files)
    model = Model(
        format=format,
        hash=digest(exact, length=16),
        content=content,
        path=path,
        weights=weights,
        revision=revision,
        size_bytes=sum(map(os.path.getsize, files)),
        outputs=contents.outputs,
    )
    declared = contents.inputs
    if declared is None:
        declared = inputs.undeclared(entry.inputs or ({inputs.ANY_NAME: InputEntry()} if sample_files else {}), where)
    feeding.decide(model, declared, entry, sample_files, given, where)
    return model, files + ([str(hub.pin_path(entry.path))] if revision else [])


def describe(entry: ModelEntry, where: str, dry_run: bool, given: Given) -> Model:
    if program.ADDRESS.fullmatch(entry.path or ""):
        return program.describe(entry, where, dry_run, given.seed, given.home)
    sample_files = samples.find(entry.samples, where)
    inherited = given.parent and (given.parent.inputs, given.parent.other_values)
    workload = (entry.inputs, sample_files, entry.carry, entry.steps, inherited, given.seed, given.shapes)
    key = digest(entry.builtin, entry.path, entry.weights, workload, code_digest("workloads"))
    memory = locations.STATE / "models" / f"{key}.json"
    try:
        remembered = msgspec.json.decode(memory.read_bytes(), type=_Remembered)
        if all(_stamp(path) == stamp for path, stamp in remembered.stamps.items()):
            return remembered.model
    except (OSError, msgspec.DecodeError):
        pass
    if dry_run and entry.path and entry.path.startswith(hub.SCHEME):
        return Model(format=formats.format_of(entry.path, where), hash=key)
    try:
        model, files = (_builtin if entry.builtin else _file)(entry, sample_files, given, where)
    except UnreadableModelError as error:
        return Model(format=formats.format_of(entry.path or "", where), hash=key, unreadable=str(error))
    except NeedsHintError as error:
        format = formats.format_of(entry.path or "", where)
        return Model(format=format, hash=key, needs_hint=str(error), unknown_shapes=error.shapes)
    model = msgspec.json.decode(msgspec.json.encode(model), type=Model)  # as remembered, where 1 is 1.0
    if own := [input_.file for input_ in model.inputs if input_.file and not input_.sampled] + model.samples:
        exact, content = hashes(own)
        model.hash, model.content = digest(model.hash, exact, length=16), digest(model.content, content)
    if model.samples or model.steps or model.other_shapes:
        model.hash = digest(model.hash, model.samples, model.carry, model.steps, model.other_shapes, length=16)
    if model.seed or model.other_values:
        model.hash = digest(model.hash, model.seed, model.other_values, length=16)
    if not dry_run:
        write_record(memory, _Remembered(model, {path: _stamp(path) for path in files + own}))
    return model


def _warn_of_unused_rules(loaded: Loaded, models: dict[str, Model]) -> None:
    """A rule of `by_output` for no output is a typing mistake. Only ONNX files tell us their outputs."""
    config, shared = loaded.config, loaded.config.tolerance.by_output
    scopes = [(loaded.where("tolerance"), list(shared), list(models.values()))]
    for name, entry in config.models.items():
        own = [rule for rule in entry.tolerance.by_output if rule not in shared] if entry.tolerance else []
        scopes.append((loaded.where("models", name, "tolerance"), own, [models[name]]))
    for where, rules, judged in scopes:
        names = [output for model in judged for output in model.outputs]
        for rule in rules if all(model.outputs for model in judged) else ():
            warning = f"{where}.by_output.{rule}: has no effect, as there is no such output. {suggestion(rule, names)}"
            if not inputs.matching(rule, names) and warning not in loaded.warnings:
                loaded.warnings.append(warning)


def describe_all(loaded: Loaded, dry_run: bool, shapes: dict[str, Shapes] | None = None) -> dict[str, Model]:
    """In the config's order. A variant is described after its model, whose generated values it takes.

    `shapes` has, by model, those that replace our guesses.
    """
    entries = loaded.config.models
    models: dict[str, Model] = {}
    for name in sorted(entries, key=lambda name: bool(entries[name].variant_of)):
        parent = models.get(entries[name].variant_of or "")
        given = Given(
            parent, loaded.config.seed, (shapes or {}).get(name, {}), loaded.pr.homes[BRANCH] if loaded.pr else None
        )
        models[name] = describe(entries[name], loaded.where("models", name), dry_run, given)
    _warn_of_unused_rules(loaded, models)
    return {name: models[name] for name in entries}


def of_base(loaded: Loaded, models: dict[str, Model], dry_run: bool) -> dict[str, Model]:
    """The models of a pull request's base, where they are not the branch's. They get the branch's inputs."""
    found = {}
    for name, model in models.items() if loaded.pr else ():
        assert loaded.pr is not None
        if keys := loaded.pr.entries.get(name, {}).get(BASE):
            own, where = loaded.config.models[name], f"the base's {loaded.where('models', name)}"
            entry, parent = msgspec.structs.replace(own, **keys), models.get(own.variant_of or "")
            shapes = {one.name: one.shape for one in model.inputs if one.guessed}
            given = Given(parent, loaded.config.seed, {}, loaded.pr.homes[BASE])
            first = describe(entry, where, dry_run, given)
            if model.is_program:
                found[name] = first
            elif first.hash != describe(own, where, dry_run, given).hash:
                found[name] = describe(
                    entry, where, dry_run, msgspec.structs.replace(given, parent=model, shapes=shapes)
                )
    return found
