"""The built-in models: what they declare, and where their generated files are."""

from pathlib import Path

from msgspec import Struct

from inferdiff import locations
from inferdiff.cache import build_once
from inferdiff.records.model import Declared, Model
from inferdiff.records.names import Format
from inferdiff.workloads.formats import WEIGHTS

GENERATION = 1  # raise it when a change to a generator changes its model


class Builtin(Struct):
    format: Format
    file: str
    input: Declared
    shape: list[int]
    outputs: list[str]
    size_bytes: int


def _model(format: Format, file: str, dimensions: list[int | str], shape: list[int], size: int) -> Builtin:
    return Builtin(format, file, Declared("data", "float32", dimensions), shape, ["out"] * (format == "onnx"), size)


MODELS = {
    "yolov3": _model("darknet", "yolov3.cfg", ["batch", 3, 416, 416], [1, 3, 416, 416], 248_000_000),
    "prelu": _model("onnx", "prelu.onnx", [1, 3, 112, 112], [1, 3, 112, 112], 500_000),
    "prelu_flat": _model("onnx", "prelu_flat.onnx", [1, 3, 112, 112], [1, 3, 112, 112], 500_000),
    "reducemean": _model("onnx", "reducemean.onnx", ["batch", 128, "height", "width"], [1, 128, 256, 256], 0),
    "classifier": _model("ir", "classifier.xml", ["batch", 3, 128, 128], [1, 3, 128, 128], 2_000_000),
}

# What each is, and the report that it stands for.
ABOUT = {
    "yolov3": "YOLOv3, an object detector, with random weights. It stands for opencv#24134, "
    "where an upgrade tripled its memory.",
    "prelu": "The first layers of a face recognition network: three convolutions, each with a PRelu. It stands for "
    "opencv#23278, where an upgrade made a network slower on a Jetson.",
    "prelu_flat": "The same network as prelu, with slopes of a shape that ONNX does not allow. It stands for the model "
    "of opencv#23278 that OpenCV ran and ONNX Runtime refused.",
    "reducemean": "One ReduceMean over a large input. It stands for onnxruntime#10099, "
    "where that took four times the input's size in GPU memory.",
    "classifier": "A small image classifier in OpenVINO's own format. It stands for a report that OpenVINO 2024.4 "
    "still held 27.5 MB after a model was unloaded, which looks like a leak.",
}
# Why a framework is right to refuse one.
INVALID = {"prelu_flat": "This model breaks a rule of ONNX on purpose, so a strict framework refuses it."}


def folder(name: str) -> Path:
    return locations.cache() / "models" / f"{name}-{GENERATION}"


def files(model: Model) -> tuple[str, str | None]:
    """A model's path and weights. A built-in one is generated if the cache lacks it."""
    if model.builtin is None:
        return model.path, model.weights
    name, known = model.builtin, MODELS[model.builtin]

    def generate(folder: Path) -> None:
        from inferdiff.workloads import generators

        generators.write(name, folder / known.file)

    path = build_once(folder(name), generate, sealed=True) / known.file
    return str(path), str(path.with_suffix(WEIGHTS[known.format])) if known.format in WEIGHTS else None
