"""Cuts a run of nodes out of an ONNX model, and runs it."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from msgspec import structs
from onnx import helper

from inferdiff.measure import outputs
from inferdiff.measure.launch import Launch
from inferdiff.records.explanation import Piece
from inferdiff.stats import tensors
from inferdiff.store.tensors import read_outputs

_LARGEST_FILE = 1 << 30


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """With what its subgraphs take from outside."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


def run(launch: Launch, piece: Piece, repeats: int = 1) -> list[tensors.Arrays]:
    model = structs.replace(launch.model, outputs=piece.outputs, inputs=[])
    changed = structs.replace(launch, path=piece.path, inputs=piece.inputs, model=model)
    with tempfile.TemporaryDirectory(prefix="inferdiff-") as folder:
        return [read_outputs(one) for one in outputs.run(changed, repeats, folder)]


class Network:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.model = onnx.load(launch.path, format="protobuf")
        with contextlib.suppress(ValueError, onnx.shape_inference.InferenceError):  # over 2 GB, or not well formed
            self.model = onnx.shape_inference.infer_shapes(self.model)
        graph = self.model.graph
        self.types = {value.name: value for value in (*graph.value_info, *graph.output, *graph.input)}
        self.steps: list[onnx.NodeProto] = []  # the nodes that depend on an input
        self.constants: list[onnx.NodeProto] = []
        self.varying = set(launch.inputs)
        for node in graph.node:
            if self.varying.isdisjoint(_reads(node)):
                self.constants.append(node)
            else:
                self.steps.append(node)
                self.varying.update(node.output)

    def _frontier(self, start: int, stop: int) -> list[str]:
        later = {name for node in self.steps[stop:] for name in _reads(node)} | {
            one.name for one in self.model.graph.output
        }
        return [name for node in self.steps[start:stop] for name in node.output if name in later]

    def _values(self, start: int, names: list[str], folder: Path) -> tuple[dict[str, str], list[onnx.ValueInfoProto]]:
        """What reaches a cut, as this network's own launch computes it."""
        computed = (
            run(self.launch, self.cut(0, start, folder / "before"))[0] if set(names) - set(self.launch.inputs) else {}
        )
        files, declared = {}, []
        for index, name in enumerate(names):
            files[name] = str(folder / f"input{index}.npy")
            if name in self.launch.inputs:
                Path(files[name]).write_bytes(Path(self.launch.inputs[name]).read_bytes())
                declared.append(self.types[name])
                continue
            array = computed[name]
            if name in self.types and (known := self.types[name].type.tensor_type).elem_type:
                # OpenCV returns everything as floats of at least two dimensions.
                array = array.astype(helper.tensor_dtype_to_np_dtype(known.elem_type))
                shape = [dimension.dim_value for dimension in known.shape.dim]
                array = array.reshape(shape) if known.HasField("shape") and np.prod(shape) == array.size else array
            np.save(files[name], array)
            declared.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            )
        return files, declared

    def cut(self, start: int, stop: int, folder: Path) -> Piece:
        folder.mkdir(parents=True, exist_ok=True)
        nodes = self.steps[start:stop]
        made = {name for node in nodes for name in node.output}
        needed = dict.fromkeys(name for node in nodes for name in _reads(node) if name not in made)
        files, declared = self._values(start, [name for name in needed if name in self.varying], folder)
        for node in reversed(self.constants):
            if not needed.keys().isdisjoint(node.output):
                nodes.insert(0, node)
                needed |= dict.fromkeys(_reads(node))
        graph = self.model.graph
        weights = [tensor for tensor in graph.initializer if tensor.name in needed]
        stored = {tensor.name for tensor in weights}
        declared += [value for value in graph.input if value.name in stored]  # old IR versions list weights as inputs
        names = self._frontier(start, stop) or list(nodes[-1].output[:1])
        ends = [self.types.get(name) or helper.make_empty_tensor_value_info(name) for name in names]
        piece = helper.make_model(
            helper.make_graph(nodes, "piece", declared, ends, weights),
            opset_imports=self.model.opset_import,
            ir_version=self.model.ir_version,
            functions=self.model.functions,
        )
        large = sum(len(tensor.raw_data) for tensor in weights) > _LARGEST_FILE
        (folder / "weights").unlink(missing_ok=True)
        onnx.save(piece, folder / "model.onnx", save_as_external_data=large, location="weights")
        return Piece(str(folder / "model.onnx"), files, names)
