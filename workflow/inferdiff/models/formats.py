"""Recognises a model's format, finds its files, and reads what it declares."""

import re
from pathlib import Path
from xml.etree import ElementTree

from msgspec import Struct

from inferdiff.errors import UnreadableModelError, UserError
from inferdiff.records.model import Declared
from inferdiff.records.names import Format

_FORMATS: dict[str, Format] = {
    ".onnx": "onnx",
    ".cfg": "darknet",
    ".xml": "ir",
    ".prototxt": "caffe",
    ".pb": "tensorflow",
    ".tflite": "tflite",
}
WEIGHTS = {"darknet": ".weights", "ir": ".bin", "caffe": ".caffemodel"}
_IR_TYPES = {"f": "float", "i": "int", "u": "uint"}


class Contents(Struct):
    inputs: list[Declared] | None  # None where we don't read the format ourselves
    outputs: list[str] = []
    other_files: list[str] = []


def format_of(path: str, where: str) -> Format:
    suffix = Path(path).suffix.lower()
    if suffix in WEIGHTS.values():
        raise UserError(f"{where}: {path} holds only weights. Give it as `weights`, and the network's file as `path`.")
    if suffix not in _FORMATS:
        raise UserError(f"{where}: {path} is of no known format. Give a file that ends in {', '.join(_FORMATS)}.")
    return _FORMATS[suffix]


def check_file(path: str, where: str, empty: type[UserError] = UnreadableModelError) -> None:
    if not Path(path).is_file():
        raise UserError(f"{where}: {path}: no such file. Relative paths start at the working directory.")
    with open(path, "rb") as file:
        start = file.read(64)
    if not start:
        raise empty(f"{where}: {path} is empty. Copy or export it again.")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{where}: {path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")


def _darknet(path: str, weights: str, where: str) -> Contents:
    sections: list[tuple[str, dict[str, str]]] = []
    for line in Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines():
        line = re.sub(r"[#;].*|\s", "", line)
        if line.startswith("["):
            sections.append((line.strip("[]"), {}))
        elif "=" in line and sections:
            sections[-1][1].update([(line.partition("=")[0], line.partition("=")[2])])
    try:
        net = sections[0][1]
        shape = [int(net.get("channels", 3)), int(net["height"]), int(net["width"])]
        needed = _darknet_floats(sections[1:], shape[0])
    except (IndexError, KeyError, ValueError):
        raise UnreadableModelError(f"{where}: {path} is no whole Darknet network. Copy it again.") from None
    # OpenCV reads past the end of a short file without a word, and computes on what memory held.
    if Path(weights).stat().st_size < 16 + 4 * needed:
        raise UnreadableModelError(f"{where}: {weights} is truncated, or is not {path}'s. Copy it again.")
    return Contents([Declared("data", "float32", ["batch", *shape])])


def _darknet_floats(layers: list[tuple[str, dict[str, str]]], channels: int) -> int:
    """A lower bound: it stops at the first kind of layer whose output it does not know."""
    floats = 0
    outputs: list[int] = []
    for kind, options in layers:
        groups = int(options.get("groups", 1))
        if kind == "convolutional":
            filters = int(options["filters"])
            floats += filters * (channels // groups * int(options["size"]) ** 2 + 1)
            floats += 3 * filters * int(options.get("batch_normalize", 0))
            channels = filters
        elif kind == "route":
            channels = sum(outputs[int(index)] for index in options["layers"].split(",") if index) // groups
        elif kind not in ("shortcut", "upsample", "maxpool", "avgpool", "yolo", "dropout"):
            break
        outputs.append(channels)
    return floats


def _ir(path: str, weights: str, where: str) -> Contents:
    inputs = []
    try:
        layers = ElementTree.parse(path).getroot().findall("layers/layer")
        needed = 0
        for layer in layers:
            data = next((child.attrib for child in layer if child.tag == "data"), {})
            if layer.get("type") == "Const":
                needed = max(needed, int(data.get("offset", 0)) + int(data.get("size", 0)))
            elif layer.get("type") == "Parameter":
                element = data.get("element_type", "f32")
                dtype = "bool" if element == "boolean" else _IR_TYPES[element[0]] + element[1:]
                words = [word.strip() for word in data.get("shape", "").split(",") if word.strip()]
                port = layer.find("output/port")
                names = re.split(r"(?<!\\),", port.get("names", "") if port is not None else "")
                name = layer.attrib["name"] if layer.get("name") in names or not names[0] else names[0]
                inputs.append(Declared(name, dtype, [int(word) if word.isdigit() else "" for word in words]))
    except (ElementTree.ParseError, KeyError, ValueError):
        layers = []
    if not layers:
        raise UnreadableModelError(f"{where}: {path} is truncated, or is no OpenVINO IR. Copy or convert it again.")
    if Path(weights).stat().st_size < needed:
        raise UnreadableModelError(f"{where}: {weights} is truncated, or is not {path}'s. Copy it again.")
    return Contents(inputs or None)


def read(format: Format, path: str, weights: str | None, where: str) -> Contents:
    if format == "onnx":
        from inferdiff.models import onnx_file

        return onnx_file.read(path, where)
    if weights and format in ("darknet", "ir"):
        return (_darknet if format == "darknet" else _ir)(path, weights, where)
    return Contents(None)
