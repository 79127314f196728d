"""Outputs of the kinds of model that people ship, through the real commands and the real frameworks."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support import fault_matrix, networks, output_faults, shipped_models
from support.networks import network, node, weights
from support.workdir import Workdir, faulty


def upgrade(work, model, *versions, framework="onnxruntime", **config):
    return work.configure(frameworks={framework: list(versions)}, models={"m": model}, probes=["outputs"], **config)


def summary(work, expect):
    work.inferdiff("run", expect=[expect])
    return work.finding("outputs")["summary"]


@pytest.fixture(scope="module")
def every_kind(shared_work):
    return shared_work.configure(models=shipped_models.entries(), probes=["outputs"])


@pytest.mark.parametrize("fault", ["a_block", pytest.param("stale_first", marks=pytest.mark.slow)])
def test_a_fault_fails_the_gate_in_every_kind_of_model(every_kind, fault):
    found = fault_matrix.plant(every_kind, fault)
    assert {model: answer for model, (answer, _, _) in found.items()} == dict.fromkeys(
        shipped_models.entries(), "failed"
    )


def test_no_kind_of_model_raises_an_alarm_between_real_releases(every_kind):
    versions = {"onnxruntime": ["1.18", "1.19"], "opencv": ["4.11", "4.12"], "openvino": ["2024.4", "2024.6"]}
    answers = fault_matrix.outputs_checks(every_kind.update(frameworks=versions))
    assert {answer for answer, _ in answers.values()} == {"passed", "not_applicable"}
    assert "had the same seed" in answers["voice", "onnxruntime"][1]


@pytest.mark.slow
def test_no_kind_of_model_raises_an_alarm_when_it_rounds_otherwise(every_kind):
    found = fault_matrix.plant(every_kind, output_faults.HARMLESS)
    assert {answer for answer, _, _ in found.values()} == {"passed"}
    assert "only by rounding" in found["ranker"][1] and "only by rounding" in found["quantised"][1]


def test_a_masked_logit_hides_no_fault_in_the_others(work):
    upgrade(
        work, shipped_models.masked_logits(np.finfo(np.float32).min), "1.19", faulty("new", "outputs[0][:, :999] *= -1")
    )
    assert "(200% of its largest value)" in summary(work, 1)


@pytest.mark.slow
def test_ids_that_swap_on_near_ties_are_rounding(work):
    noisy = "outputs[0][:] = np.argsort(-(x.astype(float) @ np.load('documents.npy')), kind='stable')[:, :300]"
    model = shipped_models.ranker()
    np.save(work / "documents.npy", np.frombuffer(model.graph.initializer[0].raw_data, np.float32).reshape(32, -1))
    assert "only by rounding" in summary(upgrade(work, model, "1.19", faulty("new", noisy)), 0)
    upgrade(work, model, "1.19", faulty("worse", f"{noisy}; outputs[0][2, :3] = 0"))
    assert "output ids differs in" in summary(work, 1)


@pytest.mark.slow
def test_nan_from_the_fifth_call_on_is_seen_where_no_input_can_change(work):
    model = {"path": networks.tiny(), "inputs": {"x": {"value": 1}}}
    upgrade(work, model, "1.19", faulty("new", "outputs[0][:] = np.nan", "calls >= 5"), explain=True)
    assert "NaN or infinity in 16 of 16 values, in a late call" in summary(work, 1)
    assert [layer["operator"] for layer in work.finding("outputs")["layers"]] == ["Mul"]


@pytest.mark.alone  # on a busy machine the probe makes fewer calls
@pytest.mark.parametrize("model", [networks.tiny, pytest.param(shipped_models.voice, marks=pytest.mark.slow)])
def test_the_leak_probe_reads_the_outputs_after_its_many_calls(work, model):
    upgrade(work, model(), "1.19", faulty("new", "outputs[0] *= 0", "calls >= 900"))
    assert "in the last of many calls" in summary(work.update(probes=["outputs", "leak"], gate=["outputs"]), 1)


def in_pieces():
    graph = helper.make_graph(
        [node("SplitToSequence", ["x"], "pieces", axis=0)],
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 4, 6])],
        [helper.make_tensor_sequence_value_info("pieces", TensorProto.FLOAT, None)],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


@pytest.mark.parametrize(
    ("model", "fault", "words"),
    [
        (
            shipped_models.forest,
            "outputs[1] = [{label + 1: share for label, share in row.items()} for row in outputs[1]]",
            "output probabilities (labels) differs in 3 of 3 values, such as 10 → 11",
        ),
        (in_pieces, "outputs[0] = [item.reshape(1, 6, 4) for item in outputs[0]]", "output pieces (shapes) differs"),
    ],
    ids=["labels", "shapes"],
)
@pytest.mark.slow
def test_the_labels_of_maps_and_the_shapes_in_a_sequence_count(work, model, fault, words):
    assert words in summary(upgrade(work, model(), "1.19", faulty("new", fault)), 1)
    assert "it reproduces" in work.inferdiff("reproduce", work.finding("outputs")["id"]).stdout


def test_a_bfloat16_output_that_doubles_differs_by_100_percent(work):
    def scaled(factor):
        nodes = [node("Mul", ["x", "k"], "a"), node("Cast", ["a"], "y", to=TensorProto.BFLOAT16)]
        return network(nodes, {"x": [1, 64]}, {"k": np.float32(factor)})

    models = {"m": scaled(100), "twice": {"path": scaled(200), "variant_of": "m"}}
    work.configure(frameworks={"openvino": ["2024.6"]}, models=models, probes=["outputs"]).inferdiff("run")
    assert "(100% of its largest value)" in work.report["variants"][0]["summary"]


@pytest.mark.parametrize("seeded", [True, False], ids=["seeded", "not seeded"])
@pytest.mark.parametrize(("gain", "code"), [(1, 0), (1.2, 1)])
def test_a_voice_passes_unless_it_is_scaled(work, seeded, gain, code):
    noise = "" if seeded else "outputs[0] += np.random.default_rng().normal(0, 0.5, 4000); "
    upgrade(work, shipped_models.voice(), faulty("old", f"{noise}pass"), faulty("new", f"{noise}outputs[0] *= {gain}"))
    words = [["same distribution", "root mean square"], ["had the same seed", "20% of its largest value"]][seeded][code]
    assert words in summary(work, code)


def test_a_voice_on_a_framework_that_cannot_be_seeded_passes(work):
    upgrade(work, shipped_models.voice(), "2024.4", "2024.6", framework="openvino")
    assert "rounding" not in summary(work, 0)


@pytest.mark.slow
def test_noise_that_is_drawn_once_for_each_load_is_chance_too(work):
    nodes = [node("RandomUniformLike", ["x"], "u"), node("Add", ["x", "u"], "a"), node("ArgMax", ["a"], "y", axis=1)]
    upgrade(work, network(nodes, {"x": [1, 64]}), "2024.0", "2026.0", framework="openvino")
    assert "same distribution" in summary(work, 0)


@pytest.mark.slow
def test_randomness_is_measured_on_the_samples_that_differ(work):
    np.save(work / "0.npy", np.float32([[5, 0]]))
    for at in range(1, 30):
        np.save(work / f"{at}.npy", np.float32([[1, 1.5]]))
    draw = "outputs[0][:] = (x + np.random.default_rng().normal(0, 0.3, 2)).argmax()"
    model = {"path": network([node("ArgMax", ["x"], "label", axis=1)], {"x": [1, 2]}), "samples": "*.npy"}
    assert "same distribution on 30 samples" in summary(upgrade(work, model, faulty("a", draw), faulty("b", draw)), 0)
    upgrade(work, model, faulty("a", draw), faulty("c", "outputs[0][:] = 0"))
    summary(work, 1)


@pytest.mark.slow
def test_a_length_that_rounding_moves_is_no_regression(work):
    nodes = [
        node("Mul", ["x", "large"], "a"),
        node("Sin", ["a"], "b"),
        node("Greater", ["b", "zero"], "kept"),
        node("Compress", ["x", "kept"], "waveform"),
    ]
    model = network(nodes, {"x": [2000]}, {"large": np.float32(1e6), "zero": np.float32(0)})
    upgrade(
        work, model, "1.19", faulty("new", "outputs[0] = x[np.sin(x.astype(float) * 1.000001e6) > 0]"), explain=True
    )
    assert "only by rounding" in summary(work, 0)
    assert "has the shape" in summary(upgrade(work, model, "1.19", faulty("cut", "outputs[0] = outputs[0][:400]")), 1)


@pytest.mark.slow
def test_the_seed_chooses_the_inputs_and_the_noise(tmp_path):
    def first_output(name, *flags):
        work = upgrade(Workdir(tmp_path / name), shipped_models.voice(), "1.19")
        work.inferdiff("compare", "m.onnx", "onnxruntime==1.19", "--probes", "outputs", *flags)
        return work.results("outputs")[0]["runs"][0]["file"]

    fixed = ("--input", "0.5")
    assert (
        first_output("a", *fixed)
        == first_output("b", "--seed", "0", *fixed)
        != first_output("c", "--seed", "1", *fixed)
    )
    first_output("d"), first_output("e", "--config", "seed=1")
    stored = [next((tmp_path / name).glob("results/models/*/input0.npy")).read_bytes() for name in "de"]
    assert stored[0] != stored[1]


def test_a_missed_top_k_is_told_in_samples(work):
    for at in range(20):
        np.save(work / f"{at}.npy", np.float32([[at + 20, 9, 8, 7, 6, 5, 4, 3]]))
    fault = "outputs[0][0, 7 if x[0, 0] < 22 else 6] = 99 if x[0, 0] < 22 else 15"
    model = {"path": networks.tiny([1, 8]), "samples": "*.npy", "tolerance": {"by_output": {"y": {"top_k": 5}}}}
    upgrade(work, model, "1.19", faulty("new", fault, "x[0, 0] < 29"))
    assert "the top 5 changed for 9 of 20 samples, the first hit for 2" in summary(work, 1)


def detector(bias):
    nodes = [node("MatMul", ["x", "w"], "a"), node("Add", ["a", "bias"], "b"), node("Sigmoid", ["b"], "found")]
    return network(nodes, {"x": [1, 64]}, {"w": np.abs(weights(64, 64)) / 10, "bias": np.float32(bias)})


@pytest.mark.parametrize(
    ("model", "code", "words"),
    [
        (detector(-12), 0, "on 5 sets of values"),  # It finds something in values up to 255.
        (detector(-1000), 3, "output found is always zero, empty or not finite on generated inputs"),
        (detector(12), 3, "hardly depend on the generated inputs"),
    ],
    ids=["a wider range", "never anything", "always the same"],
)
def test_inputs_that_cannot_show_a_fault_prove_nothing(work, model, code, words):
    said = summary(upgrade(work, model, "1.18", "1.19"), code)
    assert words in said and ("--samples" in said) == bool(code)
    assert "x (uniform in [0, 1))" in (work / "reports/summary.md").read_text()


def test_values_that_the_baseline_cannot_take_do_not_count(work):
    model = network([node("Tanh", ["x"], "a"), node("Sqrt", ["a"], "y")], {"x": [1, 64]})
    upgrade(work, model, "1.19", faulty("new", "outputs[0][:] = np.nan_to_num(outputs[0])"))
    assert "on 3 sets of values" in summary(work, 0)


def test_other_sizes_are_tried_where_the_guess_fails_and_are_kept(work):
    nodes = [node("AveragePool", ["x"], "a", kernel_shape=[48, 2], strides=[48, 2]), node("Reshape", ["a", "row"], "b")]
    nodes += [node("Squeeze", ["b", "height"], "y")]
    model = network(nodes, {"x": ["n", 3, "?", "width"]}, {"row": np.array([0, 0, 0, -1]), "height": np.array([2])})
    assert "checking the sizes" in upgrade(work, model, "1.18", "1.19").inferdiff("run").stderr
    assert work.report["inputs"]["m"][0]["shape"] == [1, 3, 48, 224]
    assert "checking the sizes" not in work.update(frameworks={"onnxruntime": ["1.19"]}).inferdiff("run").stderr
    assert work.report["inputs"]["m"][0]["shape"] == [1, 3, 48, 224]
