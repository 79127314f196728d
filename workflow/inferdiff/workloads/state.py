"""Models that run in steps: which outputs are fed back, and which inputs are a decoder's."""

import re

from msgspec import structs

from inferdiff.errors import UserError, suggestion
from inferdiff.records.model import Declared
from inferdiff.workloads import guesses

DEFAULT_STEPS = 16  # with `carry` alone
_OPTIMUM_CARRY = {"past_key_values.*": "present.*"}
_ROLES = {
    "tokens": ("decoder_input_ids", "input_ids"),
    "mask": ("decoder_attention_mask", "attention_mask"),
    "positions": ("position_ids",),
    "cache_positions": ("cache_position",),
    "types": ("token_type_ids",),
    "use_cache": ("use_cache_branch",),
    "beams": ("beam_idx",),
}


def _expand(patterns: dict[str, str], names: list[str]) -> dict[str, dict[str, str]]:
    """For each pattern, its inputs and their outputs. Each * of an output stands for what the input's matched."""
    expanded: dict[str, dict[str, str]] = {}
    for pattern, source in patterns.items():
        regex = re.compile("(.*)".join(map(re.escape, pattern.split("*"))))
        first, *rest = source.split("*")
        expanded[pattern] = {
            name: first + "".join(map(str.__add__, match.groups(), rest))
            for name in names
            if (match := regex.fullmatch(name))
        }
    return expanded


def carry(
    patterns: dict[str, str], steps: int | None, declared: list[Declared], outputs: list[str], where: str
) -> dict[str, str]:
    """For each input that is fed back, its output. With `steps` alone, the names that Optimum exports are known."""
    names = [input_.name for input_ in declared]
    if steps and not patterns:
        [found] = _expand(_OPTIMUM_CARRY, names).values()
        return {name: source for name, source in found.items() if source in outputs or not outputs}
    carried: dict[str, str] = {}
    for pattern, found in _expand(patterns, names).items():
        here = f"{where}.carry.{pattern}"
        if pattern.count("*") != patterns[pattern].count("*"):
            raise UserError(f"{here}: both sides need the same number of *, as in `past.*: present.*`.")
        if not found:
            swapped = pattern.partition("*")[0] and any(name.startswith(pattern.partition("*")[0]) for name in outputs)
            hint = "Write the input first, then the output." if swapped else suggestion(pattern, names)
            raise UserError(f"{here}: the model has no such input. {hint}")
        for source in found.values():
            if outputs and source not in outputs:
                raise UserError(f"{here}: the model has no output `{source}`. {suggestion(source, outputs)}")
        carried |= found
    return carried


def decoder(declared: list[Declared], carried: dict[str, str]) -> dict[str, str]:
    """The inputs that change with each new token, by role. It is empty for a model that takes no tokens."""
    names = {input_.name for input_ in declared} - carried.keys()
    roles = {role: name for role, choices in _ROLES.items() for name in reversed(choices) if name in names}
    if roles.get("tokens") == "decoder_input_ids" and roles.get("mask") == "attention_mask":
        del roles["mask"]  # it is the encoder's
    return roles if "tokens" in roles else {}


def link_to_tokens(declared: list[Declared], roles: dict[str, str]) -> list[Declared]:
    """Gives a mask and positions the dimensions of their tokens, where the file does not name them alike.

    A decoder's mask also covers the past, but that is empty in the first step.
    """
    tokens = next((input_ for input_ in declared if input_.name == roles.get("tokens", "input_ids")), None)
    if tokens is None or tokens.shape is None or len(tokens.shape) != 2:
        return declared
    named = [size or name for size, name in zip(tokens.shape, ("batch", "sequence"), strict=True)]

    def linked(input_: Declared) -> Declared:
        follows = input_.name in roles.values() if roles else True
        if input_.shape is None or not (input_ is tokens or (follows and guesses.BESIDE_TOKENS.fullmatch(input_.name))):
            return input_
        if not 1 <= len(input_.shape) <= 2:
            return input_
        sizes = zip(input_.shape, named[-len(input_.shape) :], strict=True)
        return structs.replace(
            input_, shape=[theirs if own == "" or (roles and isinstance(own, str)) else own for own, theirs in sizes]
        )

    return [linked(input_) for input_ in declared]
