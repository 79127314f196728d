"""What an input's name and declared shape say of its sizes and values, where the user gives none."""

import json
import math
import re

from inferdiff.errors import NeedsHintError
from inferdiff.records.model import Declared, Input, within_bounds
from inferdiff.system import OS
from inferdiff.workloads.formats import ITEMS

_SEQUENCE = 32
_SIDE = 224
_STRINGS = 8
_MOST_ASKED = 6
_WORDS = "the a of and to in is it good bad new old north south red green 0 1 42 café".split()  # noqa: SIM905
_PAST = re.compile(r"past|cache", re.IGNORECASE)
_STATE = re.compile(r"state|hidden|^[hc]\d?$", re.IGNORECASE)
_SAMPLE_RATE = re.compile(r"^sr$|sampl(e|ing)_?rate")
_FACTOR = re.compile(r"(^|_)(speed|scales?|temperature)$")
_MOST_FACTORS = 16
# The inputs of a text model that only describe its tokens, so that their values follow from the name.
BESIDE_TOKENS = re.compile(r"(decoder_)?(attention_mask|token_type_ids|position_ids)|cache_position")


def _size(declared: Declared, axis: int) -> int | None:
    assert declared.shape is not None
    word, rank = str(declared.shape[axis]).lower(), len(declared.shape)
    if declared.sequence and word == ITEMS:
        return 2
    if declared.dtype == "str":  # one string would try one word of the vocabulary
        return _STRINGS if axis == 0 else 1
    if "batch" in word or (axis == 0 and (rank > 1 or declared.dtype[0] != "f") and "seq" not in word):
        return 1
    if _PAST.search(declared.name + word) and not BESIDE_TOKENS.fullmatch(declared.name):
        return None
    if _STATE.search(declared.name) and sum(isinstance(size, str) for size in declared.shape) == 1 and not word:
        return 1  # the batch of a recurrent state
    if "seq" in word or (axis == 1 and rank == 2 and declared.dtype[0] != "f"):
        return _SEQUENCE
    if rank == 4:
        channels = 3 if declared.shape[3] in (1, 3) else 1
        if axis != channels:
            return _SIDE
        return 3 if "channel" in word else None
    return None


def _first_state_size(declared: Declared, axis: int) -> int:
    """A cache starts empty. In any other state, an open dimension is the batch."""
    assert declared.shape is not None
    word = str(declared.shape[axis]).lower()
    grows = _PAST.search(word) or "seq" in word or (axis > 0 and _PAST.search(declared.name))
    return 0 if grows and "batch" not in word else 1


def shown(shape: list[int | str] | None) -> str:
    return "any shape" if shape is None else f"[{', '.join(str(size or '?') for size in shape)}]"


def shape(
    declared: Declared, symbols: dict[str, int], carried: bool, tried: list[int] | None = None
) -> tuple[list[int | None], list[str]]:
    """The shape, with None for a size that cannot be guessed, and a note on each size that was."""
    sizes: list[int | None] = [None, None] if declared.shape is None else []
    guessed = []
    for axis, size in enumerate(declared.shape or []):
        known = size if isinstance(size, int) else symbols.get(size)
        guess = tried[axis] if tried else (_first_state_size if carried else _size)(declared, axis)
        if guess is None and re.fullmatch(r"\d*\.\.\d+", str(size)):
            guess = _SIDE
        chosen = guess if known is None else known
        sizes.append(chosen if chosen is None else within_bounds(size, chosen))
        if known is None and not carried:
            guessed.append(f"{size or f'dimension {axis}'} = {sizes[-1]}")
    return sizes, guessed


def ask_for(unknown: list[tuple[Declared, list[int | None]]], where: str) -> NeedsHintError:
    """One message for all the inputs whose shapes cannot be guessed."""
    told, keys, flags = [], [], []
    for declared, sizes in unknown[:_MOST_ASKED]:
        example = ", ".join("SIZE" if size is None else str(size) for size in sizes)
        name = declared.name if re.fullmatch(r"[A-Za-z_][\w.]*", declared.name) else json.dumps(declared.name)
        told.append(f"`{declared.name}`, declared as {shown(declared.shape)}")
        keys.append(f"{name}: {{shape: [{example}]}}")
        flags.append(OS.join(["--shape", f"{declared.name}={example.replace(' ', '')}"]))
    more = f", or of {len(unknown) - _MOST_ASKED} more, which a glob can name" * (len(unknown) > _MOST_ASKED)
    decoder = " For a decoder, add `steps: 32` instead." * any(
        one.name.startswith("past_key_values") for one, _ in unknown
    )
    can_try = all(
        one.shape and one.dtype[0] == "f" and not _PAST.search(one.name + str(one.shape)) for one, _ in unknown
    )
    return NeedsHintError(
        f"{where}: cannot guess the shape of {', or of '.join(told)}{more}. Add `inputs: {{{', '.join(keys)}}}` to "
        f"the model, or pass `{' '.join(flags)}`.{decoder}",
        {one.name: sizes for one, sizes in unknown if can_try},
    )


def limits(dtype: str) -> tuple[float, float]:
    """The least and the largest number of a type."""
    if dtype[0] == "f":
        largest = {"float16": 65504, "float32": 3.4028235e38}.get(dtype, math.inf)
        return -largest, largest
    bits = 1 if dtype == "bool" else int(dtype.lstrip("uint"))
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if dtype[0] == "i" else (0, 2**bits - 1)


def fits_type(range_: list[float], dtype: str) -> bool:
    """Whole numbers stay below the end of their range."""
    (low, high), (least, largest) = range_, limits(dtype)
    return least <= low and high - (dtype[0] != "f" and high > low) <= largest


def values(input_: Input, declared: Declared, sequence: int | None, carried: bool) -> None:
    """Says how the input is generated."""
    name, is_float = declared.name.lower(), declared.dtype[0] == "f"
    if declared.dtype == "str":
        input_.words, input_.made_up = declared.words or _WORDS, True
    elif carried or (not is_float and re.search(r"token_type|segment|use_cache_branch|beam_idx", name)):
        input_.range = [0, 0]
    elif "mask" in name and (not is_float or "attention" in name):
        input_.range = [1, 1]
    elif not is_float and input_.shape and re.search(r"position_ids$|cache_position$", name):
        input_.counting = True
    else:
        input_.made_up = True
        count = math.prod(input_.shape)
        input_.takes_negatives = declared.takes_negatives
        if declared.wider_range and fits_type(declared.wider_range, declared.dtype) and not declared.table_rows:
            input_.wider_range = declared.wider_range
        if declared.table_rows:
            input_.range = [0, min(declared.table_rows, limits(declared.dtype)[1] + 1)]
        elif declared.columns:
            input_.columns = declared.columns
            input_.range = [min(map(min, declared.columns)), max(map(max, declared.columns))]
        elif not is_float and re.search(r"len(gth)?s?$", name) and sequence:
            input_.range = [sequence, sequence]
        elif declared.range and fits_type(declared.range, declared.dtype):
            input_.range = declared.range
        elif count == 1 and _SAMPLE_RATE.search(name) and input_.itemsize > 1:
            input_.range = [16000, 16000]
        elif is_float:
            input_.range = [1, 1] if count <= _MOST_FACTORS and _FACTOR.search(name) else [0, 1]
        else:
            input_.range = [0, {"uint8": 256, "int8": 128}.get(declared.dtype, 2)]
