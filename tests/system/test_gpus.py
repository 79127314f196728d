import pytest

from inferdiff.records.hardware import Gpu
from inferdiff.system import gpus


def gpu(capability, driver_cuda=13):
    return Gpu("GPU-1", "The GPU", capability, driver_cuda=driver_cuda)


def test_an_old_gpu_is_told_from_an_old_driver():
    assert "capability 3.7" in gpus.obstacle(gpu("3.7"), 12)
    assert "driver is too old" in gpus.obstacle(gpu("8.6", driver_cuda=11), "12.1")
    assert gpus.obstacle(gpu("3.7"), 11) is None


@pytest.mark.parametrize(
    ("capability", "too_old", "first"), [("12.0", "12.1", "12.8"), ("10.3", "12.8.1", "12.9"), ("8.9", "11.7", "11.8")]
)
def test_nothing_is_compiled_for_a_gpu_that_the_toolkit_does_not_know(capability, too_old, first):
    assert f"needs CUDA {first} or later" in gpus.obstacle(gpu(capability), too_old, compiling=True)
    assert gpus.obstacle(gpu(capability), first, compiling=True) is None


# What cuobjdump lists for the wheels of onnxruntime-gpu.
WHEELS = {
    "1.19": [f"{kind}_{number}" for kind in ("sm", "compute") for number in (52, 60, 61, 70, 75, 80)],
    "1.21": ["sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90", "compute_90"],
    "1.32": ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a"],
}


@pytest.mark.parametrize(
    ("capability", "code"),
    [
        ("3.7", [None, None, None]),
        ("8.7", ["sm", "sm", "sm"]),
        ("9.0", ["compute", "sm", "sm"]),
        ("10.0", ["compute", "compute", None]),
        ("12.0", ["compute", "compute", "sm"]),
        ("12.1", ["compute", "compute", None]),
    ],
)
def test_a_gpu_takes_machine_code_of_its_generation_or_else_older_ptx(capability, code):
    assert [gpus.code_for(capability, held) for held in WHEELS.values()] == code
