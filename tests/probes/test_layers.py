from inferdiff.probes.layers import compare as layers
from inferdiff.probes.layers.record import Layer
from inferdiff.records.model import Node

GRAPH = layers.Graph(
    [Node("first", "Conv", ["x"], ["a"]), Node("act", "Relu", ["a"], ["b"]), Node("second", "Conv", ["b"], ["y"])]
)


def profile(*rows):
    return layers.profile([Layer(name, kind, [seconds] * 4) for name, kind, seconds in rows], GRAPH, None)


def test_layers_match_across_renaming_and_fusion_and_a_slower_one_shows_in_a_faster_model():
    before = profile(("a", "Convolution", 10), ("b", "ReLU", 1), ("y", "Convolution", 2))
    after = profile(("b_nchwc", "Conv", 4), ("onnx_node!second", "Convolution", 6))
    ranked, operators = layers.changes(before, after)
    assert [(one.name, one.baseline_s, one.candidate_s) for one in ranked] == [("second", 2, 6), ("first", 11, 4)]
    assert [(one.name, one.baseline_s, one.candidate_s) for one in operators] == [("Conv", 13, 10)]


def test_a_noisy_layer_ranks_below_a_sure_one():
    before = profile(("first", "Conv", 10), ("second", "Conv", 2), ("rest", "Reorder", 1000))
    noisy = [
        Layer("first", "Conv", [8, 9, 17, 18]),
        Layer("second", "Conv", [4] * 4),
        Layer("rest", "Reorder", [1000] * 4),
    ]
    ranked, _ = layers.changes(before, layers.profile(noisy, GRAPH, None))
    assert [(one.name, one.beyond_noise) for one in ranked[:2]] == [("second", True), ("first", False)]
