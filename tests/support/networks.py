"""Small ONNX models, among them one for each kind of fault that real releases have had."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def weights(*shape, dtype=np.float32):
    return (np.random.default_rng(sum(shape)).normal(size=shape) / np.sqrt(shape[-1])).astype(dtype)


def node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs, [output], f"{operator.lower()}_{output}", **attributes)


def network(nodes, inputs, constants=None, outputs=None, opset=13):
    """`inputs` maps each name to a shape, or to a type and a shape."""
    typed = {name: spec if isinstance(spec, tuple) else (TensorProto.FLOAT, spec) for name, spec in inputs.items()}
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, *spec) for name, spec in typed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7)
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def tiny(shape=(1, 16), scale=2.0):
    return network([node("Mul", ["x", "k"], "y")], {"x": list(shape)}, {"k": np.float32(scale)})


def convolutions(count=2, side=32, channels=16):
    nodes = [node("Conv", [f"t{at}", "w"], f"t{at + 1}", kernel_shape=[3, 3], pads=[1, 1, 1, 1]) for at in range(count)]
    kernel = weights(channels, channels * 9).reshape(channels, channels, 3, 3)
    return network(nodes, {"t0": [1, channels, side, side]}, {"w": kernel})


def among_thirty(nodes, shape, constants=None):
    """Puts nodes that lead from `a` to `b` in the middle of cheap ones that hide nothing."""

    def filler(count, first, last, stem):
        names = [first, *(f"{stem}{at}" for at in range(count - 1)), last]
        return [node("Neg" if (count - at) % 2 == 0 else "Abs", [names[at]], names[at + 1]) for at in range(count)]

    middle = filler(14, "x", "a", "before") + nodes
    return network(middle + filler(30 - len(middle), "b", "y", "after"), {"x": shape}, constants)


def padded_pool():
    """Wrong in ONNX Runtime 1.19 and 1.20, which fuse the two."""
    nodes = [
        node("Pad", ["a", "border"], "padded"),
        node("AveragePool", ["padded"], "b", kernel_shape=[3, 3], pads=[0] * 4),
    ]
    return among_thirty(nodes, [1, 4, 12, 12], {"border": np.array([0, 0, 1, 1] * 2)})


def normalised_product():
    """Does not load in ONNX Runtime 1.17 to 1.20, which fuse the two."""
    nodes = [node("MatMul", ["a", "w"], "product"), node("BatchNormalization", ["product", "g", "s", "m", "v"], "b")]
    statistics = {"g": weights(8), "s": weights(8) / 2, "m": weights(8) / 3, "v": weights(8) ** 2 + 1}
    return among_thirty(nodes, [3, 8, 20], {"w": weights(20, 8)} | statistics)


def mean_of_rows():
    """Wrong in OpenCV 4.8, with two threads."""
    return among_thirty([node("ReduceMean", ["a"], "b", axes=[2], keepdims=1)], [1, 24, 48, 48])


def mean_of_all():
    """Crashes OpenCV from 4.8."""
    return among_thirty([node("ReduceMean", ["a"], "b", axes=[0, 1, 2, 3], keepdims=1)], [1, 2, 6, 7])


def depthwise_sum():
    """Fails at the first inference in OpenCV 4.7."""
    nodes = [
        node("Conv", ["a", "mix"], "mixed", kernel_shape=[1, 1]),
        node("Conv", ["a", "each"], "filtered", kernel_shape=[3, 3], pads=[1] * 4, group=8),
        node("Add", ["filtered", "mixed"], "b"),
    ]
    return among_thirty(nodes, [1, 8, 20, 20], {"mix": weights(8, 8, 1, 1), "each": weights(8, 1, 3, 3)})


def int8_convolution():
    """Its products overflow 16 bits, as they are added up on an x86 CPU that lacks VNNI."""
    kernel = np.random.default_rng(0).integers(-127, 128, (16, 32, 3, 3), dtype=np.int8)
    scales = {"xs": np.float32(1 / 255), "ws": np.float32(1 / 127), "ys": np.float32(0.2)}
    zeros = {"xz": np.uint8(0), "wz": np.int8(0), "yz": np.uint8(128)}
    nodes = [
        node("QuantizeLinear", ["x", "xs", "xz"], "q"),
        node("QLinearConv", ["q", "xs", "xz", "w", "ws", "wz", "ys", "yz"], "sums", kernel_shape=[3, 3]),
        node("DequantizeLinear", ["sums", "ys", "yz"], "y"),
    ]
    return network(nodes, {"x": [1, 32, 12, 12]}, {"w": kernel} | scales | zeros)


def celu():
    """Slower in later ONNX Runtimes."""
    return among_thirty([node("Celu", ["a"], "b")], [1, 32, 40, 40])


def one_row_gemm():
    """Slower from OpenCV 4.9."""
    return among_thirty(
        [node("Gemm", ["a", "w", "c"], "b", transB=1)], [1, 1536], {"w": weights(1200, 1536), "c": weights(1200)}
    )


def half_weights():
    """Needs more memory to load after ONNX Runtime 1.10."""
    nodes = [node("Cast", ["half"], "w", to=TensorProto.FLOAT), node("MatMul", ["x", "w"], "y")]
    return network(nodes, {"x": [1, 3000]}, {"half": weights(3000, 4000, dtype=np.float16)})


def einsums():
    """Leaks in OpenCV 4.10."""
    nodes = [node("Einsum", [f"t{at}", "other"], f"t{at + 1}", equation="ij,jk->ik") for at in range(8)]
    return network(nodes, {"t0": [3, 3], "other": [3, 3]})


def norm_of_channels():
    """Has the wrong shape from OpenVINO 2025.2."""
    return among_thirty([node("ReduceL1", ["a"], "b", axes=[1], keepdims=1)], [2, 5, 6, 7])
