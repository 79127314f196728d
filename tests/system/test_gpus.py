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


def test_a_finished_build_is_tried_on_a_newer_generation_with_a_reason_at_hand():
    assert gpus.obstacle(gpu("9.0"), "11.5") is None
    assert "CUDA 11.8 or later" in gpus.too_new(gpu("9.0"), "11.5")
    assert "CUDA 12.8 or later" in gpus.too_new(gpu("12.1"), "12.4")


@pytest.mark.parametrize(("capability", "cuda"), [("8.9", "11.0"), ("12.0", 12), ("7.5", "10.2"), (None, "11.0")])
def test_a_later_gpu_of_a_known_generation_is_not_too_new(capability, cuda):
    assert gpus.too_new(gpu(capability), cuda) is None
