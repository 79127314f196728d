"""The shrinker, with faults that a predicate makes up and values from ONNX's reference evaluator."""

import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reduce.shrink import shrink
from inferdiff.diagnose.reference.evaluator import run_reference
from inferdiff.diagnose.reproducer.random_weights import randomised
from support import networks
from support.networks import network, node, weights


def fed(model, **shapes):
    declared = {one.name: [d.dim_value for d in one.type.tensor_type.shape.dim] for one in model.graph.input}
    random = np.random.default_rng(0)
    return Example(model, [{name: random.random(shape, np.float32) for name, shape in (declared | shapes).items()}])


def feeds_into(first, second):
    def shows(example):
        made = {one.output[0] for one in example.nodes if one.op_type == first}
        joined = any(one.op_type == second and made & set(one.input) for one in example.nodes)
        return joined and run_reference(example) is not None

    return shows


def test_thirty_nodes_shrink_to_the_two_that_matter_and_to_single_values():
    small = shrink(fed(networks.normalised_product()), feeds_into("MatMul", "BatchNormalization"))
    assert small.operators == ["MatMul", "BatchNormalization"]
    assert [array.shape for array in small.feeds[0].values()] == [(1, 1, 1)]
    onnx.checker.check_model(small.model, full_check=True)


@settings(max_examples=15)
@given(st.integers(2, 12), st.data())
def test_nodes_between_two_that_matter_are_bypassed(count, data):
    first, last = sorted(data.draw(st.sets(st.integers(0, count - 1), min_size=2, max_size=2)))
    operators = [{first: "Sin", last: "Cos"}.get(at, "Neg") for at in range(count)]
    chain = network([node(op, [f"t{at}"], f"t{at + 1}") for at, op in enumerate(operators)], {"t0": [3]})

    def connected(example):
        return {"Sin", "Cos"} <= set(example.operators) and len(example.feeds[0]) == 1

    assert shrink(fed(chain), connected).operators == ["Sin", "Cos"]


def test_a_cut_is_fed_the_values_that_reached_it():
    model = network([node("Neg", ["x"], "a"), node("Exp", ["a"], "b"), node("Abs", ["b"], "y")], {"x": [4]})
    whole = fed(model)
    small = shrink(whole, lambda example: "Abs" in example.operators, sizes=False)
    np.testing.assert_allclose(small.feeds[0]["b"], np.exp(-whole.feeds[0]["x"]), rtol=1e-6)


def test_groups_and_stated_shapes_follow_the_channels():
    nodes = [
        node("Conv", ["x", "w", "bias"], "c", group=48, kernel_shape=[3, 3], pads=[1] * 4),
        node("Reshape", ["c", "heads"], "y"),
    ]
    constants = {"w": weights(48, 1, 3, 3), "bias": weights(48), "heads": np.array([1, 4, 12, -1])}
    small = shrink(fed(network(nodes, {"x": [1, 48, 20, 20]}, constants)), feeds_into("Conv", "Reshape"))
    assert small.feeds[0]["x"].size <= 4
    assert "bias" not in small.nodes[0].input


def test_a_size_that_the_fault_needs_is_kept_and_so_is_an_open_dimension():
    model = network([node("Neg", ["x"], "a"), node("Relu", ["a"], "y")], {"x": ["n", 64]})
    small = shrink(
        fed(model, x=(9, 64)), lambda one: "Relu" in one.operators and next(iter(one.feeds[0].values())).shape[1] >= 16
    )
    assert small.feeds[0]["a"].shape == (1, 16)
    assert small.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "n"


def test_a_sequence_keeps_only_the_feeds_that_the_fault_needs():
    model = network([node("Relu", ["x"], "y")], {"x": ["n"]})
    whole = Example(model, [{"x": np.ones(size, np.float32)} for size in (2, 4, 6, 7, 8, 10)])

    def odd_after_even(example):
        lengths = [len(feed["x"]) for feed in example.feeds]
        return lengths[0] % 2 == 0 and any(length % 2 for length in lengths)

    assert [len(feed["x"]) for feed in shrink(whole, odd_after_even).feeds] == [2, 1]


def test_without_time_the_example_comes_back_as_it_is():
    whole = fed(networks.padded_pool())
    assert shrink(whole, lambda example: True, budget_s=0) is whole


def test_random_weights_share_no_value_with_the_users_and_keep_the_settings():
    constant = helper.make_node("Constant", [], ["k"], value=numpy_helper.from_array(weights(8, 8)))
    nodes = [
        constant,
        node("MatMul", ["x", "k"], "a"),
        node("Mul", ["a", "gain"], "b"),
        node("Pad", ["b", "border"], "c"),
        node("Scaler", ["c"], "d", domain="ai.onnx.ml", scale=[0.123], offset=[4.56]),
        node("LabelEncoder", ["name"], "e", domain="ai.onnx.ml", keys_strings=["alice"], values_floats=[7.5]),
    ]
    stored = {"gain": np.array(0.377, np.float32), "border": np.array([0, 1, 0, 1])}
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8])]
    graph = helper.make_graph(nodes, "g", inputs, [], [numpy_helper.from_array(v, k) for k, v in stored.items()])
    own = Example(helper.make_model(graph, doc_string="alice"), [{"x": weights(1, 8), "name": np.array(["alice"])}])
    shared = randomised(own, 0)
    content = shared.model.SerializeToString() + b"".join(array.tobytes() for array in shared.feeds[0].values())
    private = np.float32([*weights(8, 8).ravel(), *weights(1, 8).ravel(), 0.377, 0.123, 4.56, 7.5])
    assert not any(value.tobytes() in content for value in private)
    assert b"alice" not in content
    assert shared.model.graph.initializer[1] == own.model.graph.initializer[1]
    assert shared.feeds[0]["name"][0].encode() == shared.nodes[-1].attribute[0].strings[0]
