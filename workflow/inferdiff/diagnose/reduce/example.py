"""An ONNX model together with the inputs that it is run on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnx
from onnx import helper

from inferdiff.records.explanation import Subgraph
from inferdiff.stats.tensors import Arrays
from inferdiff.workloads.onnx_file import with_weights

_LARGEST_FILE = 1 << 30
_LARGEST_OPERAND = 256  # Shape inference reads the values of small tensors only, such as pads and axes.


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """The names of a node's inputs, and of what its subgraphs take from outside."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from reads(inner)
        yield from (value.name for value in attribute.g.output)


def save_feeds(feeds: list[Arrays], folder: Path) -> list[dict[str, str]]:
    """Writes one .npy file for each array, and returns the paths in place of the arrays."""
    folder.mkdir(parents=True, exist_ok=True)
    saved = []
    for step, feed in enumerate(feeds):
        files = {name: str(folder / f"input{index}{f'-{step}' if step else ''}.npy") for index, name in enumerate(feed)}
        for name, array in feed.items():
            np.save(files[name], array.astype(str) if array.dtype == object else array)
        saved.append(files)
    return saved


def load_feeds(subgraph: Subgraph) -> list[Arrays]:
    return [{name: np.load(file) for name, file in files.items()} for files in (subgraph.inputs, *subgraph.later)]


def _with_graph(model: onnx.ModelProto, graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )


def infer_types(model: onnx.ModelProto, strict: bool = False) -> dict[str, onnx.ValueInfoProto]:
    """The type and shape of each tensor, as far as they are known. `strict` raises if they contradict each other."""
    graph = model.graph
    small = [tensor for tensor in graph.initializer if np.prod(tensor.dims) <= _LARGEST_OPERAND]
    inputs = {value.name: value for value in graph.input}
    # Large weights become inputs, which spares copying them and keeps the model below protobuf's 2 GB.
    inputs |= {
        tensor.name: helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in graph.initializer
    }
    light = helper.make_graph(graph.node, "g", list(inputs.values()), graph.output, small, value_info=graph.value_info)
    try:
        light = onnx.shape_inference.infer_shapes(_with_graph(model, light), strict, strict, data_prop=True).graph
    except (ValueError, RuntimeError, onnx.shape_inference.InferenceError) as error:
        if strict:
            raise ValueError(str(error)) from None
    values = (*light.value_info, *light.output, *light.input)
    return {value.name: value for value in values if value.type.WhichOneof("value")}


@dataclass(frozen=True, eq=False)
class Example:
    """The feeds run in order on one loaded model. Neither they nor the model are ever changed in place."""

    model: onnx.ModelProto
    feeds: list[Arrays]

    @classmethod
    def load(cls, subgraph: Subgraph) -> Self:
        return cls(with_weights(subgraph.path), load_feeds(subgraph))

    @property
    def nodes(self) -> list[onnx.NodeProto]:
        return list(self.model.graph.node)

    @property
    def operators(self) -> list[str]:
        return [node.op_type for node in self.nodes]

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.model.graph.output]

    @property
    def size_bytes(self) -> int:
        graph = self.model.graph
        stored = sum(int(part.ByteSize()) for part in (*graph.initializer, *graph.node))
        return stored + sum(array.nbytes for feed in self.feeds for array in feed.values())

    @property
    def steps(self) -> list[onnx.NodeProto]:
        """The nodes that depend on an input. The others only compute constants."""
        varying, steps = set(self.feeds[0]), []
        for node in self.nodes:
            if not varying.isdisjoint(reads(node)):
                steps.append(node)
                varying.update(node.output)
        return steps

    def save(self, folder: Path) -> Subgraph:
        first, *later = save_feeds(self.feeds, folder)
        model, large = self.model, self.size_bytes > _LARGEST_FILE
        if large:
            model = _with_graph(model, model.graph)  # Saving moves the weights out of the model that it is given.
        (folder / "weights").unlink(missing_ok=True)
        onnx.save(model, folder / "model.onnx", save_as_external_data=large, location="weights")
        return Subgraph(str(folder / "model.onnx"), first, self.outputs, later)

    def edited(
        self,
        nodes: Iterable[onnx.NodeProto],
        outputs: Iterable[str],
        *,
        inputs: Iterable[onnx.ValueInfoProto] = (),
        weights: Iterable[onnx.TensorProto] = (),
        feeds: list[Arrays] | None = None,
        same_shapes: bool = True,
    ) -> "Example":
        """A model of these nodes, without all that its outputs do not need.

        `inputs` and `weights` add to the present ones, or replace those of their names. Without `same_shapes`, the
        shapes are inferred anew, and a ValueError says that they no longer fit together.
        """
        graph, outputs = self.model.graph, list(dict.fromkeys(outputs))
        needed, kept = set(outputs), []
        for node in reversed(list(nodes)):
            if not needed.isdisjoint(node.output):
                kept.append(node)
                needed.update(reads(node))
        stored = {tensor.name: tensor for tensor in (*graph.initializer, *weights) if tensor.name in needed}
        declared = {value.name: value for value in (*graph.input, *inputs) if value.name in needed}
        for name, tensor in stored.items():
            if name in declared or self.model.ir_version < 4:  # Old IR versions list the weights as inputs.
                declared[name] = helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
        made = {name for node in kept for name in node.output}
        known = {value.name: value for value in (*graph.value_info, *graph.output) if value.name in made}
        model = _with_graph(self.model, helper.make_graph(kept[::-1], "subgraph", list(declared.values()), []))
        model.graph.initializer.extend(stored.values())
        model.graph.sparse_initializer.extend(one for one in graph.sparse_initializer if one.values.name in needed)
        model.graph.value_info.extend(known.values() if same_shapes else ())
        types = infer_types(model, strict=not same_shapes)
        del model.graph.value_info[:]
        model.graph.value_info.extend(types[name] for name in known if name in types and name not in outputs)
        model.graph.output.extend(types.get(name) or helper.make_empty_tensor_value_info(name) for name in outputs)
        fed = [{name: feed[name] for name in declared if name not in stored} for feed in feeds or self.feeds]
        return Example(model, fed)
