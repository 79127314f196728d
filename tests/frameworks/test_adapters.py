"""Inputs, state and shapes, on real releases."""

import os
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support import networks, tflite_pool
from support.environments import adapter, infer, inside
from support.networks import network, node

SHIPPED = ["opencv-4.8", "onnxruntime-1.32", "openvino-2024.6"]


@pytest.fixture
def saved(tmp_path):
    def save(model):
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


@pytest.mark.parametrize("release", SHIPPED)
def test_an_imported_adapter_is_safe_to_fork_and_knows_its_commit(release, saved):
    def fork(path, framework):
        __import__(f"inferdiff.frameworks.{framework}.adapter")
        threads = len(os.listdir("/proc/self/task"))
        if os.fork() == 0:
            sums = [infer(adapter(path), x=np.ones((1, 16), "f"))["y"].sum() for _ in range(2)]
            os._exit(int(sum(sums)))
        return threads, os.WEXITSTATUS(os.wait()[1]), adapter(path).commit

    threads, total, commit = inside(release, fork, path=saved(networks.tiny()), framework=release.split("-")[0])
    assert (threads, total) == (1, 64)
    assert commit == "4.8.1" or int(commit, 16) > 1 << 20  # OpenCV's wheels are built from a tag


@pytest.mark.parametrize(
    ("release", "loader"),
    [("opencv-4.5.2", True), ("opencv-4.5.5", False), ("opencv-4.8", False), ("opencv-4.8", True)],
)
def test_opencv_gets_a_three_dimensional_input_whole(release, loader, saved):
    def transposed(path, loader):
        if not loader:  # the bare extension, which is all that a build from source has
            (folder,) = [os.path.join(entry, "cv2") for entry in sys.path if os.path.isdir(os.path.join(entry, "cv2"))]
            sys.path.insert(0, folder)
            assert not hasattr(__import__("cv2"), "Mat")
        return infer(adapter(path), x=np.arange(24, dtype="f").reshape(2, 3, 4))["y"]

    model = network([node("Transpose", ["x"], "y", perm=[2, 0, 1])], {"x": [2, 3, 4]})
    expected = np.arange(24).reshape(2, 3, 4).transpose(2, 0, 1)
    assert inside(release, transposed, path=saved(model), loader=loader) == expected.tolist()


@pytest.mark.parametrize("release", ["opencv-4.8", "openvino-2024.6"])
def test_one_loaded_model_takes_shapes_that_its_file_does_not_declare(release, saved):
    def sizes(path):
        driven = adapter(path)
        feeds = [{"t0": np.ones((1, 16, *sides), "f")} for sides in ((32, 32), (8, 32), (12, 20))]
        driven.load(feeds[0])
        bound = [driven.bind(feed) for feed in feeds]
        return [driven.name_outputs(run())["t2"].shape for run in bound]

    found = inside(release, sizes, path=saved(networks.convolutions()))
    assert found == [[1, 16, 32, 32], [1, 16, 8, 32], [1, 16, 12, 20]]


def test_strings_and_sequences_are_fed_to_onnx_runtime(saved):
    def feed(path):
        parts = [np.ones(2, "f"), np.zeros(1, "f")]
        return infer(adapter(path), words=np.array(["a", "größer"]), parts=parts)

    nodes = [node("Identity", ["words"], "echo"), node("ConcatFromSequence", ["parts"], "joined", axis=0)]
    inputs = [
        onnx.helper.make_tensor_value_info("words", TensorProto.STRING, [2]),
        onnx.helper.make_tensor_sequence_value_info("parts", TensorProto.FLOAT, None),
    ]
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in ("echo", "joined")]
    graph = onnx.helper.make_graph(nodes, "g", inputs, outputs)
    path = saved(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=7))
    assert inside("onnxruntime-1.10", feed, path=path) == {"echo": ["a", "größer"], "joined": [1, 1, 0]}


def test_reset_makes_a_stateful_model_start_again(saved):
    def sums(path):
        import openvino as ov
        from openvino.runtime import opset6

        x = opset6.parameter([1], np.float32, "x")
        total = opset6.add(opset6.read_value(opset6.constant(np.zeros(1, "f")), "total"), x)
        ov.save_model(ov.Model([opset6.result(total)], [opset6.assign(total, "total")], [x]), "sum.xml")
        inputs = {"x": np.ones(1, "f")}
        driven, plain = adapter("sum.xml", format="ir"), adapter(path)
        driven.load(inputs)
        plain.load({"x": np.ones((1, 16), "f")})
        found = []
        for step in range(4):
            found += list(driven.name_outputs(driven.bind(inputs)()).values())
            if step == 1:
                driven.reset()
        return driven.stateful, plain.stateful, found

    assert inside("openvino-2024.6", sums, path=saved(networks.tiny())) == [True, False, [[1], [2], [1], [2]]]


@pytest.mark.parametrize("release", ["opencv-4.8", "openvino-2024.6"])
def test_a_tflite_model_takes_and_gives_the_layout_that_its_file_declares(release, tmp_path):
    def pooled(path):
        return next(
            iter(infer(adapter(path, format="tflite"), x=np.arange(72, dtype="f").reshape(1, 4, 6, 3)).values())
        )

    (tmp_path / "pool.tflite").write_bytes(tflite_pool.model([1, 4, 6, 3]))
    expected = np.arange(72).reshape(1, 2, 2, 3, 2, 3).max(axis=(2, 4))
    assert inside(release, pooled, path=tmp_path / "pool.tflite") == expected.tolist()
