"""Small ONNX models that need a real workload, and releases with faults that only one shows."""

import numpy as np
from onnx import TensorProto, helper

from support.networks import network, node, weights
from support.workdir import ROOT

INT64 = TensorProto.INT64


def faulty(faults, name="faulty"):
    """The real ONNX Runtime 1.19, with faults of support/planted_in_workloads."""
    variables = {"PYTHONPATH": str(ROOT / "tests/support/planted_in_workloads"), "PLANT": faults}
    return {"name": name, "version": "1.19", "env": variables}


def boxes_and_scores(transposed=False):
    """One output with 4 rows of pixels and 80 rows of small scores, for each cell of a grid."""
    nodes = [
        node("Conv", ["images", "kernel", "bias"], "logits", kernel_shape=[8, 8], strides=[8, 8]),
        node("Sigmoid", ["logits"], "shares"),
        node("Reshape", ["shares", "rows"], "flat"),
        node("Mul", ["flat", "units"], "scaled"),
        node("Transpose", ["scaled"], "found", perm=[0, 2, 1] if transposed else [0, 1, 2]),
    ]
    constants = {
        "kernel": weights(84, 192).reshape(84, 3, 8, 8),
        "bias": np.float32([0] * 4 + [-3] * 80),
        "rows": np.array([1, 84, -1]),
        "units": np.float32([640] * 4 + [1] * 80).reshape(84, 1),
    }
    return network(nodes, {"images": [1, 3, 64, 64]}, constants)


def embedder():
    nodes = [
        node("Gather", ["table", "input_ids"], "words"),
        node("Cast", ["attention_mask"], "mask", to=TensorProto.FLOAT),
        node("Unsqueeze", ["mask", "last"], "column"),
        node("Mul", ["words", "column"], "embedding"),
    ]
    tokens = (INT64, ["batch", "sequence"])
    constants = {"table": weights(100, 16), "last": np.array([2])}
    return network(nodes, {"input_ids": tokens, "attention_mask": tokens}, constants)


def decoder():
    """One layer of attention with a cache, and the names that Optimum gives. Each of its inputs changes the logits."""
    nodes = [
        node("Gather", ["table", "input_ids"], "words"),
        node("Gather", ["places", "position_ids"], "placed"),
        node("Add", ["words", "placed"], "sum"),
        node("Unsqueeze", ["sum", "one"], "query"),
        node("Tanh", ["query"], "value"),
        node("Concat", ["past_key_values.0.key", "query"], "present.0.key", axis=2),
        node("Concat", ["past_key_values.0.value", "value"], "present.0.value", axis=2),
        node("Transpose", ["present.0.key"], "keys", perm=[0, 1, 3, 2]),
        node("MatMul", ["query", "keys"], "scores"),
        node("Cast", ["attention_mask"], "mask", to=TensorProto.FLOAT),
        node("Unsqueeze", ["mask", "middle"], "wide_mask"),
        node("Mul", ["scores", "wide_mask"], "masked"),
        node("Softmax", ["masked"], "attention", axis=-1),
        node("MatMul", ["attention", "present.0.value"], "mixed"),
        node("Add", ["mixed", "query"], "residual"),
        node("Squeeze", ["residual", "one"], "hidden"),
        node("MatMul", ["hidden", "head"], "logits"),
    ]
    new, past = (INT64, ["batch_size", "sequence_length"]), ["batch_size", 1, "past_sequence_length", 8]
    inputs = {"input_ids": new, "attention_mask": (INT64, ["batch_size", "past_sequence_length + 1"])}
    inputs |= {"position_ids": new, "past_key_values.0.key": past, "past_key_values.0.value": past}
    constants = {"table": weights(50, 8), "places": weights(128, 8), "head": weights(8, 50), "one": np.array([1])}
    constants["middle"] = np.array([1, 2])
    return network(nodes, inputs, constants, ["logits", "present.0.key", "present.0.value"])


def running_sum():
    return network([node("Add", ["x", "state"], "next")], {"x": [1, 4], "state": ["batch", 4]})


def any_size():
    nodes = [node("Conv", ["x", "w"], "y", auto_pad="SAME_UPPER", kernel_shape=[3, 3], strides=[2, 2])]
    return network(nodes, {"x": [1, 16, "height", "width"]}, {"w": weights(16, 144).reshape(16, 16, 3, 3)})


def colours():
    """Takes strings, and returns them with their numbers."""
    encoder = helper.make_node(
        "LabelEncoder", ["word"], ["number"], domain="ai.onnx.ml", keys_strings=["red", "blé"], values_floats=[1.0, 2.0]
    )
    words = {name: helper.make_tensor_value_info(name, TensorProto.STRING, [None, 1]) for name in ("word", "same")}
    outputs = [helper.make_tensor_value_info("number", TensorProto.FLOAT, [None, 1]), words["same"]]
    graph = helper.make_graph([encoder, node("Identity", ["word"], "same")], "test", [words["word"]], outputs)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 2)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=7)


def joined():
    """Takes a sequence of tensors."""
    items = helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, [3])
    whole = helper.make_tensor_value_info("whole", TensorProto.FLOAT, [None])
    graph = helper.make_graph([node("ConcatFromSequence", ["items"], "whole", axis=0)], "test", [items], [whole])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


def needs_a_rate():
    """Runs only when `rate` is 16."""
    nodes = [node("Sub", ["rate", "wanted"], "row"), node("Gather", ["x", "row"], "y")]
    return network(nodes, {"x": [1, 16], "rate": (INT64, [1])}, {"wanted": np.array([16])})


def quantised(layers=6, width=128):
    """Rounds its activations to 8 bits before each layer, so that the least change of one value spreads."""
    nodes, constants = [], {"step": np.float32(0.02), "zero": np.uint8(128)}
    for at in range(layers):
        constants[f"w{at}"] = weights(width, width + at)[:, :width] * 1.5
        nodes += [
            node("MatMul", [f"t{at}", f"w{at}"], f"m{at}"),
            node("Tanh", [f"m{at}"], f"a{at}"),
            node("QuantizeLinear", [f"a{at}", "step", "zero"], f"q{at}"),
            node("DequantizeLinear", [f"q{at}", "step", "zero"], f"t{at + 1}"),
        ]
    return network(nodes, {"t0": [1, 1024, width]}, constants)


def one_marked(folder, model, count=20):
    """Samples of which one is slow under `slowed(marked=...)`. Returns the glob."""
    shape = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim]
    folder.mkdir(exist_ok=True)
    for at in range(count):
        values = np.random.default_rng(at).random(shape, np.float32)
        values.flat[0] = -1 if at == count // 3 else 1
        np.save(folder / f"{at:02}.npy", values)
    return f"{folder.name}/*.npy"
