"""`pytest -m gpu`."""

import os
import shutil
import subprocess
import sys

import pytest

from inferdiff.system import gpus
from support.workdir import MIB

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.alone,
    pytest.mark.skipif(not gpus.visible(), reason="there is no CUDA GPU"),
]


def test_the_probes_agree_with_a_load_of_known_size_and_length(work):
    assert "11 ok" in work.inferdiff("doctor", "--card").stdout


@pytest.mark.slow
def test_onnxruntime_runs_on_the_gpu_and_holds_its_input_there(work):
    work.configure(
        frameworks={"onnxruntime": ["1.19"]}, models={"m": {"builtin": "reducemean"}}, targets=["cuda"]
    ).snakemake()
    case = work.case("1.19")
    assert (case["status"], case["device"], case["cpu_layers"]) == ("ok", "CUDA", [])
    assert case["gpu_memory_bytes"] >= 32 * MIB


ON_THE_GPU = """
    import os

    import {library} as library

    if library.__name__ == "torch":
        ones = lambda *shape: library.ones(shape, device="cuda")
    else:
        ones = lambda *shape: library.ones(shape, "f")
    square, held = ones(2048, 2048), ones(int(os.environ["HELD_MIB"]), 1 << 18)

    def multiply():
        for _ in range(int(os.environ["PRODUCTS"])):
            product = square @ square
        return product[:4, :4]  # which the GPU has not computed yet
"""


def python_with_a_gpu_library():
    for python in filter(None, (sys.executable, shutil.which("python3"), shutil.which("python3", path=os.defpath))):
        for library in ("cupy", "torch"):
            if subprocess.run([python, "-c", f"import {library}"], capture_output=True).returncode == 0:
                return python, library
    return pytest.skip("no Python here has CuPy or PyTorch")


def test_a_function_on_the_gpu_shows_a_planted_slowdown_and_a_planted_growth(work):
    python, library = python_with_a_gpu_library()
    sizes = {"base": ("4", "64"), "slow": ("8", "64"), "large": ("4", "576")}
    versions = [
        {"name": name, "python": python, "env": {"PRODUCTS": a, "HELD_MIB": b}} for name, (a, b) in sizes.items()
    ]
    work.write({"products.py": ON_THE_GPU.format(library=library)})
    work.configure(frameworks={"onnxruntime": versions}, models={"f": "products.py:multiply"}, targets=["cuda"])
    work.inferdiff("run", expect=[1])
    assert [(case["status"], case["device"]) for case in work.report["cases"]] == [("ok", "CUDA")] * 3
    slower = work.finding("latency", baseline="base", candidate="slow")
    assert (slower["verdict"], slower["ratio"]) == ("regressed", pytest.approx(2, rel=0.2))
    assert work.finding("gpu_memory", baseline="base", candidate="slow")["verdict"] == "same"
    assert work.finding("gpu_memory", baseline="base", candidate="large")["verdict"] == "regressed"
    grown = work.case("large")["gpu_memory_bytes"] - work.case("base")["gpu_memory_bytes"]
    assert grown == pytest.approx(512 * MIB, rel=0.1)
