"""IR files that a real OpenVINO wrote, and then runs."""

import ml_dtypes
import numpy as np
import pytest

from inferdiff.config.schema import InputEntry, ModelEntry
from inferdiff.frameworks.openvino import adapter_types
from inferdiff.workloads.describe import describe
from inferdiff.workloads.feeding import Given
from support.environments import adapter, infer, inside

INPUTS = {
    "bf16": ("bf16", "[1,4]"),
    "f8e4m3": ("f8e4m3", "[1,4]"),
    "any type": ("dynamic", "[1,4]"),
    "packed": ("u4", "[1,4]"),
    "bounded": ("f32", "[1..4,3,32..64,..48]"),
    "square": ("f32", "[1,1,32..64,32..64]"),
    "any rank": ("f32", "[...]"),
    "a,b": ("f32", "[1,4]"),
}


def _write(folder, inputs):
    """With no constants, so each .bin is empty."""
    import openvino
    from openvino.runtime import opset13

    for name, (element, shape) in inputs.items():
        parameter = opset13.parameter(openvino.PartialShape(shape), getattr(openvino.Type, element), name=name)
        other = opset13.parameter(
            openvino.PartialShape("[32..64]" if name == "square" else "[1]"), openvino.Type.f32, name="other"
        )
        total = opset13.add(opset13.convert(parameter, openvino.Type.f32), other)
        openvino.save_model(openvino.Model([total], [parameter, other]), f"{folder}/{name}.xml")


def _run(folder, names):
    found = []
    for name in names:
        driven = adapter(f"{folder}/{name}.xml", format="ir", weights=f"{folder}/{name}.bin")
        values = np.int32([[1, -2, 3, 96]]) if name == "any type" else np.float32([[1, -2, 3, 96]])
        found += infer(driven, **{name: values, "other": np.float32([0.5])}).values()
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    inside("openvino-2024.6", _write, folder=(folder := tmp_path_factory.mktemp("ir")), inputs=INPUTS)
    return folder


def test_inputs_are_read_as_openvino_means_them(folder, here):
    def read(name, **inputs):
        entry = ModelEntry(path=str(folder / f"{name}.xml"), inputs={name: InputEntry(**inputs)} if inputs else {})
        return describe(entry, "here", True, Given())

    def fed(name, **inputs):
        return next((one.dtype, one.shape) for one in read(name, **inputs).inputs if one.name == name)

    assert [fed(name) for name in ("bf16", "f8e4m3", "any type", "a,b")] == [("float32", [1, 4])] * 4
    assert fed("any type", dtype="int32") == ("int32", [1, 4])
    assert fed("bounded") == ("float32", [1, 3, 64, 48])
    assert [shapes["bounded"] for shapes in read("bounded").other_shapes] == [
        [2, 3, 64, 48],
        [1, 3, 32, 48],
        [1, 3, 63, 47],
    ]
    assert fed("square") == ("float32", [1, 1, 64, 64])
    assert read("square", shape=[1, 1, 40, 60]).inputs[1].shape == [64]  # equal bounds tie nothing together
    assert "declared as any shape" in read("any rank").needs_hint
    assert fed("any rank", shape=[2, 3, 5]) == ("float32", [2, 3, 5])
    assert "cannot be fed, since it has the type u4" in read("packed").unreadable


@pytest.mark.parametrize("release", ["2024.6", pytest.param("latest", marks=pytest.mark.slow)])
def test_the_values_reach_the_model(folder, release):
    names = ["bf16", "any type", "any rank", "a,b"] + ["f8e4m3"] * (release == "latest")
    assert inside(f"openvino-{release}", _run, folder=folder, names=names) == [[[1.5, -1.5, 3.5, 96.5]]] * len(names)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bf16", ml_dtypes.bfloat16), ("f8e4m3", ml_dtypes.float8_e4m3fn), ("f8e5m2", ml_dtypes.float8_e5m2)],
)
def test_a_narrow_float_keeps_every_value_that_it_can_hold(name, dtype):
    size = np.dtype(dtype).itemsize
    every = np.arange(1 << 8 * size).astype(f"u{size}").view(dtype).astype(np.float32)
    values = every[np.isfinite(every)]
    assert np.array_equal(adapter_types.bits(values, name).view(dtype).astype(np.float32), values)
    assert adapter_types.bits(np.float32([0.999, -1.001]), name).view(dtype).tolist() == [1, -1]
