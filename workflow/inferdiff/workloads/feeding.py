"""Decides what a model is fed, from its file, its config entry and the model that it is a variant of."""

import math

import msgspec

from inferdiff.config.schema import InputEntry, ModelEntry
from inferdiff.errors import UserError
from inferdiff.records.model import Declared, Model, Shapes, fits
from inferdiff.records.names import FIXED_SHAPES, Format
from inferdiff.system import machine
from inferdiff.workloads import inputs, samples, shapes, state, variety

_SEEDS_APART = 1 << 16
_Entries = dict[str, InputEntry]


class Given(msgspec.Struct):
    """What a model's inputs depend on besides its file and its entry."""

    parent: Model | None = None  # the model that it is a variant of
    seed: int = 0
    shapes: Shapes = {}  # that were found to run, in place of guesses
    home: str | None = None  # of a program


def _source_entries(entry: ModelEntry, declared: list[Declared], format: Format, arrays: dict[str, str]) -> _Entries:
    """The config's inputs, under the names that this file gives them."""
    renamed = {theirs: ours for ours, theirs in arrays.items()}
    entries = {renamed.get(name, name): given for name, given in entry.inputs.items()}
    if format == "caffe":  # it has only float32, into which its framework converts any other type
        entries = {name: msgspec.structs.replace(given, dtype=None) for name, given in entries.items()}
    if format in ("caffe", "tflite") and len(declared) == len(entries) == 1:  # a lone input is fed whatever its name
        return {declared[0].name: next(iter(entries.values()))}
    return entries


def _typed(untyped: Declared, declared: list[Declared], entry: ModelEntry, where: str) -> Declared:
    given = inputs.by_name(declared, entry.inputs, where).get(untyped.name, InputEntry())
    return msgspec.structs.replace(untyped, dtype=given.dtype or "float32")


def _names_in_parent(declared: list[Declared], parent: Model | None) -> dict[str, str]:
    """Another export may name the inputs differently. Those are matched by their order."""
    theirs = [input_.name for input_ in parent.inputs] if parent else []
    ours = [input_.name for input_ in declared]
    unmatched = [name for name in ours if name not in theirs], [name for name in theirs if name not in ours]
    return dict(zip(*unmatched, strict=True)) if len(ours) == len(theirs) else {}


def _generate_as_parent(model: Model, parent: Model, arrays: dict[str, str]) -> None:
    """A variant must get its model's values, even where its own file suggests other ones."""
    theirs = {input_.name: (seed, input_) for seed, input_ in enumerate(parent.inputs)}
    for input_ in model.inputs:
        seed, source = theirs.get(arrays.get(input_.name, input_.name), (0, None))
        if source is None or input_.file or source.file:
            continue
        input_.seed = seed if source.seed is None else source.seed
        if input_.made_up and input_.dtype[0] == source.dtype[0]:
            input_.range, input_.words, input_.columns = source.range, source.words, source.columns
            input_.wider_range, input_.takes_negatives = source.wider_range, source.takes_negatives
        if input_.guessed and fits(input_.declared or [], source.shape):
            input_.shape, input_.guessed = source.shape, source.guessed


def _check_size(model: Model, where: str) -> None:
    for input_ in model.inputs:
        key, shape = ("max_shape", input_.max_shape) if input_.max_shape else ("shape", input_.shape)
        if (size_bytes := math.prod(shape) * input_.itemsize) > machine.memory_bytes():
            raise UserError(
                f"{where}.inputs.{input_.name}.{key}: {shape} takes {size_bytes / 1e9:,.0f} GB, and this machine has "
                f"{machine.memory_bytes() / 1e9:.0f} GB of memory. Give a smaller shape."
            )


def decide(
    model: Model, declared: list[Declared], entry: ModelEntry, files: list[str], given: Given, where: str
) -> None:
    """Settles what the model is fed: its inputs, its samples or other shapes, and its steps."""
    parent, model.seed = given.parent, given.seed
    declared = [one if one.dtype else _typed(one, declared, entry, where) for one in declared]
    files = samples.usable(files, declared, where)
    model.carry = state.carry(entry.carry, entry.steps, declared, model.outputs, where)
    model.steps = entry.steps or (state.DEFAULT_STEPS if model.carry and not files else None)
    model.decoder = state.decoder(declared, model.carry) if model.steps else {}
    declared = state.link_to_tokens(declared, model.decoder)
    arrays = _names_in_parent(declared, parent)
    entries = inputs.by_name(declared, _source_entries(entry, declared, model.format, arrays), where)
    fed = samples.fed_inputs(files[0], declared, entries, model.carry, arrays, where) if files else []
    for name in fed:
        entries[name] = msgspec.structs.replace(entries.get(name, InputEntry()), file=files[0], range=None, value=None)
    model.inputs = inputs.settle(
        declared,
        entries,
        where,
        fixed=model.format in FIXED_SHAPES,
        carried=model.carry,
        either_layout=model.format == "tflite",
        arrays=arrays,
        tried=given.shapes,
    )
    for place, input_ in enumerate(model.inputs if model.seed else ()):
        input_.seed = place + _SEEDS_APART * model.seed
    if parent:
        _generate_as_parent(model, parent, arrays)
    _check_size(model, where)
    for input_ in model.inputs:
        input_.sampled = input_.name in fed
    if files:
        samples.attach(model, files, where)
    elif any(input_.max_shape for input_ in model.inputs):
        model.other_shapes, model.varies = shapes.up_to_the_largest(model.inputs), True
    elif not model.steps and model.format != "darknet":  # there the open batch is our reading, not the file's
        model.other_shapes = shapes.second_shapes(model.inputs)
    if not (files or model.steps):
        model.other_values = parent.other_values if parent and parent.inputs else variety.other_values(model)
