"""A config's entry to a checked model. Reading and hashing are remembered until a file changes."""

import os
from pathlib import Path

import msgspec

from inferdiff import locations
from inferdiff.config.config import Loaded
from inferdiff.config.schema import InputEntry, ModelEntry
from inferdiff.errors import NeedsHintError, UnreadableModelError, UserError, suggestion
from inferdiff.files import code_digest, digest, file_digest, write_record
from inferdiff.records.model import Model
from inferdiff.workloads import builtin, feeding, formats, hub, inputs, samples


class _Remembered(msgspec.Struct):
    model: Model
    stamps: dict[str, list[int]]


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _builtin(entry: ModelEntry, files: list[str], parent: Model | None, where: str) -> tuple[Model, list[str]]:
    assert entry.builtin is not None
    known = builtin.MODELS[entry.builtin]
    given = inputs.by_name([known.input], entry.inputs, where).get(known.input.name, InputEntry())
    given = msgspec.structs.replace(given, shape=given.shape or (None if given.file or files else known.shape))
    model = Model(
        format=known.format,
        hash=digest(entry.builtin, builtin.GENERATION, length=16),
        builtin=entry.builtin,
        size_bytes=known.size_bytes,
        outputs=known.outputs,
    )
    entry = msgspec.structs.replace(entry, inputs={known.input.name: given})
    feeding.decide(model, [known.input], entry, files, parent, where)
    model.inputs[0].made_up = False  # these models are made for generated values
    return model, []


def _file(entry: ModelEntry, sample_files: list[str], parent: Model | None, where: str) -> tuple[Model, list[str]]:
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
        formats.check_file(weights, f"{where}.weights")
    contents = formats.read(format, path, weights, f"{where}.path")
    files = [path, *filter(None, [weights]), *contents.other_files]
    model = Model(
        format=format,
        hash=digest([file_digest(Path(file)) for file in files], length=16),
        path=path,
        weights=weights,
        revision=revision,
        size_bytes=sum(map(os.path.getsize, files)),
        outputs=contents.outputs,
    )
    declared = contents.inputs
    if declared is None:
        declared = inputs.undeclared(entry.inputs or ({inputs.ANY_NAME: InputEntry()} if sample_files else {}), where)
    feeding.decide(model, declared, entry, sample_files, parent, where)
    return model, files + ([str(hub.pin_path(entry.path))] if revision else [])


def describe(entry: ModelEntry, where: str, dry_run: bool, parent: Model | None = None) -> Model:
    """`parent` is the model that this one is a variant of."""
    sample_files = samples.find(entry.samples, where)
    workload = (entry.inputs, sample_files, entry.carry, entry.steps, parent and parent.inputs)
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
        model, files = (_builtin if entry.builtin else _file)(entry, sample_files, parent, where)
    except UnreadableModelError as error:
        return Model(format=formats.format_of(entry.path or "", where), hash=key, unreadable=str(error))
    except NeedsHintError as error:
        return Model(format=formats.format_of(entry.path or "", where), hash=key, needs_hint=str(error))
    model = msgspec.json.decode(msgspec.json.encode(model), type=Model)  # as remembered, where 1 is 1.0
    if own := [input_.file for input_ in model.inputs if input_.file and not input_.sampled] + model.samples:
        model.hash = digest(model.hash, [file_digest(Path(file)) for file in own], length=16)
    if model.samples or model.steps or model.other_shapes:
        model.hash = digest(model.hash, model.samples, model.carry, model.steps, model.other_shapes, length=16)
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


def describe_all(loaded: Loaded, dry_run: bool) -> dict[str, Model]:
    """In the config's order. A variant is described after its model, whose generated values it takes."""
    entries = loaded.config.models
    models: dict[str, Model] = {}
    for name in sorted(entries, key=lambda name: bool(entries[name].variant_of)):
        parent = models.get(entries[name].variant_of or "")
        models[name] = describe(entries[name], loaded.where("models", name), dry_run, parent)
    _warn_of_unused_rules(loaded, models)
    return {name: models[name] for name in entries}
