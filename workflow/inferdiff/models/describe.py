"""A config's entry to a checked model. Reading and hashing are remembered until a file changes."""

import os
from pathlib import Path

import msgspec

from inferdiff import locations
from inferdiff.config.schema import InputEntry, ModelEntry
from inferdiff.errors import UnreadableModelError, UserError
from inferdiff.files import code_digest, digest, file_digest, write_record
from inferdiff.models import builtin, formats, hub, inputs
from inferdiff.records.model import Model


class _Remembered(msgspec.Struct):
    model: Model
    stamps: dict[str, list[int]]


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _input_files(model: Model) -> list[str]:
    return [one.file for one in model.inputs if one.file]


def _builtin(entry: ModelEntry, where: str) -> tuple[Model, list[str]]:
    assert entry.builtin is not None
    known = builtin.MODELS[entry.builtin]
    entries = dict(entry.inputs)
    given = entries.pop(inputs.ANY_NAME, None) or entries.get(known.input.name) or InputEntry()
    shape = given.shape or (None if given.file else known.shape)
    entries[known.input.name] = msgspec.structs.replace(given, shape=shape)
    model = Model(
        format=known.format,
        hash=digest(entry.builtin, builtin.code(), length=16),
        builtin=entry.builtin,
        size_bytes=known.size_bytes,
        inputs=inputs.settle([known.input], entries, where, fixed=known.format == "onnx"),
        outputs=known.outputs,
    )
    return model, []


def _file(entry: ModelEntry, where: str) -> tuple[Model, list[str]]:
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
        weights = weights or str(Path(path).with_suffix(formats.WEIGHTS[format]))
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
        inputs=inputs.settle(contents.inputs, entry.inputs, where, fixed=format == "onnx"),
        outputs=contents.outputs,
    )
    return model, files + ([str(hub.pin_path(entry.path))] if revision else [])


def describe(entry: ModelEntry, where: str, dry_run: bool) -> Model:
    key = digest(entry.builtin, entry.path, entry.weights, entry.inputs, code_digest("models"))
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
        model, files = _builtin(entry, where) if entry.builtin else _file(entry, where)
    except UnreadableModelError as error:
        return Model(format=formats.format_of(entry.path or "", where), hash=key, unreadable=str(error))
    model = msgspec.json.decode(msgspec.json.encode(model), type=Model)  # as remembered, where 1 is 1.0
    if own := _input_files(model):
        model.hash = digest(model.hash, [file_digest(Path(file)) for file in own], length=16)
    if not dry_run:
        write_record(memory, _Remembered(model, {path: _stamp(path) for path in files + own}))
    return model
