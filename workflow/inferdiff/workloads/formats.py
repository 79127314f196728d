"""Recognises a model's format, finds its files, and reads what it declares."""

import re
import struct
from pathlib import Path

from msgspec import Struct

from inferdiff.errors import UnreadableModelError, UserError
from inferdiff.records.model import Declared
from inferdiff.records.names import Format
from inferdiff.workloads import ir_file

LFS_POINTER = b"version https://git-lfs"
SUFFIXES: dict[str, Format] = {
    ".onnx": "onnx",
    ".ort": "ort",
    ".cfg": "darknet",
    ".xml": "ir",
    ".prototxt": "caffe",
    ".pb": "tensorflow",
    ".tflite": "tflite",
}
WEIGHTS = {"darknet": ".weights", "ir": ".bin", "caffe": ".caffemodel"}
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm", ".avif", ".heic")
ITEMS = "items"  # the dimension that counts the tensors of a sequence


class Contents(Struct):
    inputs: list[Declared] | None  # None where we don't read the format ourselves
    outputs: list[str] = []
    other_files: list[str] = []


def format_of(path: str, where: str) -> Format:
    suffix = Path(path).suffix.lower()
    if suffix in WEIGHTS.values():
        raise UserError(f"{where}: {path} holds only weights. Give it as `weights`, and the network's file as `path`.")
    if suffix not in SUFFIXES:
        raise UserError(
            f"{where}: {path} is of no known format. Give a file that ends in {', '.join(SUFFIXES)} or .py."
        )
    return SUFFIXES[suffix]


def weights_beside(path: str, format: Format) -> str:
    """The ending may be in any letter case, as in UP.CFG and UP.WEIGHTS."""
    wanted = Path(path).with_suffix(WEIGHTS[format])
    if wanted.exists():
        return str(wanted)
    return str(
        min((file for file in wanted.parent.iterdir() if file.name.lower() == wanted.name.lower()), default=wanted)
    )


def check_file(path: str, where: str, empty: type[UserError] | None = UnreadableModelError) -> None:
    if not Path(path).is_file():
        raise UserError(f"{where}: {path}: no such file. Relative paths start at the working directory.")
    with open(path, "rb") as file:
        start = file.read(64)
    if empty and not start:
        raise empty(f"{where}: {path} is empty. Copy or export it again.")
    if start.startswith(LFS_POINTER):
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


def _caffe(path: str) -> Contents:
    """A network declares its inputs in one of three ways: `input_dim`, `input_shape`, or layers of type Input."""
    text = re.sub(r"#.*", "", Path(path).read_text(encoding="utf-8-sig", errors="replace"))

    def sizes(part: str, key: str) -> list[int]:
        lists = re.findall(rf"\b{key}\s*:\s*(\d+|\[[^]]*\])", part)
        return [int(size) for found in lists for size in re.findall(r"\d+", found)]

    def shapes_in(part: str, key: str) -> list[list[int]]:
        return [sizes(block, "dim") for block in re.findall(rf"\b{key}\s*:?\s*{{([^}}]*)}}", part)]

    names = re.findall(r"""\binput\s*:\s*["']([^"']*)""", text)
    flat = sizes(text, "input_dim")
    shapes = shapes_in(text, "input_shape") or [flat[at : at + 4] for at in range(0, len(flat), 4)]
    for layer in re.split(r"\blayer\s*:?\s*{", text)[1:]:
        if re.search(r"""\btype\s*:\s*["']Input["']""", layer):
            names += re.findall(r"""\btop\s*:\s*["']([^"']*)""", layer)
            shapes += shapes_in(layer, "shape")
    if not names or len(names) != len(shapes):
        return Contents(None)
    return Contents([Declared(name, "float32", list(shape)) for name, shape in zip(names, shapes, strict=True)])


def _tflite(path: str, where: str) -> Contents:
    import tflite  # type: ignore[import-untyped]

    types = {number: name.lower() for name, number in vars(tflite.TensorType).items() if name.isupper()}
    inputs = []
    try:
        graph = tflite.Model.GetRootAs(Path(path).read_bytes()).Subgraphs(0)
        for index in range(graph.InputsLength()):
            tensor = graph.Tensors(graph.Inputs(index))
            # The signature has -1 for an open dimension, for which the shape holds only a 1.
            sizes = [tensor.ShapeSignature(axis) for axis in range(tensor.ShapeSignatureLength())]
            sizes = sizes or [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
            dtype = types[tensor.Type()].replace("string", "str")
            inputs.append(Declared(tensor.Name().decode(), dtype, [size if size > 0 else "" for size in sizes]))
    except (struct.error, AttributeError, KeyError, TypeError, ValueError):
        inputs = []
    if not inputs:
        raise UnreadableModelError(f"{where}: {path} is truncated, or is no TFLite model. Copy or convert it again.")
    return Contents(inputs)


def read(format: Format, path: str, weights: str | None, where: str) -> Contents:
    if format in ("onnx", "ort"):
        from inferdiff.workloads import onnx_file, ort_file

        model = ort_file.outline(path, where) if format == "ort" else onnx_file.without_weights(path, where)
        return onnx_file.contents(model, path, where)
    if weights and format == "darknet":
        return _darknet(path, weights, where)
    if weights and format == "ir":
        return Contents(ir_file.inputs(path, weights, where) or None)
    if format == "tflite":
        return _tflite(path, where)
    return _caffe(path) if format == "caffe" else Contents(None)


def cannot_read(suffix: str) -> str:
    """What to say of an input file of a kind that we do not read, after its name."""
    kind = f"a {suffix} file" if suffix else "a file with no ending"
    return (
        f"is {kind}, which inferdiff does not read as an input. Load it as your program does, and save the arrays "
        "with `numpy.save` or `numpy.savez`. Images and a .txt of strings are read too."
    )
