"""A small model of each kind that people ship, as entries of a config."""

import numpy as np
from onnx import TensorProto, helper

from support import workloads
from support.networks import network, node, weights

INT64 = TensorProto.INT64


def _features(side=32):
    nodes = [
        node("Conv", ["x", "first"], "a", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        node("Relu", ["a"], "b"),
        node("Conv", ["b", "second"], "features", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    ]
    constants = {"first": weights(16, 27).reshape(16, 3, 3, 3), "second": weights(20, 144).reshape(20, 16, 3, 3)}
    return nodes, {"x": ["batch", 3, side, side]}, constants


def classifier():
    nodes, inputs, constants = _features()
    nodes += [
        node("GlobalMaxPool", ["features"], "pooled"),
        node("Flatten", ["pooled"], "flat"),
        node("MatMul", ["flat", "head"], "logits"),
        node("Softmax", ["logits"], "probabilities", axis=1),
    ]
    return network(nodes, inputs, constants | {"head": 10 * weights(20, 100)})


def segmenter():
    nodes, inputs, constants = _features(side=128)
    return network([*nodes, node("ArgMax", ["features"], "classes", axis=1, keepdims=0)], inputs, constants)


def embedder():
    nodes = [
        node("Gather", ["table", "input_ids"], "words"),
        node("MatMul", ["words", "dense"], "mixed"),
        node("Tanh", ["mixed"], "hidden"),
        node("ReduceMean", ["hidden"], "embedding", axes=[1], keepdims=0),
    ]
    constants = {"table": 8 * weights(500, 64), "dense": weights(64, 96)}
    return network(nodes, {"input_ids": (INT64, ["batch", "sequence"])}, constants)


def ranker():
    """The ids of the best 300 of 2,000. Half of the documents are near copies of the others, and so near ties."""
    documents = weights(32, 1000)
    copies = documents * (1 + 1e-7 * np.random.default_rng(0).normal(size=documents.shape)).astype(np.float32)
    nodes = [
        node("MatMul", ["queries", "documents"], "scores"),
        helper.make_node("TopK", ["scores", "k"], ["best", "ids"], "top"),
    ]
    constants = {"documents": np.concatenate([documents, copies], 1), "k": np.array([300])}
    return network(nodes, {"queries": [8, 32]}, constants, ["ids"])


def decoder():
    """One of its tokens is masked."""
    model = workloads.decoder()
    model.graph.node[-1].output[0] = "unmasked"
    model.graph.node.append(node("Add", ["unmasked", "banned"], "logits"))
    model.graph.initializer.append(helper.make_tensor("banned", TensorProto.FLOAT, [50], [0] * 49 + [-1e9]))
    return model


def masked_logits(mask=-1e9):
    nodes = [node("MatMul", ["x", "w"], "unmasked"), node("Add", ["unmasked", "banned"], "logits")]
    return network(nodes, {"x": [1, 32]}, {"w": 100 * weights(32, 1000), "banned": np.float32([0] * 999 + [mask])})


def voice():
    """As much of its sound is noise as is signal."""
    nodes = [
        node("MatMul", ["text", "w"], "signal"),
        node("RandomNormalLike", ["signal"], "noise", scale=0.2),
        node("Add", ["signal", "noise"], "sum"),
        node("Tanh", ["sum"], "waveform"),
    ]
    return network(nodes, {"text": [1, 32]}, {"w": 4 * weights(32, 4000)})


def forest():
    """Its thresholds lie far from [0, 1], and it returns a map from each label to its probability."""
    random, trees = np.random.default_rng(0), 12
    splits = {
        "nodes_treeids": np.repeat(range(trees), 3).tolist(),
        "nodes_nodeids": [0, 1, 2] * trees,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * trees,
        "nodes_featureids": np.repeat(np.arange(trees) % 4, 3).tolist(),
        "nodes_values": np.repeat(random.uniform(2, 8, trees) * 10.0 ** (np.arange(trees) % 4), 3).tolist(),
        "nodes_truenodeids": [1, 0, 0] * trees,
        "nodes_falsenodeids": [2, 0, 0] * trees,
        "class_treeids": np.repeat(range(trees), 6).tolist(),
        "class_nodeids": [1, 1, 1, 2, 2, 2] * trees,
        "class_ids": [0, 1, 2] * 2 * trees,
        "class_weights": (random.dirichlet([0.5] * 3, 2 * trees).ravel() / trees).tolist(),
    }
    labels = {"domain": "ai.onnx.ml", "classlabels_int64s": [10, 20, 30]}
    nodes = [
        helper.make_node("TreeEnsembleClassifier", ["x"], ["label", "votes"], **splits, **labels),
        helper.make_node("ZipMap", ["votes"], ["probabilities"], **labels),
    ]
    maps = helper.make_map_type_proto(INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    outputs = [
        helper.make_tensor_value_info("label", INT64, [None]),
        helper.make_value_info("probabilities", helper.make_sequence_type_proto(maps)),
    ]
    graph = helper.make_graph(
        nodes, "test", [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 4])], outputs
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=7)


def float16():
    nodes = [node("MatMul", ["x", "first"], "a"), node("Tanh", ["a"], "b"), node("MatMul", ["b", "second"], "y")]
    constants = {"first": weights(64, 96, dtype=np.float16), "second": weights(96, 128, dtype=np.float16)}
    return network(nodes, {"x": (TensorProto.FLOAT16, ["batch", 8, 64])}, constants)


def entries():
    return {
        "classifier": classifier(),
        "detector": workloads.boxes_and_scores(),
        "segmenter": segmenter(),
        "embedder": embedder(),
        "ranker": ranker(),
        "decoder": {"path": decoder(), "steps": 6},
        "voice": voice(),
        "forest": forest(),
        "quantised": workloads.quantised(),
        "float16": float16(),
    }
