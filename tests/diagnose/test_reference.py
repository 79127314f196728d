import numpy as np
import pytest

from inferdiff.diagnose.reference.evaluator import evaluator_of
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


def test_max_pooling_with_same_lower_pads_the_start():
    pool = node("MaxPool", ["x"], "y", kernel_shape=[2], strides=[2], auto_pad="SAME_LOWER")
    model = network([pool], {"x": [1, 1, 5]})
    assert evaluator_of(model).run(None, {"x": np.float32([[[1, 5, 2, 3, 4]]])})[0].tolist() == [[[1, 5, 4]]]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"kernel_shape": [2], "strides": [2], "count_include_pad": 1}, [3, 7, 10]),
        ({"kernel_shape": [4], "strides": [3]}, [5, 9]),
        ({"kernel_shape": [3], "strides": [3], "pads": [2, 0], "count_include_pad": 1}, [2 / 3, 6, 10]),
        ({"kernel_shape": [3], "strides": [3], "pads": [2, 0]}, [2, 6, 10]),
        ({"kernel_shape": [2], "strides": [2], "pads": [1, 1], "count_include_pad": 1}, [1, 5, 9]),
    ],
)
def test_what_a_window_has_beyond_the_pads_is_not_averaged(attributes, expected):
    model = network([node("AveragePool", ["x"], "y", ceil_mode=1, **attributes)], {"x": [1, 1, 5]})
    [result] = evaluator_of(model).run(None, {"x": np.float32([[[2, 4, 6, 8, 10]]])})
    np.testing.assert_allclose(result.ravel(), expected, rtol=1e-6)


def test_a_last_window_that_is_not_full_moves_no_other():
    pool = node("LpPool", ["x"], "y", kernel_shape=[4], strides=[3], ceil_mode=1, p=1)
    model = network([pool], {"x": [1, 1, 5]}, opset=18)
    assert evaluator_of(model).run(None, {"x": np.float32([[[2, 4, 6, 8, 10]]])})[0].tolist() == [[[20, 18]]]


def test_scatter_runs():
    constants = {"at": np.int64([[2]]), "new": np.float32([[9]])}
    model = network([node("Scatter", ["x", *constants], "y", axis=1)], {"x": [1, 3]}, constants, opset=9)
    assert evaluator_of(model).run(None, {"x": np.float32([[1, 2, 3]])})[0].tolist() == [[1, 2, 9]]


def test_each_group_of_a_transposed_convolution_has_its_own_weights_and_bias():
    constants = {"w": np.float32([1, 2, 3, 4]).reshape(4, 1, 1), "b": np.float32([100, 200])}
    model = network([node("ConvTranspose", ["x", "w", "b"], "y", group=2)], {"x": [1, 4, 1]}, constants)
    assert evaluator_of(model).run(None, {"x": np.ones((1, 4, 1), np.float32)})[0].tolist() == [[[103], [207]]]


@pytest.mark.parametrize(
    ("operator", "opset", "expected"),
    [
        ("Softmax", 11, [0.1, 0.2, 0.3, 0.4]),
        ("Softmax", 13, [1 / 3, 2 / 3, 3 / 7, 4 / 7]),
        ("LogSoftmax", 11, np.log([0.1, 0.2, 0.3, 0.4])),
        ("Hardmax", 11, [0, 0, 0, 1]),
    ],
)
def test_softmax_spans_the_trailing_axes_before_opset_13(operator, opset, expected):
    model = network([node(operator, ["x"], "y")], {"x": [1, 2, 2]}, opset=opset)
    [result] = evaluator_of(model).run(None, {"x": np.log(np.float32([[[1, 2], [3, 4]]]))})
    np.testing.assert_allclose(result.ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize(("opset", "centre"), [(13, 2), (16, 1.5)])
def test_boxes_are_shifted_by_half_a_pixel_only_from_opset_16(opset, centre):
    constants = {"boxes": np.float32([[1, 1, 3, 3]]), "images": np.int64([0])}
    model = network([node("RoiAlign", ["x", *constants], "y")], {"x": [1, 1, 5, 5]}, constants, opset=opset)
    columns = np.tile(np.arange(5, dtype=np.float32), (1, 1, 5, 1))
    assert evaluator_of(model).run(None, {"x": columns})[0].item() == pytest.approx(centre)
