"""Converts text to the schema's types, with errors that name the key and the fix."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NoReturn

from msgspec import Struct, inspect

from inferdiff.errors import UserError, suggestion
from inferdiff.frameworks.registry import FRAMEWORKS

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LARGEST_SHARE = 100  # the bound that marks a `Share`


class Reading(Struct):
    names: dict[str, list[str]]  # the choices that the schema refers to by `one_of`
    warnings: list[str]


def _fail(where: str, problem: str) -> NoReturn:
    raise UserError(f"{where}: {problem}")


def _child(where: str, key: str) -> str:
    return f"{where}{'' if where.endswith(': ') else '.'}{key}"


def _word(text: str, choices: Iterable[str]) -> str | None:
    """`OpenCV`, `ONNX Runtime` and `peak-memory` all name what they seem to."""
    squeeze = str.maketrans("", "", " _-")
    wanted = text.strip().lower().translate(squeeze)
    return next((choice for choice in choices if choice.translate(squeeze) == wanted), None)


def _unknown_word(text: str, choices: list[str]) -> str:
    """People name a framework by its package, or by its package for the GPU."""
    name = text.strip().lower()
    for key, known in FRAMEWORKS.items():
        if key in choices and (name == known.module or re.match(rf"{key}[-_ ]", name)):
            gpu = " For its GPU build, add `targets: [cuda]`." * bool(re.search("gpu|cuda", name))
            return f"`{text}` is a package, not a framework. Write `{key}`.{gpu}"
    return f"`{text}` is not known. {suggestion(text, choices)}"


def _text(value: Any, where: str, expected: str) -> str:
    if isinstance(value, dict | list) or value is None:
        got = "nothing" if value is None else "a map" if isinstance(value, dict) else "a list"
        _fail(where, f"expected {expected}, got {got}.")
    if "\0" in str(value):
        _fail(where, "holds a NUL character. Remove it.")
    return str(value)


def _choice(value: Any, choices: list[str], where: str) -> str:
    text = _text(value, where, f"one of {', '.join(choices)}")
    return _word(text, choices) or _fail(where, _unknown_word(text, choices))


def _warning(text: str, number: float, kind: inspect.FloatType | inspect.IntType, where: str) -> str | None:
    """A number that is valid, but probably not what was meant."""
    is_share = kind.le == _LARGEST_SHARE or where.endswith(".rtol")
    if is_share and number >= 1 and not text.endswith("%"):
        return f"`{text}` is read as {100 * number:g}%. For {text}%, write {number / 100:g} or `{text}%`."
    return None


def _number(value: Any, kind: inspect.IntType | inspect.FloatType, where: str, reading: Reading) -> float:
    whole = isinstance(kind, inspect.IntType)
    expected = "a whole number" if whole else "a number"
    text = _text(value, where, expected).strip()
    if re.fullmatch(r"[-+]?\d+,\d+ ?%?", text):
        fix = text.replace(",", "" if whole else ".")
        _fail(where, f"`{text}` has a comma. Decimals take a point, and thousands no separator: write {fix}.")
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") and not whole else float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (whole and not number.is_integer()):
        _fail(where, f"expected {expected} such as {4 if whole else 0.5}, with no unit, got `{text}`.")
    if kind.gt is not None and number <= kind.gt:
        _fail(where, f"must be above {kind.gt}, got {text}.")
    if kind.ge is not None and number < kind.ge:
        _fail(where, f"must be at least {kind.ge}, got {text}.")
    if kind.le is not None and number > kind.le:
        _fail(where, f"must be at most {kind.le}, got {text}.")
    if warning := _warning(text, number, kind, where):
        reading.warnings.append(f"{where}: {warning}")
    return int(number) if whole else number


def _check_decimal_commas(entries: dict[str, Any], where: str) -> None:
    """Within braces, YAML reads `latency: 0,05` as `latency: 0` and a key `05`."""
    for (key, before), (after, item) in pairwise(entries.items()):
        if item is None and re.fullmatch(r"[\d.]+ ?%?", after) and str(before).lstrip("-").isdecimal():
            _fail(_child(where, key), f"`{before},{after}` has a comma. Decimals take a point: write {before}.{after}.")


def _not_a_map(value: Any, where: str, expected: str) -> NoReturn:
    """YAML reads `key: value` as one text where the space is a no-break space, as it is on many web pages."""
    is_pasted = isinstance(value, str) and ":\xa0" in value
    cause = " A no-break space follows its colon. Type a plain space in its place." * is_pasted
    _fail(where, f"expected a map {expected}.{cause}")


def _struct(value: Any, kind: inspect.StructType, where: str, reading: Reading) -> dict[str, Any]:
    fields = {field.name: field for field in kind.fields}
    if not isinstance(value, dict):
        shorthand = getattr(kind.cls, "shorthand", None)
        flag = getattr(kind.cls, "flag", None)
        if flag and isinstance(value, str) and _word(value, [flag]):
            return {flag: True}
        if shorthand is None:
            _not_a_map(value, where, f"with keys from: {', '.join(fields)}")
        value = {shorthand: value}
    converted: dict[str, Any] = {}
    _check_decimal_commas(value, where)
    for key, item in value.items():
        name = _word(key, fields)
        if name is None:
            _fail(_child(where, key), f"unknown key. {suggestion(key, fields)}")
        if name in converted:
            _fail(_child(where, key), "is given twice. Remove one.")
        advice = (getattr(fields[name].type, "extra", None) or {}).get("not_empty")
        if advice and not all(str(one or "").strip() for one in (item if item and isinstance(item, list) else [item])):
            _fail(_child(where, name), f"is empty. {advice}")
        if item is not None:
            converted[name] = convert(item, fields[name].type, _child(where, name), reading)
    typed = next((str(item).strip() for key, item in value.items() if _word(key, ["up_to"])), "")
    if typed.endswith("%") and converted.get("aspect") != "outputs":  # where it is a share
        ratio = converted["up_to"]
        advice = f"is read as a ratio of {ratio:g}. To accept {typed} more, write {1 + ratio:g}."
        reading.warnings.append(f"{_child(where, 'up_to')}: `{typed}` {advice}")
    for name, field in fields.items():
        if field.required and name not in converted:
            _fail(where, f"`{name}` is missing. Add it.")
    return converted


def _map(value: Any, kind: inspect.DictType, where: str, reading: Reading) -> dict[str, Any]:
    if not isinstance(value, dict):
        _not_a_map(value, where, "of `name: value`")
    converted: dict[str, Any] = {}
    for key, item in value.items():
        name = convert(key, kind.key_type, where, reading)
        if name in converted:
            _fail(_child(where, key), "is given twice. Remove one.")
        converted[name] = convert(item, kind.value_type, _child(where, key), reading)
    return converted


def convert(value: Any, kind: inspect.Type, where: str, reading: Reading) -> Any:
    """Returns plain values, and only the keys that were given, so that layers can be merged after."""
    match kind:
        case inspect.Metadata(extra={"one_of": str(which)}):
            return _choice(value, reading.names[which], where)
        case inspect.Metadata(extra={"or_list": True}) if isinstance(value, list) or "," in str(value):
            items = value if isinstance(value, list) else str(value).split(",")
            listed = [convert(item, kind.type, f"{where}[{i}]", reading) for i, item in enumerate(items)]
            return listed or _fail(where, "is empty. Give a number, or remove the key.")
        case inspect.Metadata():
            return convert(value, kind.type, where, reading)
        case inspect.UnionType():
            kinds = [member for member in kind.types if not isinstance(member, inspect.NoneType)]
            if len(kinds) == 1:
                return convert(value, kinds[0], where, reading)
            text = _text(value, where, "a switch's value").strip().lower()
            return _BOOLEANS.get(text, text)
        case inspect.AnyType():
            return value
        case inspect.StructType():
            return _struct(value, kind, where, reading)
        case inspect.DictType():
            return _map(value, kind, where, reading)
        case inspect.ListType():
            items = value if isinstance(value, list) else [] if value is None else [value]
            return [convert(item, kind.item_type, f"{where}[{i}]", reading) for i, item in enumerate(items)]
        case inspect.LiteralType():
            return _choice(value, [str(choice) for choice in kind.values], where)
        case inspect.BoolType():
            text = _text(value, where, "true or false").strip()
            if text.lower() not in _BOOLEANS:
                _fail(where, f"expected true or false, got `{text}`.")
            return _BOOLEANS[text.lower()]
        case inspect.IntType() | inspect.FloatType():
            return _number(value, kind, where, reading)
    return _text(value, where, "text")
