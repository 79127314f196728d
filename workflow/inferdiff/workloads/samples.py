"""Finds the files of `samples`, checks them, and chooses those that are stored."""

import glob
import math
import os
import re
from collections.abc import Collection
from pathlib import Path

from inferdiff.config.schema import InputEntry
from inferdiff.errors import NeedsHintError, UserError
from inferdiff.records.model import Declared, Input, Model, fits
from inferdiff.records.names import FIXED_SHAPES
from inferdiff.workloads import guesses, inputs
from inferdiff.workloads.formats import IMAGES, cannot_read, check_file

MOST_STORED = 1000
MOST_STORED_BYTES = 256 << 20
_KINDS = {".npy": "arrays", ".npz": "arrays", ".txt": "text"} | dict.fromkeys(IMAGES, "images")


def _kind(path: str) -> str | None:
    return _KINDS.get(os.path.splitext(path)[1].lower())


def natural_order(path: str) -> tuple[list[tuple[str, int]], str]:
    """frame2 comes before frame10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", path)], path


def _expand(pattern: str, where: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    if os.path.isfile(pattern):
        return [os.path.normpath(pattern)]
    searched = os.path.join(glob.escape(pattern), "**") if os.path.isdir(pattern) else pattern
    found = [os.path.normpath(path) for path in glob.glob(searched, recursive=True) if _kind(path)]
    if not found:
        others = [path for path in glob.glob(searched, recursive=True) if os.path.isfile(path)]
        if others:
            first = min(others)
            raise UserError(f"{where}: {pattern} holds no sample: {first} {cannot_read(Path(first).suffix.lower())}")
        problem = "holds no .npz, .npy, image or .txt" if os.path.isdir(pattern) else "matches no sample file"
        raise UserError(f"{where}: {pattern} {problem}. Relative paths start at the working directory.")
    return sorted(found, key=natural_order)


def find(patterns: list[str], where: str) -> list[str]:
    """Hidden files and files of other kinds are passed over."""
    return [path for pattern in patterns for path in _expand(pattern, f"{where}.samples")]


def usable(files: list[str], declared: list[Declared] | None, where: str) -> list[str]:
    """Text beside other samples is labels or notes, unless the model takes strings."""
    takes_strings = any(input_.dtype == "str" for input_ in declared or [])
    files = [path for path in files if takes_strings or _kind(path) != "text"] or files
    for path in (path for path in files if not _kind(path)):
        from inferdiff.workloads import input_files

        input_files.check_image(path, f"{where}.samples")
    kinds = {_kind(path) or "images": path for path in files}
    if len(kinds) > 1:
        raise UserError(
            f"{where}.samples: they mix {' and '.join(kinds)}, such as {' and '.join(kinds.values())}. Choose one "
            f"kind with a glob, such as `{Path(files[0]).parent / '*'}{Path(files[0]).suffix}`."
        )
    return files


def fed_inputs(
    first: str,
    declared: list[Declared],
    entries: dict[str, InputEntry],
    carried: Collection[str],
    arrays: dict[str, str],
    where: str,
) -> list[str]:
    """The inputs that each sample gives. `arrays` has an input's other name in an .npz."""
    from inferdiff.workloads import input_files

    where += ".samples"
    check_file(first, where, empty=UserError)
    held = input_files.array_names(first, where)

    def is_open(input_: Declared) -> bool:
        entry = entries.get(input_.name, InputEntry())
        given = entry.file or entry.range or entry.value is not None
        return not (given or input_.name in carried or guesses.BESIDE_TOKENS.fullmatch(input_.name))

    open_inputs = [input_ for input_ in declared if is_open(input_)]
    named = [input_.name for input_ in declared if input_.name in held or arrays.get(input_.name) in held]
    left_out = [input_.name for input_ in open_inputs if input_.name not in named]
    if named and not (left_out and len(held) > len(named)):
        return named
    if len(held) > 1:
        raise UserError(
            f"{where}: {first} has the arrays {', '.join(held)}, and the model takes "
            f"{', '.join(left_out or [input_.name for input_ in declared])}. Name each array after its input."
        )
    if _kind(first) == "images":
        open_inputs = [input_ for input_ in open_inputs if input_.shape is None or len(input_.shape) in (3, 4)] or (
            open_inputs
        )
    elif _kind(first) == "text":
        open_inputs = [input_ for input_ in open_inputs if input_.dtype == "str"] or open_inputs
    open_inputs = [input_ for input_ in open_inputs if input_.name == "input_ids"] or open_inputs
    if not open_inputs:
        raise UserError(f"{where}: `inputs` already gives every input its values. Remove those, or `samples`.")
    if len(open_inputs) > 1:
        raise NeedsHintError(
            f"{where}: {first} holds one tensor, and the model takes {', '.join(input_.name for input_ in open_inputs)}"
            ". Use .npz files with an array for each input, or give the others a `value` or a `file` under `inputs`."
        )
    return [open_inputs[0].name]


def _sample_shapes(path: str, sampled: list[Input], fixed: bool, where: str) -> list[list[int]]:
    from inferdiff.workloads import input_files

    check_file(path, where, empty=UserError)
    if len(sampled) > 1:  # or a file with one array would give it to every input
        held = input_files.array_names(path, where)
        if missing := [input_.name for input_ in sampled if input_.name not in held and input_.array not in held]:
            raise UserError(f"{where}: {path} has no array `{missing[0]}`, which the first sample has. Add it.")
    shapes = [input_files.shape_of(input_, path, where) for input_ in sampled]
    for input_, shape in zip(sampled, shapes, strict=True):
        exactly = fixed and fits(input_.declared or [], input_.shape)
        inputs.check_fit(input_.declared, shape, exactly, f"{where}: {path}, input {input_.name}")
    return shapes


def attach(model: Model, files: list[str], where: str) -> None:
    """Checks every sample. Where they are too many to store, keeps the first, the largest and an even spread."""
    sampled = [input_ for input_ in model.inputs if input_.sampled]
    shapes = [_sample_shapes(path, sampled, model.format in FIXED_SHAPES, f"{where}.samples") for path in files]
    widths = [input_.itemsize for input_ in sampled]
    sizes = [sum(map(int.__mul__, map(math.prod, sample), widths)) for sample in shapes]
    count = min(len(files), MOST_STORED)
    while True:
        stored = {0, sizes.index(max(sizes)), *(place * len(files) // count for place in range(count))}
        if count == 1 or sum(sizes[index] for index in stored) <= MOST_STORED_BYTES:
            break
        count = count * 9 // 10
    model.samples, model.stored = files, sorted(stored)
    model.varies = any(sample != shapes[0] for sample in shapes)
