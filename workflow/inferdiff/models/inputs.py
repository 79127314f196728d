"""Settles each input's shape, type and values, from the model and the config."""

import json
import re

from inferdiff.config.schema import InputEntry
from inferdiff.errors import UserError, suggestion
from inferdiff.records.model import Declared, Input

_SEQUENCE = 32
_SIDE = 224
ANY_NAME = "*"  # stands for the only input


def _guess(declared: Declared, axis: int) -> int | None:
    assert declared.shape is not None
    word, rank = str(declared.shape[axis]).lower(), len(declared.shape)
    if "batch" in word or (axis == 0 and (rank > 1 or declared.dtype[0] != "f") and "seq" not in word):
        return 1
    if re.search(r"past|cache", declared.name + word):
        return None
    if "seq" in word or (axis == 1 and rank == 2 and declared.dtype[0] != "f"):
        return _SEQUENCE
    if rank == 4:
        channels = 3 if declared.shape[3] in (1, 3) else 1
        if axis != channels:
            return _SIDE
        return 3 if "channel" in word else None
    return None


def _shape(declared: Declared, symbols: dict[str, int], where: str) -> tuple[list[int], list[str]]:
    shape: list[int | None] = []
    guessed = []
    for axis, size in enumerate(declared.shape or []):
        known = size if isinstance(size, int) else symbols.get(size)
        shape.append(_guess(declared, axis) if known is None else known)
        if known is None:
            guessed.append(f"{size or f'dimension {axis}'} = {shape[-1]}")
    if declared.shape is None or None in shape:
        example = ", ".join("SIZE" if size is None else str(size) for size in shape) or "SIZE, SIZE"
        name = declared.name if re.fullmatch(r"[A-Za-z_][\w.]*", declared.name) else json.dumps(declared.name)
        raise UserError(
            f"{where}: cannot guess the shape of `{declared.name}`, declared as {_shown(declared.shape)}. Add "
            f"`inputs: {{{name}: {{shape: [{example}]}}}}` to the model, or pass "
            f"`--shape {declared.name}={example.replace(' ', '')}`."
        )
    return [size or 0 for size in shape], guessed


def _shown(shape: list[int | str] | None) -> str:
    return "any shape" if shape is None else f"[{', '.join(str(size or '?') for size in shape)}]"


def _check_fit(declared: Declared, shape: list[int], where: str) -> None:
    fixed = declared.shape
    if fixed is not None and (
        len(fixed) != len(shape) or any(isinstance(a, int) and a != b for a, b in zip(fixed, shape, strict=True))
    ):
        raise UserError(f"{where}: the shape {shape} does not fit the model's {_shown(fixed)}. Make them agree.")


def _range(declared: Declared, sequence: int | None) -> list[float]:
    name = declared.name.lower()
    if "mask" in name and (declared.dtype[0] != "f" or "attention" in name):
        return [1, 1]
    if declared.dtype[0] == "f":
        return [0, 1]
    if re.search(r"token_type|segment", name):
        return [0, 0]
    if declared.table_rows:
        return [0, declared.table_rows]
    if re.search(r"len(gth)?s?$", name) and sequence:
        return [sequence, sequence]
    return [0, {"uint8": 256, "int8": 128}.get(declared.dtype, 2)]


def _match(declared: list[Declared] | None, entries: dict[str, InputEntry], where: str) -> dict[str, InputEntry]:
    if declared is None:
        if not entries:
            raise UserError(
                f"{where}: we cannot read this format's inputs. Add `inputs: {{NAME: {{shape: [1, 3, 224, 224]}}}}` "
                "to the model with its own name and shape, or pass `--shape 1,3,224,224`."
            )
        return {"input" if name == ANY_NAME else name: entry for name, entry in entries.items()}
    names = [one.name for one in declared]
    if ANY_NAME in entries:
        entry = entries[ANY_NAME]
        if len(names) != 1 and not (entry.file or "").lower().endswith(".npz"):
            raise UserError(f"{where}: the model has the inputs {', '.join(names)}. Say which one: NAME=VALUE.")
        entries = dict.fromkeys(names, entry) | {name: one for name, one in entries.items() if name != ANY_NAME}
    for name in entries:
        if name not in names:
            raise UserError(f"{where}.inputs.{name}: the model has no such input. {suggestion(name, names)}")
    return entries


def settle(declared: list[Declared] | None, entries: dict[str, InputEntry], where: str, fixed: bool) -> list[Input]:
    """`fixed` is false for formats whose frameworks take other shapes than the file names."""
    entries = _match(declared, entries, where)
    if declared is None:
        declared = [Declared(name, entry.dtype or "float32", None) for name, entry in entries.items()]
    settled: dict[str, Input] = {}
    symbols: dict[str, int] = {}
    # Given shapes go first, so that a symbol that they set holds for the other inputs too.
    for one in sorted(declared, key=lambda one: not (one.name in entries and _gives_shape(entries[one.name]))):
        entry, here = entries.get(one.name, InputEntry()), f"{where}.inputs.{one.name}"
        if entry.dtype and entry.dtype != one.dtype:
            raise UserError(f"{here}.dtype: the model takes {one.dtype}, not {entry.dtype}. Remove `dtype`.")
        if entry.file:
            from inferdiff.models import input_files

            result = input_files.describe(one, entry, here)
        else:
            shape, guessed = (entry.shape, []) if entry.shape is not None else _shape(one, symbols, where)
            result = Input(one.name, one.dtype, shape, range=entry.range, guessed=guessed)
        if fixed or len(result.shape) != len(one.shape or result.shape):
            _check_fit(one, result.shape, here)
        if not result.guessed:
            symbols |= {a: b for a, b in zip(one.shape or [], result.shape, strict=False) if a and isinstance(a, str)}
        result.batched = bool(result.shape) and not (fixed and one.shape and isinstance(one.shape[0], int))
        if entry.max_shape is not None:
            if len(entry.max_shape) != len(result.shape) or any(map(int.__lt__, entry.max_shape, result.shape)):
                raise UserError(f"{here}.max_shape: each dimension must be at least that of {result.shape}.")
            if fixed:
                _check_fit(one, entry.max_shape, f"{here}.max_shape")
            result.max_shape = entry.max_shape
        settled[one.name] = result
    sequence = next((one.shape[1] for one in settled.values() if len(one.shape) > 1), None)
    for one in declared:
        if not settled[one.name].file and settled[one.name].range is None:
            settled[one.name].range = _range(one, sequence)
    return [settled[one.name] for one in declared]


def _gives_shape(entry: InputEntry) -> bool:
    return entry.shape is not None or entry.file is not None
