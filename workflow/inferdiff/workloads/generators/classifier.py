"""A small image classifier in OpenVINO's IR, version 11."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import NDArray


class _Graph:
    def __init__(self) -> None:
        self.root = Element("net", name="classifier", version="11")
        self.layers = SubElement(self.root, "layers")
        self.edges = SubElement(self.root, "edges")
        self.outputs: list[tuple[int, list[int]]] = []  # each layer's port and shape
        self.weights = bytearray()

    def add(self, kind: str, sources: list[int], shape: list[int] | None, name: str = "", /, **data: object) -> int:
        number = len(self.outputs)
        named = name or f"{kind.lower()}_{number}"
        layer = SubElement(self.layers, "layer", id=str(number), name=named, type=kind, version="opset1")
        SubElement(layer, "data", {key: str(value) for key, value in data.items()})
        inputs = SubElement(layer, "input")
        for port, source in enumerate(sources):
            _port(inputs, port, self.outputs[source][1])
            ends = {
                "from-layer": source,
                "from-port": self.outputs[source][0],
                "to-layer": number,
                "to-port": port,
            }
            SubElement(self.edges, "edge", {key: str(value) for key, value in ends.items()})
        if shape is not None:
            precision = "I64" if data.get("element_type") == "i64" else "FP32"
            _port(SubElement(layer, "output"), len(sources), shape, precision=precision, names=named)
        self.outputs.append((len(sources), shape or []))
        return number

    def constant(self, array: NDArray[Any]) -> int:
        integer = array.dtype.kind == "i"
        offset, content = len(self.weights), array.astype("<i8" if integer else "<f4").tobytes()
        self.weights += content
        shape = list(array.shape)
        element, text = "i64" if integer else "f32", ",".join(map(str, shape))
        return self.add("Const", [], shape, element_type=element, shape=text, offset=offset, size=len(content))


def _port(parent: Element, number: int, shape: list[int], **attributes: str) -> None:
    port = SubElement(parent, "port", attributes, id=str(number))
    for size in shape:
        SubElement(port, "dim").text = str(size)


def write(path: Path) -> None:
    random = np.random.default_rng(7)
    graph = _Graph()
    shape = [1, 3, 128, 128]
    last = graph.add("Parameter", [], shape, "data", shape="1,3,128,128", element_type="f32")
    for filters in (32, 64, 128, 256):
        kernel = graph.constant(random.normal(0, np.sqrt(2 / (9 * shape[1])), (filters, shape[1], 3, 3)))
        shape = [1, filters, shape[2] // 2, shape[3] // 2]
        geometry = {"strides": "2,2", "dilations": "1,1", "pads_begin": "1,1", "pads_end": "1,1"}
        last = graph.add("ReLU", [graph.add("Convolution", [last, kernel], shape, **geometry)], shape)
    last = graph.add("ReduceMean", [last, graph.constant(np.array([2, 3]))], [1, 256], keep_dims="false")
    classes = graph.constant(random.normal(0, 0.2, (256, 100)))
    last = graph.add("MatMul", [last, classes], [1, 100], transpose_a="false", transpose_b="false")
    graph.add("Result", [graph.add("SoftMax", [last], [1, 100], "scores", axis=1)], None)
    ElementTree(graph.root).write(path)
    path.with_suffix(".bin").write_bytes(graph.weights)
