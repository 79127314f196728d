"""External data wherever it may be, and ONNX Runtime's own format."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from inferdiff.config.schema import ModelEntry
from inferdiff.workloads import onnx_file
from inferdiff.workloads.describe import describe
from inferdiff.workloads.feeding import Given
from support import networks
from support.environments import inside
from support.networks import network, node
from support.reproducers import Folder


def read(path):
    return describe(ModelEntry(path=str(path)), "here", True, Given())


def test_weights_that_only_a_function_uses_count(here):
    weights = numpy_helper.from_array(networks.weights(4))
    (here / "inner.data").write_bytes(weights.raw_data)
    onnx.external_data_helper.set_external_data(weights, "inner.data")
    weights.ClearField("raw_data")
    model = networks.tiny([1, 4])
    body = [helper.make_node("Constant", [], ["w"], value=weights), node("Add", ["a", "w"], "b")]
    model.functions.append(helper.make_function("mine", "Shift", ["a"], ["b"], body, model.opset_import))
    (here / "m.onnx").write_bytes(model.SerializeToString())
    assert onnx_file.external_data("m.onnx", "here") == {"inner.data": 0}
    loaded = onnx_file.with_weights("m.onnx").functions[0].node[0].attribute[0].t
    assert np.array_equal(numpy_helper.to_array(loaded), networks.weights(4))
    before = read("m.onnx").hash
    (here / "inner.data").write_bytes(bytes(16))
    assert read("m.onnx").hash != before


@pytest.mark.slow
def test_a_fault_in_a_model_whose_weights_are_behind_links_is_found_and_located(work):
    nodes = [*networks.padded_pool().graph.node, node("Mul", ["y", "k"], "z")]
    constants = {"border": np.array([0, 0, 1, 1] * 2), "k": networks.weights(4, 12, 12)}
    (work / "blobs").mkdir()
    model = network(nodes, {"x": [1, 4, 12, 12]}, constants)
    onnx.save(model, work / "blobs/m.onnx", save_as_external_data=True, location="m.data")
    (work / "snapshot").mkdir()
    for name in ("m.onnx", "m.data"):
        (work / "snapshot" / name).symlink_to(f"../blobs/{name}")
    os.link(work / "blobs/m.data", work / "second name")
    versions = {"onnxruntime": ["1.10", "1.19"]}
    work.configure(frameworks=versions, models={"m": "snapshot/m.onnx"}, probes=["outputs"], explain=True)
    work.inferdiff("run", expect=[1])
    assert "AveragePool" in (work / "reports/summary.md").read_text()
    assert "it reproduces" in Folder(work, work.finding("outputs")).said


def _convert(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = path.replace(".onnx", ".ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def converted(folder, release):
    nodes = [node("Gather", ["table", "ids"], "rows", axis=1), node("Mul", ["rows", "gain"], "y")]
    inputs = {"ids": (TensorProto.INT64, ["batch", "sequence"]), "gain": [1]}
    onnx.save(network(nodes, inputs, {"table": networks.weights(400, 50)}), folder / "m.onnx")
    inside(f"onnxruntime-{release}", _convert, path=folder / "m.onnx")
    return folder / "m.ort"


@pytest.mark.parametrize("release", ["1.10", "1.32"])
def test_an_ort_file_gets_the_inputs_of_the_onnx_file_that_it_was_made_from(here, release):
    path = converted(here, release)
    model, original = read(path), read(here / "m.onnx")
    assert (model.inputs, model.outputs, model.inputs[0].range) == (original.inputs, ["y"], [0, 50])
    whole = path.read_bytes()
    for content in (whole[:100], whole[: len(whole) // 2], (here / "m.onnx").read_bytes()):
        path.write_bytes(content)
        assert "is truncated, or is no .ort model" in read(path).unreadable


@pytest.mark.slow
def test_a_release_that_refuses_an_older_ort_file_is_a_regression(work):
    path = converted(work.path, "1.12.1")
    work.inferdiff("compare", path, "onnxruntime==1.12.1", "onnxruntime==1.13.1", "--probes", "outputs", expect=[1])
    assert [case["status"] for case in work.report["cases"]] == ["ok", "failed"]
    assert "it reproduces" in Folder(work, work.finding("status")).said
