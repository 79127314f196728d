"""Settles each input's shape, type and values, from the model and the config."""

import math
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from msgspec import structs

from inferdiff.config.schema import InputEntry
from inferdiff.errors import NeedsHintError, UserError, suggestion
from inferdiff.records.model import Declared, Input, Shapes, fits, is_symbol
from inferdiff.workloads import guesses

ANY_NAME = "*"
_TRUTH = {"true": "1", "false": "0"}


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """A name such as `x[0]` is itself before it is a glob."""
    names = list(names)
    return [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]


def undeclared(entries: dict[str, InputEntry], where: str) -> list[Declared]:
    """The inputs of a file that we cannot read are those that the config names."""
    if not entries:
        raise NeedsHintError(
            f"{where}: we cannot read this file's inputs. Add `inputs: {{NAME: {{shape: [1, 3, 224, 224]}}}}` "
            "to the model with its own name and shape, or pass `--shape 1,3,224,224`."
        )
    return [
        Declared("input" if name == ANY_NAME else name, entry.dtype or "float32", None)
        for name, entry in entries.items()
    ]


def by_name(declared: list[Declared], entries: dict[str, InputEntry], where: str) -> dict[str, InputEntry]:
    """Expands the globs. A name wins over a glob, and a longer glob over a shorter one."""
    names = [input_.name for input_ in declared]
    found: dict[str, InputEntry] = {}
    for pattern in sorted(entries, key=lambda pattern: (pattern in names, len(pattern))):
        matched = matching(pattern, names)
        if not matched:
            raise UserError(f"{where}.inputs.{pattern}: the model has no such input. {suggestion(pattern, names)}")
        found |= dict.fromkeys(matched, entries[pattern])
    shared = entries.get(ANY_NAME)
    is_one_tensor = shared and shared.file and not shared.file.lower().endswith(".npz")
    if is_one_tensor and sum(entry is shared for entry in found.values()) > 1:
        raise UserError(f"{where}: the model has the inputs {', '.join(names)}. Say which one: NAME=VALUE.")
    return found


def check_fit(declared: list[int | str] | None, shape: list[int], exactly: bool, where: str) -> None:
    if declared is not None and (len(declared) != len(shape) or (exactly and not fits(declared, shape))):
        forced = " To try it all the same, give it as the input's `shape`." * (len(declared) == len(shape))
        raise UserError(
            f"{where}: the shape {shape} does not fit the model's {guesses.shown(declared)}. Make them agree.{forced}"
        )


def _channels_last(declared: Declared, shape: list[int] | None) -> list[int] | None:
    """For a model with the channels last, a shape that was given with the channels first, in the model's order."""
    if shape is None or declared.shape is None or len(shape) != 4 or len(declared.shape) != 4:
        return None
    channels = declared.shape[3]
    return [shape[0], *shape[2:], shape[1]] if shape[1] == channels != shape[3] else None


def _fill(input_: Input, value: str, where: str) -> None:
    if input_.dtype == "str":
        input_.words = [value]
        return
    try:
        number = float(_TRUTH.get(value.lower(), value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (input_.dtype[0] != "f" and not number.is_integer()):
        raise UserError(f"{where}.value: `{value}` is no number of the type {input_.dtype}, which the model takes.")
    input_.range = [number, number]


def _set_max_shape(input_: Input, largest: list[int], step: int, where: str) -> None:
    if len(largest) != len(input_.shape) or any(map(int.__lt__, largest, input_.shape)):
        raise UserError(f"{where}.max_shape: each dimension must be at least that of {input_.shape}.")
    input_.max_shape, input_.step = largest, step


def _share_max_shapes(settled: list[Input]) -> None:
    """A dimension that two inputs name alike grows in both, as token ids and their mask must."""
    grown = {
        symbol: (high, input_.step)
        for input_ in settled
        for symbol, low, high in zip(input_.declared or [], input_.shape, input_.max_shape or [], strict=False)
        if is_symbol(symbol) and high > low
    }
    for input_ in settled:
        symbols = [str(symbol) for symbol in input_.declared or []]
        if not input_.max_shape and (shared := [grown[symbol] for symbol in symbols if symbol in grown]):
            sizes = zip(symbols, input_.shape, strict=True)
            input_.max_shape = [max(grown.get(symbol, (0,))[0], size) for symbol, size in sizes]
            input_.step = shared[0][1]


def _from_file(declared: Declared, entry: InputEntry, where: str, array: str | None, either_layout: bool) -> Input:
    from inferdiff.workloads import input_files

    input_ = input_files.describe(declared, entry, where, array)
    if either_layout and (moved := _channels_last(declared, input_.shape)):
        if input_.image:
            return input_files.describe(declared, structs.replace(entry, shape=moved), where)
        input_.shape, input_.to_channels_last = moved, True
    return input_


def settle(
    declared: list[Declared],
    entries: dict[str, InputEntry],
    where: str,
    fixed: bool,
    *,
    carried: Collection[str] = (),
    either_layout: bool = False,
    arrays: dict[str, str] | None = None,
    tried: Shapes | None = None,
) -> list[Input]:
    """`fixed` is false for formats whose frameworks take other shapes than the file names. With `either_layout`,
    an image input may be given with its channels first. `arrays` has an input's other name in an .npz.
    `tried` has the shapes that replace our guesses."""
    entries = by_name(declared, entries, where)
    settled: dict[str, Input] = {}
    symbols: dict[str, int] = {}
    unknown = []
    # Given shapes go first, so that a symbol that they set holds for the other inputs too.
    for known in sorted(declared, key=lambda known: not _gives_shape(entries.get(known.name))):
        entry, here = entries.get(known.name, InputEntry()), f"{where}.inputs.{known.name}"
        if entry.dtype and entry.dtype != known.dtype:
            raise UserError(f"{here}.dtype: the model takes {known.dtype}, not {entry.dtype}. Remove `dtype`.")
        if entry.range and known.dtype == "str":
            raise UserError(f"{here}.range: the model takes strings. Give a `value` or a `file`.")
        if entry.file:
            input_ = _from_file(known, entry, here, (arrays or {}).get(known.name), either_layout)
        elif entry.shape is not None:
            moved = _channels_last(known, entry.shape) if either_layout else None
            input_ = Input(known.name, known.dtype, moved or entry.shape, range=entry.range)
        else:
            guess, guessed = guesses.shape(known, symbols, known.name in carried, (tried or {}).get(known.name))
            if None in guess:
                unknown.append((known, guess))
                continue
            shape = [size or 0 for size in guess]
            input_ = Input(known.name, known.dtype, shape, range=entry.range, guessed=guessed)
        input_.declared, input_.sequence = known.shape, known.sequence
        # Some frameworks run a model in other sizes than it declares, so a size that the user names is tried.
        check_fit(known.shape, input_.shape, fixed and entry.shape is None and entry.size is None, here)
        if not input_.guessed:
            sizes = zip(known.shape or [], input_.shape, strict=False)
            symbols |= {symbol: size for symbol, size in sizes if is_symbol(symbol)}
        is_fixed = fixed and known.shape and isinstance(known.shape[0], int)
        input_.batched = bool(input_.shape) and not is_fixed and not known.sequence
        if entry.value is not None:
            _fill(input_, entry.value, here)
        if input_.range and not guesses.fits_type(input_.range, input_.dtype):
            least, largest = guesses.limits(input_.dtype)
            raise UserError(
                f"{here}.{'range' if entry.range else 'value'}: {entry.range or entry.value} does not fit the model's "
                f"{input_.dtype}, which holds {least:g} to {largest:g}. Stay within that."
            )
        if entry.max_shape is not None:
            moved = _channels_last(known, entry.max_shape) if either_layout else None
            _set_max_shape(input_, moved or entry.max_shape, entry.step, here)
        settled[known.name] = input_
    if unknown:
        raise guesses.ask_for(unknown, where)
    _share_max_shapes(list(settled.values()))
    sequence = next((input_.shape[1] for input_ in settled.values() if len(input_.shape) > 1), None)
    for known in declared:
        input_ = settled[known.name]
        if not (input_.file or input_.range or input_.words):
            guesses.values(input_, known, sequence, known.name in carried)
    return [settled[known.name] for known in declared]


def _gives_shape(entry: InputEntry | None) -> bool:
    return entry is not None and (entry.shape is not None or entry.file is not None)
