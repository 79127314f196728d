"""The built-in ONNX models."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _model(
    nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], data: list[int | str], out: list[int | str]
) -> onnx.ModelProto:
    source = helper.make_tensor_value_info("data", onnx.TensorProto.FLOAT, data)
    result = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, out)
    graph = helper.make_graph(nodes, "builtin", [source], [result], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)  # for old runtimes


def prelu(flat: bool) -> onnx.ModelProto:
    """The stem of a face recognition network. A flat slope does not broadcast by ONNX's rules."""
    random = np.random.default_rng(5)
    nodes, weights = [], []
    source, channels = "data", 3
    for index in range(3):
        kernel = random.normal(0, np.sqrt(2 / (9 * channels)), (64, channels, 3, 3))
        slope = random.uniform(0.1, 0.3, 64).reshape((64,) if flat else (64, 1, 1))
        for name, array in ((f"kernel_{index}", kernel), (f"slope_{index}", slope)):
            weights.append(numpy_helper.from_array(array.astype(np.float32), name))
        convolved, activated = f"convolved_{index}", "out" if index == 2 else f"activated_{index}"
        geometry = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [1, 1] if index == 2 else [2, 2]}
        convolution = helper.make_node("Conv", [source, f"kernel_{index}"], [convolved], f"conv_{index}")
        convolution.attribute.extend(helper.make_attribute(key, value) for key, value in geometry.items())
        nodes += [
            convolution,
            helper.make_node("PRelu", [convolved, f"slope_{index}"], [activated], f"prelu_{index}"),
        ]
        source, channels = activated, 64
    return _model(nodes, weights, [1, 3, 112, 112], [1, 64, 28, 28])


def reducemean() -> onnx.ModelProto:
    node = helper.make_node("ReduceMean", ["data"], ["out"], "mean", axes=[0, 2, 3], keepdims=1)
    return _model([node], [], ["batch", 128, "height", "width"], [1, 128, 1, 1])
