import numpy as np

from inferdiff.explain.reference import evaluator_of
from support.networks import network, node


def test_batch_normalisation_of_opset_13_uses_its_stored_statistics():
    statistics = {name: np.float32([value]) for name, value in (("g", 2), ("s", 1), ("m", 3), ("v", 4))}
    model = network([node("BatchNormalization", ["x", *statistics], "y", epsilon=0.0)], {"x": [1, 1, 2]}, statistics)
    assert evaluator_of(model).run(None, {"x": np.float32([[[5, 9]]])})[0].tolist() == [[[3, 7]]]


def test_a_quantised_model_of_opset_13_runs():
    nodes = [node("QuantizeLinear", ["x", "step", "zero"], "q"), node("DequantizeLinear", ["q", "step", "zero"], "y")]
    model = network(nodes, {"x": [3]}, {"step": np.float32(0.5), "zero": np.uint8(2)})
    assert evaluator_of(model).run(None, {"x": np.float32([-5, 0.6, 1.3])})[0].tolist() == [-1, 0.5, 1.5]


def test_max_pooling_pads_the_ends_that_it_is_told_to():
    model = network([node("MaxPool", ["x"], "y", kernel_shape=[1, 3], pads=[0, 1, 0, 1])], {"x": [1, 1, 1, 4]})
    assert evaluator_of(model).run(None, {"x": np.float32([[[[4, 1, 2, 3]]]])})[0].tolist() == [[[[4, 4, 3, 3]]]]
