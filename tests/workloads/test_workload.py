"""From a config's entry to the inferences that a worker runs, without a framework."""

import re

import numpy as np
import onnx
import PIL.Image
import pytest

from inferdiff.diagnose.reference.evaluator import evaluator_of
from inferdiff.errors import UserError
from inferdiff.probes.registry import load_config
from inferdiff.records.model import input_paths
from inferdiff.records.settings import Sources
from inferdiff.worker.player import Player
from inferdiff.worker.workload import Workload
from inferdiff.workloads import formats, samples, variety, workload
from inferdiff.workloads.describe import describe_all
from inferdiff.workloads.prepare import prepare
from support import networks, shipped_models, workloads

RECORD = "prepared/model.json"


def described(network, **entry):
    onnx.save(network, "m.onnx")
    return describe_all(load_config(Sources([], {"models": {"m": {"path": "m.onnx", **entry}}})), False)["m"]


class Evaluator:
    """An adapter for ONNX's reference evaluator, which notes what it is fed."""

    stateful = False

    def __init__(self):
        self.evaluator, self.fed = evaluator_of(onnx.load("m.onnx")), []

    def bind(self, feed):
        return lambda: self.fed.append(feed) or self.evaluator.run(None, feed)

    def name_outputs(self, result):
        return dict(zip(self.evaluator.output_names, result, strict=True))


def player_of(model):
    prepare(model, RECORD)
    first = {name: np.load(path) for name, path in input_paths(RECORD, model).items()}
    return Player(Evaluator(), Workload(first, "prepared"))


def play(player, count):
    for _ in range(count):
        player.advance()
        player.run()
    return player.adapter.fed


@pytest.fixture
def sentences(here):
    (here / "data").mkdir()
    for length in (10, 2, 3):
        np.savez(f"data/s{length}.npz", input_ids=np.arange(length))
    for name in ("README.txt", ".DS_Store", "._s2.npz", "labels.json"):
        (here / "data" / name).write_text("notes")


@pytest.mark.parametrize("given", ["data", "data/", "data/*", ["data/s2.npz", "data/s[13]*"]])
def test_samples_run_in_the_order_of_their_names_and_a_missing_mask_follows_them(sentences, given):
    model = described(workloads.embedder(), samples=given)
    assert (model.samples, model.sequence_length) == (["data/s2.npz", "data/s3.npz", "data/s10.npz"], 3)
    fed = play(player_of(model), 4)
    assert [feed["attention_mask"].tolist() for feed in fed] == [[[1] * length] for length in (2, 3, 10, 2)]


def test_a_changed_or_added_sample_changes_the_models_hash(sentences):
    hashes = [described(workloads.embedder(), samples="data").hash]
    for name in ("s3", "s4"):
        np.savez(f"data/{name}.npz", input_ids=np.ones(3, int))
        hashes.append(described(workloads.embedder(), samples="data").hash)
    assert len(set(hashes)) == 3


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": [1], "mask": [1]}, "data/s1.npz has the arrays ids, mask, and the model takes input_ids"),
        ({"input_ids": [0.5]}, "data/s1.npz holds float64, and the model takes int64"),
        ({"input_ids": [[[1]]]}, "the shape [1, 1, 1] does not fit"),
        ({"input_ids": [1], "attention_mask": [1]}, "data/s2.npz has no array `attention_mask`"),
    ],
)
def test_a_bad_sample_is_named_before_anything_runs(sentences, arrays, message):
    np.savez("data/s1.npz", **arrays)
    with pytest.raises(UserError, match=re.escape(message)):
        described(workloads.embedder(), samples="data")


def test_of_too_many_samples_the_first_the_largest_and_a_spread_are_stored(here, monkeypatch):
    monkeypatch.setattr(samples, "MOST_STORED_BYTES", 400)
    for index in range(40):
        np.save(f"s{index}.npy", np.zeros(20 if index == 7 else 5, int))
    model = described(workloads.embedder(), samples="s*.npy")
    assert (len(model.samples), model.stored) == (40, [0, 6, 7, 13, 20, 26, 33])


def test_photos_keep_their_own_size_where_the_model_leaves_it_open(here):
    PIL.Image.new("RGB", (8, 6)).save("a.PNG")
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    PIL.Image.new("RGB", (9, 5)).save("b.jpg", exif=turned)
    model = described(networks.tiny([1, 3, "h", "w"]), samples=".")
    assert [workload.sample(model, index)["x"].shape for index in (0, 1)] == [(1, 3, 6, 8), (1, 3, 9, 5)]


def test_shapes_up_to_the_largest_keep_to_their_step(here):
    entry = {"shape": [1, 16, 416, 416], "max_shape": [1, 16, 608, 608], "step": 32}
    shapes = [changed["x"] for changed in described(workloads.any_size(), inputs={"x": entry}).other_shapes]
    assert [1, 16, 608, 608] in shapes
    assert len(shapes) > 3
    assert all(side in range(416, 609, 32) for shape in shapes for side in shape[2:])


def test_an_input_larger_than_memory_is_refused(here):
    with pytest.raises(UserError, match=r"inputs.x.shape: \[1, 16, 90000, 900000\] takes 5,184 GB"):
        described(workloads.any_size(), inputs={"x": [1, 16, 90000, 900000]})


@pytest.mark.parametrize("carry", [{}, {"past_key_values.*": "present.*"}])
def test_a_decoder_gets_its_cache_next_token_mask_and_position(here, carry):
    player = player_of(described(workloads.decoder(), steps=3, carry=carry, inputs={"input_ids": [1, 4]}))
    play(player, 1)
    likeliest = player.outputs()["logits"][0, -1].argmax()
    first, second, third, again = play(player, 3)
    assert [feed["past_key_values.0.key"].shape[2] for feed in (first, second, third, again)] == [0, 4, 5, 0]
    assert (first["position_ids"].tolist(), third["position_ids"].tolist()) == ([[0, 1, 2, 3]], [[5]])
    assert (second["input_ids"].tolist(), third["attention_mask"].tolist()) == ([[likeliest]], [[1] * 6])


def test_without_steps_the_state_runs_through_the_samples_from_wherever_timing_starts(here):
    for index in (1, 2, 3):
        np.save(f"s{index}.npy", np.full((1, 4), index))
    player = player_of(described(workloads.running_sum(), samples="s*.npy", carry={"state": "next"}))
    player.seek(2)
    assert [feed["state"][0, 0] for feed in play(player, 2)] == [0, 1, 3, 0]


def test_a_carry_that_is_written_backwards_says_so(here):
    with pytest.raises(UserError, match="Write the input first, then the output"):
        described(workloads.decoder(), carry={"present.*": "past_key_values.*"})


def test_a_variant_gets_its_models_values_under_its_own_names(here):
    onnx.save(networks.tiny(["batch", 16]), "a.onnx")
    onnx.save(networks.network([networks.node("Neg", ["data"], "y")], {"data": ["n", 16]}), "b.onnx")
    entries = {"b": {"path": "b.onnx", "variant_of": "a"}, "a": {"path": "a.onnx", "inputs": {"x": [3, 16]}}}
    models = describe_all(load_config(Sources([], {"models": entries})), False)
    assert np.array_equal(*(workload.first_value(model.inputs[0], 0) for model in models.values()))


def test_a_rule_for_no_output_gets_a_warning(here):
    onnx.save(workloads.embedder(), "m.onnx")
    entry = {"path": "m.onnx", "tolerance": {"by_output": {"embeding": "ignore"}}}
    loaded = load_config(Sources([], {"models": {"m": entry}}))
    describe_all(loaded, False)
    assert "no such output. Did you mean `embedding`?" in loaded.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        'input: "data"\ninput_dim: 1\ninput_dim: 3 # colour\ninput_dim: 8\ninput_dim: 6',
        'input: "data"\ninput_shape { dim: 1 dim: 3 dim: 8 dim: 6 }',
        'layer { name: "in" type: "Input" top: "data" input_param { shape: { dim: [1, 3, 8, 6] } } }\nlayer {top: "y"}',
    ],
)
def test_a_caffe_file_declares_its_input(here, text):
    (here / "a.prototxt").write_text(text)
    [declared] = formats.read("caffe", "a.prototxt", None, "test").inputs
    assert (declared.name, declared.shape) == ("data", [1, 3, 8, 6])


def test_weights_are_found_in_any_letter_case(here):
    (here / "UP.WEIGHTS").touch()
    assert formats.weights_beside("UP.CFG", "darknet") == "UP.WEIGHTS"


def compared_with(operator, constant, input_):
    nodes = [networks.node("Cast", ["x"], "a", to=onnx.helper.np_dtype_to_tensor_dtype(constant.dtype))]
    return networks.network([*nodes, networks.node(operator, ["a", "k"], "y")], {"x": input_}, {"k": constant})


@pytest.mark.parametrize(
    ("network", "values"),
    [
        (compared_with("Equal", np.array(16000), (workloads.INT64, [])), "all 16000"),
        (compared_with("Equal", np.arange(257), (onnx.TensorProto.INT32, [1, 64, 1])), "uniform in [0, 257)"),
        (compared_with("Equal", np.array(7), (workloads.INT64, [1, 64])), "uniform in [0, 2)"),
        (shipped_models.forest(), "uniform around the thresholds of each column"),
    ],
)
def test_generated_values_reach_what_the_graph_compares_them_with(here, network, values):
    assert described(network).inputs[0].values == values


def test_values_that_a_model_may_not_take_are_never_its_first(here):
    model = described(compared_with("Greater", np.array(100, np.float32), [1, 64]))
    assert model.inputs[0].values == "uniform in [0, 1)" and variety.BOTH_SIGNS in model.other_values
    assert 100 < workload.with_other_values(model, variety.THRESHOLDS)["x"].max() < 200
    rooted = [networks.node("Sqrt", ["x"], "a"), networks.node("ArgMax", ["a"], "y")]
    assert variety.BOTH_SIGNS not in described(networks.network(rooted, {"x": [1, 64]})).other_values


@pytest.mark.parametrize("samples", [[], "", None, [" "]])
def test_empty_samples_are_refused(here, samples):
    with pytest.raises(UserError, match=r"models.m.samples: is empty. Name a folder"):
        described(networks.tiny(), samples=samples)


@pytest.mark.parametrize(
    ("dtype", "entry", "words"),
    [
        (onnx.TensorProto.FLOAT16, {"samples": "large.npy"}, "large.npy gives values from 1 to 1e\\+06.*float16 holds"),
        (onnx.TensorProto.UINT8, {"samples": "large.npy"}, "uint8 holds 0 to 255. Scale or clip them"),
        (onnx.TensorProto.UINT8, {"inputs": {"x": {"value": "256"}}}, "x.value: 256 does not fit the model's uint8"),
        (onnx.TensorProto.INT8, {"inputs": {"x": {"range": [0, 129]}}}, "x.range: .* which holds -128 to 127"),
        (onnx.TensorProto.FLOAT, {"samples": "rows.csv"}, "rows.csv is a .csv file, which inferdiff does not read"),
        (onnx.TensorProto.FLOAT, {"samples": "*.json"}, "rows.json is a .json file, .* `numpy.save`"),
        (onnx.TensorProto.FLOAT, {"inputs": {"x": {"file": "rows.json"}}}, "x.file: rows.json is a .json file"),
    ],
)
def test_an_input_that_cannot_be_fed_as_it_is_says_why(here, dtype, entry, words):
    np.save("large.npy", np.array([[1, 1e6]]))
    for name in ("rows.csv", "rows.json"):
        (here / name).write_text("[1, 2]")
    with pytest.raises(UserError, match=words):
        described(networks.network([networks.node("Identity", ["x"], "y")], {"x": (dtype, [1, 2])}), **entry)
