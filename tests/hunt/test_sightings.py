"""Who is right, where two versions differ. Each stand-in version computes a Relu, well or badly."""

import itertools
import resource
from contextlib import suppress

import numpy as np
import pytest
from onnx import TensorProto, helper

from inferdiff.diagnose.reduce.example import Example
from inferdiff.diagnose.reference import evaluator
from inferdiff.diagnose.reference.evaluator import run_reference
from inferdiff.hunt import sightings
from inferdiff.hunt.generator.generate import TestCase as Generated
from inferdiff.hunt.leads import Leads
from inferdiff.hunt.runner import Seen, Work
from inferdiff.hunt.symptoms import OutputCheck
from inferdiff.records.tolerance import Tolerance

VALUES = np.array([[-1, 0, 2, 3]], np.float32)


class Version:
    def __init__(self, compute):
        self.compute = compute

    def examine(self, test_case, fresh=False):
        if self.compute is None:
            return Seen("failed", "refused")
        return Seen("ok", outputs=[{"y": self.compute(feed["x"])} for feed in test_case.example.feeds])

    def examine_on_filled_memory(self, test_case, byte):
        return self.examine(test_case)

    def outputs(self, test_case):
        return self.examine(test_case).outputs


def right(x):
    return np.maximum(x, 0)


def one_node(operator="Relu", rounding_step=0, **attributes):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, VALUES.shape)] for name in "xy"]
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"], **attributes)], "g", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    return Generated(Example(model, [{"x": VALUES}]), rounding_step=rounding_step)


def pair_of(older, newer):
    return sightings.Pair(("1", "2"), older, newer, Tolerance(), OutputCheck(Tolerance(), False))


def verdict(older, newer, operator="Relu", rounding_step=0):
    test_case, pair = one_node(operator, rounding_step), pair_of(Version(older), Version(newer))
    for fault in sightings.spot(pair, test_case, *pair.examine(test_case)):
        try:
            fault.verify(test_case)
        except sightings.DismissedError as error:
            return error.reason
        return f"{fault.aspect}: {fault.symptom}"
    return None


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        (right, right, None),
        (right, lambda x: right(x) * np.float32(1.00001), None),
        (right, np.abs, "outputs: values"),
        (right, lambda x: right(x)[0], "outputs: shape"),
        (right, None, "status: failed: refused"),
        (np.abs, right, "fixed"),
        (lambda x: right(x)[0], right, "fixed"),
        (np.abs, np.negative, "wrong_before"),
        (np.abs, None, "wrong_before"),
        (lambda x: right(x) + (x == VALUES).all(), right, "rounding"),
    ],
)
def test_only_a_newer_version_that_left_the_right_answer_is_a_lead(older, newer, expected):
    assert verdict(older, newer) == expected


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        (np.float64, np.float32, "fixed"),
        (np.float32, np.float64, "outputs: dtype"),
        (np.float64, np.abs, "outputs: dtype"),
        (np.squeeze, np.float32, "fixed"),
        (np.float32, np.squeeze, "outputs: shape"),
    ],
)
def test_without_a_referee_the_declared_type_and_rank_are_right(older, newer, expected):
    assert verdict(older, newer, "Unknown") == expected


@pytest.mark.parametrize(("operator", "shrinks"), [("Relu", True), ("Unknown", False)])
def test_sizes_shrink_only_where_the_referee_can_refuse_an_invalid_model(operator, shrinks):
    fault = sightings.OutputSighting(pair_of(Version(right), Version(np.abs)), "values")
    fault.verify(one_node(operator))
    assert fault.sizes_can_shrink == shrinks


def test_a_division_by_zero_is_no_lead():
    assert verdict(right, np.abs, "Reciprocal") == "undefined"


def test_a_quantised_value_may_round_to_either_neighbour():
    assert verdict(right, lambda x: right(x) + np.float32(0.5), rounding_step=0.5) is None
    assert verdict(right, lambda x: right(x) + np.float32(2), rounding_step=0.5) == "outputs: values"


def test_shrinking_cannot_lead_from_a_model_that_is_too_slow_to_referee_to_an_invalid_one(monkeypatch):
    fault = sightings.OutputSighting(pair_of(Version(right), Version(np.abs)), "values")
    with monkeypatch.context() as patch:
        patch.setattr(evaluator, "evaluator_of", lambda model: any(False for _ in itertools.count()))
        assert fault.shows(one_node())
    assert not fault.shows(one_node("Softmax", axis=5))
    assert fault.shows(one_node())


@pytest.mark.parametrize("unlucky", [[0], [0x5A], [0, 0x5A]])
def test_an_older_version_that_is_right_only_by_what_its_memory_held_gives_no_lead(tmp_path, unlucky):
    class Lucky(Version):
        def examine_on_filled_memory(self, test_case, byte):
            return Version(np.negative if byte in unlucky else right).examine(test_case)

    found = []
    leads = Leads(found, tmp_path, Work())
    with pytest.raises(sightings.DismissedError, match="wrong_before"):
        leads.add(sightings.FailureSighting(pair_of(Lucky(right), Version(None)), "failed: refused"), one_node())
    assert not found
    leads.add(sightings.FailureSighting(pair_of(Version(right), Version(None)), "failed: refused"), one_node())
    assert len(found) == 1


def test_related_operators_that_are_slower_on_the_same_model_share_a_cause(tmp_path):
    class Timed(Version):
        def examine(self, test_case, fresh=False, times=0):
            return Seen("ok", latency_s=self.compute.get(*test_case.operators, 0.001))

    found = []
    newer = Timed({"ReduceMax": 0.003, "ReduceMin": 0.004, "ReduceL2": 0.0013})
    fault, test_case = sightings.TimeSighting(pair_of(Timed({}), newer)), one_node("ReduceMin", axes=[0])
    fault.verify(test_case)
    Leads(found, tmp_path, Work()).add(fault, test_case)
    assert [(lead.operators, lead.ratio, lead.also) for lead in found] == [(["ReduceMin"], 4, [["ReduceMax"]])]


def in_the_search(example):
    with suppress(evaluator.NoAnswerError):
        return evaluator.expected(example)


@pytest.mark.parametrize("evaluate", [in_the_search, run_reference])
@pytest.mark.parametrize(("side", "answers"), [(100, True), (20_000, False)])
def test_the_evaluator_gives_up_on_a_model_that_broadcasts_to_gigabytes(evaluate, side, answers):
    feed = {"a": np.ones((side, 1), np.float32), "b": np.ones(side, np.float32)}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape) for name, array in feed.items()]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph([helper.make_node("Add", ["a", "b"], ["y"])], "g", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    limits, peak_kib = resource.getrlimit(resource.RLIMIT_AS), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert (evaluate(Example(model, [feed])) is not None) == answers
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < peak_kib + 100_000
    assert resource.getrlimit(resource.RLIMIT_AS) == limits
