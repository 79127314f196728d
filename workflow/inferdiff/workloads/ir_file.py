"""Reads what a model in OpenVINO's IR declares."""

import re
from pathlib import Path
from xml.etree import ElementTree

from inferdiff.errors import UnreadableModelError
from inferdiff.records.model import Declared

_KINDS = {"f": "float", "i": "int", "u": "uint"}
_NARROW = ("bf16", "f8e4m3", "f8e5m2")  # NumPy lacks these, so the adapter rounds float32 values to them.
_ANY = ("dynamic", "undefined")
_TYPES = {f"{kind}{bits}": f"{_KINDS[kind]}{bits}" for kind in _KINDS for bits in (8, 16, 32, 64)}
_TYPES |= {"boolean": "bool", "string": "str"} | dict.fromkeys(_NARROW, "float32") | dict.fromkeys(_ANY, "")


def _data(layer: ElementTree.Element) -> dict[str, str]:
    return next((child.attrib for child in layer if child.tag == "data"), {})


def _shape(text: str) -> list[int | str] | None:
    """Bounds such as `32..64` stay as they are written."""
    words = [word.strip() for word in text.split(",") if word.strip()]
    if words == ["..."]:
        return None
    return [int(word) if word.isdigit() else word if ".." in word else "" for word in words]


def _name(layer: ElementTree.Element) -> str:
    port = layer.find("output/port")
    listed = port.get("names", "") if port is not None else ""
    names = [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", listed)]
    return layer.attrib["name"] if layer.get("name") in names or not names[0] else names[0]


def types_beyond_numpy(path: str) -> dict[str, str]:
    """By input: a narrow float's name, or nothing where it takes any type."""
    layers = ElementTree.parse(path).getroot().findall("layers/layer[@type='Parameter']")
    types = {_name(layer): _data(layer).get("element_type", "f32") for layer in layers}
    return {name: element * (element in _NARROW) for name, element in types.items() if element in _NARROW + _ANY}


def _declared(layer: ElementTree.Element, where: str) -> Declared:
    data, name = _data(layer), _name(layer)
    if (element := data.get("element_type", "f32")) not in _TYPES:
        raise UnreadableModelError(
            f"{where}: input `{name}` cannot be fed, since it has the type {element}. Give it a wider type with "
            "OpenVINO's PrePostProcessor, and save the model again."
        )
    return Declared(name, _TYPES[element], _shape(data.get("shape", "")))


def inputs(path: str, weights: str, where: str) -> list[Declared]:
    try:
        root = ElementTree.parse(path).getroot()
        layers = root.findall("layers/layer")
        constants = (_data(layer) for layer in root.iter("layer") if layer.get("type") == "Const")
        needed = max((int(data.get("offset", 0)) + int(data.get("size", 0)) for data in constants), default=0)
        declared = [_declared(layer, where) for layer in layers if layer.get("type") == "Parameter"]
    except (ElementTree.ParseError, KeyError, ValueError):
        layers = []
    if not layers:
        raise UnreadableModelError(f"{where}: {path} is truncated, or is no OpenVINO IR. Copy or convert it again.")
    if Path(weights).stat().st_size < needed:
        raise UnreadableModelError(f"{where}: {weights} is truncated, or is not {path}'s. Copy it again.")
    return declared
