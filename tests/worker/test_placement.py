"""The proof of placement over a stand-in driver, and our use of the driver against NVIDIA's own toolkit."""

import ctypes
import re
import shutil
import subprocess
import sys

import pytest

from inferdiff.worker import driver, kernel
from support import stand_in_gpu

PROVE = """
import ctypes, itertools, sys, time
from inferdiff.worker import adapter, placement

calls = itertools.count()
try:
    placement.require_gpu(lambda: eval(sys.argv[1], globals()), proven_otherwise=len(sys.argv) > 2)
    print("proven")
except adapter.UnavailableError as error:
    print(error)
"""
ON_GPU = "ctypes.CDLL('libcuda.so.1').stand_in_kernel()"
needs_toolkit = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA toolkit")


@pytest.fixture
def prove(work, program):
    stand_in_gpu.install(work, program("gcc"))

    def run(*arguments, trap=None):
        if trap:
            (work / "state" / trap).touch()
        return work.call([sys.executable, "-c", PROVE, *arguments], [0]).stdout.strip()

    return run


def test_an_inference_that_waits_for_the_gpu_is_proven(prove):
    assert prove(ON_GPU) == "proven"


@pytest.mark.parametrize("infer", ["None", "time.sleep(0.15)", "time.sleep(0.3 if next(calls) == 2 else 0)"])
def test_an_inference_on_the_cpu_is_refused_however_slow_and_whatever_the_framework_claims(prove, infer):
    assert "ran on the CPU" in prove(infer, "claimed")


@pytest.mark.parametrize(
    ("trap", "cause"), [("roomy", "does not keep other kernels off"), ("no_compiler", "JIT_COMPILER_NOT_FOUND (221)")]
)
def test_where_the_test_does_not_work_only_the_frameworks_own_proof_counts(prove, trap, cause):
    assert re.match(f"there is no proof .*{re.escape(cause)}", prove(ON_GPU, trap=trap))
    assert prove(ON_GPU, "claimed") == "proven"


def test_a_gpu_that_drives_a_display_is_never_held_until_it_aborts(prove):
    assert "too long for our test" in prove("time.sleep(0.5)")


@needs_toolkit
def test_the_kernel_assembles_for_every_gpu_and_is_small_enough_to_fill_one(tmp_path):
    (tmp_path / "kernel.ptx").write_bytes(kernel.PTX)
    for architecture in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True).split():
        command = ["ptxas", "--verbose", "--warning-as-error", f"-arch={architecture}", "kernel.ptx"]
        log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
        assert int(re.search(r"Used (\d+) registers", log)[1]) <= 32  # 65536 registers for 2048 threads


@needs_toolkit
def test_every_call_and_constant_is_as_in_the_toolkits_header(tmp_path):
    def shape(kind):
        points = issubclass(kind, ctypes._Pointer)
        return f"{ctypes.sizeof(kind)}, {ctypes.sizeof(kind._type_) if points else 0}"

    source = """
    #include <cuda.h>
    #include <tuple>
    #include <type_traits>
    template <class... P> std::tuple<P...> parameters(CUresult (*)(P...));
    template <class P, int size, int target> constexpr bool fits() {
        if constexpr (target > 0) return sizeof(*P()) == target;
        return sizeof(P) == size;
    }
    """
    for name, kinds in driver.PARAMETERS.items():
        listed = f"decltype(parameters({name}))"
        source += f"static_assert(std::tuple_size_v<{listed}> == {len(kinds)});\n"
        for at, kind in enumerate(kinds):
            source += f"static_assert(fits<std::tuple_element_t<{at}, {listed}>, {shape(kind)}>());\n"
    for name in ("MULTIPROCESSOR_COUNT", "KERNEL_EXEC_TIMEOUT", "MAX_THREADS_PER_MULTIPROCESSOR"):
        source += f"static_assert(CU_DEVICE_ATTRIBUTE_{name} == {getattr(kernel, name)});\n"
    source += f"static_assert(CU_STREAM_NON_BLOCKING == {kernel.STREAM_NON_BLOCKING});\n"
    (tmp_path / "check.cpp").write_text(source)
    subprocess.run(["nvcc", "-std=c++17", "-c", "check.cpp"], cwd=tmp_path, check=True)
