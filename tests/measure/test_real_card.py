"""`pytest -m gpu`."""

import subprocess
import sys

import pytest

from inferdiff.host import cards, gpu
from support.workdir import MIB

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.alone,
    pytest.mark.skipif(not cards.visible(), reason="there is no CUDA card"),
]
ALLOCATE = """
import ctypes
cuda, context, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert not (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or cuda.cuCtxSetCurrent(context))
input("context\\n")
assert not cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(512 << 20))
input("allocated\\n")
"""


def test_the_sampler_sees_a_known_allocation():
    card = cards.usable()[0]
    sampler = gpu.Sampler(card)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(
        ["env", f"CUDA_VISIBLE_DEVICES={card.uuid}", sys.executable, "-u", "-c", ALLOCATE], **pipes
    ) as child:
        assert child.stdout.readline() == "context\n"
        sampler.mark_context(child.pid)
        child.stdin.write("\n")
        assert child.stdout.readline() == "allocated\n"
        used = sampler.sample(child.pid)
        child.stdin.write("\n")
    assert used == pytest.approx(512 * MIB, abs=8 * MIB)


@pytest.mark.slow
def test_onnxruntime_runs_on_the_card_and_holds_its_input_there(work):
    work.configure(
        frameworks={"onnxruntime": ["1.19"]}, models={"m": {"builtin": "reducemean"}}, targets=["cuda"]
    ).snakemake()
    case = work.case("1.19")
    assert (case["status"], case["device"], case["cpu_layers"]) == ("ok", "CUDA", [])
    assert case["gpu_memory_bytes"] >= 32 * MIB
