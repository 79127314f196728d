"""Each format, end to end, in real environments of all three frameworks."""

import shutil
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from inferdiff.workloads.generators import classifier
from support import networks
from support.networks import network, node


def awkward_onnx(path):
    """External data, a symbolic dimension, weights listed as an input, and inputs and outputs of several types."""
    nodes = [
        node("Gather", ["table", "ids"], "rows"),
        node("Cast", ["half"], "full", to=TensorProto.FLOAT),
        node("Where", ["flag", "rows", "full"], "chosen"),
        node("ArgMax", ["chosen"], "best", axis=-1),
    ]
    typed = {
        "ids": (TensorProto.INT64, ["batch", "sequence"]),
        "half": (TensorProto.FLOAT16, [8]),
        "flag": (TensorProto.BOOL, [8]),
    }
    model = network(nodes, typed, {"table": networks.weights(50, 8)}, ["chosen", "best"])
    model.graph.input.append(helper.make_tensor_value_info("table", TensorProto.FLOAT, [50, 8]))
    onnx.save(model, path, save_as_external_data=True, location="table.data", size_threshold=0)


@pytest.fixture(scope="module")
def run(shared_work):
    work = shared_work
    folder = work / "my {models} 'é'"
    folder.mkdir()
    awkward_onnx(folder / "a.b.onnx")
    classifier.write(folder / "ir.xml")
    (folder / "dark.cfg").write_text(
        "[net]\nwidth=8\nheight=8\nchannels=3\n[convolutional]\nfilters=2\nsize=1\nactivation=linear\n"
    )
    (folder / "dark.weights").write_bytes(struct.pack("<3iq8f", 0, 2, 0, 0, *range(8)))
    (folder / "caffe.prototxt").write_text(
        'input: "data"\nlayer { name: "gate" type: "Sigmoid" bottom: "data" top: "gate" }\n'
    )
    (folder / "caffe.caffemodel").write_bytes(b"\n\x03net")
    (folder / "cut.onnx").write_bytes(networks.convolutions().SerializeToString()[:500])
    return work.configure(
        frameworks={"opencv": ["4.5.5", "4.8"], "onnxruntime": ["1.10", "1.32"], "openvino": ["2024.4"]},
        probes=["outputs"],
        models={
            "plain": networks.convolutions(),
            "awkward": {"path": str(folder / "a.b.onnx"), "frameworks": ["onnxruntime"]},
            "ir": {"path": str(folder / "ir.xml"), "targets": ["cpu", "auto"]},
            "darknet": str(folder / "dark.cfg"),
            "caffe": {"path": str(folder / "caffe.prototxt"), "inputs": {"data": {"shape": [1, 2, 4, 4]}}},
            "cut": {"path": str(folder / "cut.onnx"), "frameworks": ["openvino"]},
            "flat": {"builtin": "prelu_flat"},
        },
    ).snakemake()


@pytest.mark.parametrize(("model", "count"), [("plain", 5), ("awkward", 2), ("ir", 2), ("darknet", 2), ("caffe", 2)])
def test_it_runs_wherever_its_format_is_read_and_the_outputs_agree(run, model, count):
    cases = [case for case in run.report["cases"] if case["model"] == model]
    assert [(case["status"], case["observations"], case["precision"]) for case in cases] == [("ok", [], "f32")] * count
    assert {one["verdict"] for one in run.report["findings"] if one["model"] == model} <= {"same"}


def test_darknet_computes_what_its_weights_say(run):
    result = next(one for one in run.results("outputs") if "darknet" in one["origin"]["settings"]["model"])
    data = np.load(run / result["origin"]["settings"]["model"].replace("model.json", "input0.npy"))
    expected = np.einsum("oc,nchw->nohw", np.arange(2, 8).reshape(2, 3), data) + np.arange(2).reshape(2, 1, 1)
    assert np.allclose(np.load(run / result["runs"][0]["file"])["arr_0"], expected)


def test_a_guessed_dimension_is_shown(run):
    assert "awkward, input ids: [1, 32], with batch = 1, sequence = 32" in run.last.stdout


def test_auto_says_which_device_it_chose(run):
    assert run.case("2024.4", model="ir", target="auto")["device"] == "CPU"


def test_one_unreadable_model_among_several_is_that_cases_status(run):
    case = run.case("2024.4", model="cut")
    assert case["status"] == "failed"
    assert "truncated" in case["message"]


def test_a_failure_that_every_version_shares_is_shown_in_the_frameworks_words(run):
    for version in ("1.10", "1.32"):
        assert "broadcast" in run.case(version, model="flat")["message"].lower()
    assert run.case("4.8", model="flat")["status"] == run.case("2024.4", model="flat")["status"] == "ok"
    assert "flat on every version of ONNX Runtime: This model breaks a rule" in run.last.stdout


def test_frameworks_stand_side_by_side(run):
    rows = [row for row in run.report["side_by_side"] if row["model"] == "plain"]
    assert [(row["version"], row["outputs_agree"]) for row in rows] == [("4.8", True), ("1.32", True), ("2024.4", True)]


@pytest.mark.slow
def test_the_light_models_of_onnx_raise_no_false_alarm(work):
    light = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))
    models = {path.stem: str(shutil.copy(path, work.path)) for path in light}
    versions = {"opencv": ["4.5.5", "4.8"], "onnxruntime": ["1.10", "1.32"], "openvino": ["2024.0", "2024.6"]}
    work.configure(frameworks=versions, models=models, probes=["outputs"]).snakemake()
    assert {case["model"] for case in work.report["cases"] if case["status"] == "ok"} == set(models) != set()
    # Their weights are constant, so every class gets the same score whatever the input.
    found = [one for one in work.report["findings"] if one["aspect"] == "outputs"]
    assert found and all(one["verdict"] == "same" or "Give real inputs" in one["summary"] for one in found)


@pytest.mark.slow
def test_models_from_hugging_face_run_pinned_and_a_random_one_is_recognised(work):
    models = {
        "text": "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx",
        "voice": "hf://rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    }
    work.configure(frameworks={"onnxruntime": ["1.19", "1.32"]}, models=models, probes=["outputs"]).snakemake()
    assert work.finding("outputs", model="text")["verdict"] == "same"
    assert work.finding("outputs", model="voice")["verdict"] == "same"
    assert work.case("1.19", model="voice")["observations"][0]["kind"] == "random_outputs"
    assert len(list((work / "envs").glob("hf-*.lock.json"))) == 2
