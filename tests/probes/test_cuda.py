"""CUDA without a GPU: the real pynvml over a stand-in NVML, and real CPU builds forced to `cuda`."""

import re

import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Lock
from inferdiff.files import read_record
from inferdiff.system import gpus
from support import networks, stand_in_gpu
from support.environments import python_of
from support.stand_in_gpu import CASE_D, stand_in
from support.workdir import MIB

CUDNN_FULL = "CUDNN failure 4005: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"


@pytest.fixture
def gpu_work(work, program):
    return stand_in_gpu.install(work, program("gcc"))


@pytest.mark.slow
def test_case_d_becomes_findings_on_gpu_memory_and_the_largest_batch(gpu_work):
    work = gpu_work
    (work / "state/hidden").touch()
    versions = [stand_in(work, "lean"), stand_in(work, "greedy", EXTRA="4", ON_CPU="cast", WHEN_FULL=CUDNN_FULL)]
    models = {"d": CASE_D | {"batches": [4, 16]}}
    probes = ["memory", "latency", "layers"]
    work.configure(
        frameworks={"onnxruntime": versions}, models=models, targets=["cuda"], probes=probes, timing={"budget_s": 2}
    )
    work.inferdiff("run", expect=[1])
    assert (work.finding("gpu_memory")["verdict"], work.finding("gpu_memory")["ratio"]) == (
        "regressed",
        pytest.approx(5),
    )
    assert (work.finding("max_batch")["verdict"], work.finding("max_batch")["ratio"]) == ("regressed", 0.25)
    greedy = work.case("greedy")
    assert (greedy["gpu_memory_bytes"], greedy["device"], greedy["tf32"]) == (5 * 512 * MIB, "CUDA", True)
    assert [
        (one["status"], one["extra_input_multiple"] and round(one["extra_input_multiple"] / 512))
        for one in greedy["batches"]
    ] == [("ok", 5), ("out_of_memory", None)]
    assert work.finding("latency")["layers"][0]["name"] == "cast"
    assert "profiler" in greedy["not_measured"]["layers"]
    [timing] = work.results("latency")
    assert set(timing["clocks_mhz"]) == {1500}  # the stand-in idles at 210 MHz, and is then not throttled
    assert "The GPU was throttled by its power cap." in timing["warnings"]


def test_a_leak_on_the_gpu_is_found(gpu_work):
    versions = [stand_in(gpu_work, "leaky", LEAK=str(MIB), PAUSE_S="0")]
    gpu_work.configure(
        frameworks={"onnxruntime": versions},
        models={"d": CASE_D},
        targets=["cuda"],
        probes=["leak"],
        leak={"budget_s": 30},
    )
    rates = gpu_work.snakemake().case("leaky")["leak"]["other_rates"]
    assert rates == {"gpu_bytes_per_inference": pytest.approx(MIB, rel=0.05)}


def test_without_nvml_latency_is_still_measured(gpu_work):
    (gpu_work / "state/unsupported").touch()
    versions = [stand_in(gpu_work, "a"), stand_in(gpu_work, "b")]
    gpu_work.configure(
        frameworks={"onnxruntime": versions},
        models={"d": CASE_D},
        targets=["cuda"],
        probes=["memory", "latency"],
        timing={"budget_s": 1},
    )
    case = gpu_work.snakemake().case("b")
    assert (case["latency_s"] > 0, case["gpu_memory_bytes"]) == (True, None)
    assert gpu_work.finding("gpu_memory")["verdict"] == "inconclusive"


def test_no_way_of_running_on_the_cpu_gives_a_figure_for_cuda(gpu_work):
    work = gpu_work
    frameworks = {
        "opencv": ["4.8", {"name": "wheel", "python": python_of("opencv-4.8")}],
        "onnxruntime": [
            {"name": "cpu-only", "python": python_of("onnxruntime-1.19")},
            stand_in(work, "silent", SILENT_FALLBACK="1"),
            stand_in(work, "every-layer", ON_CPU="mean cast"),
            stand_in(work, "unannounced", CPU_UNANNOUNCED="1"),
            "1.32",
        ],
    }
    work.configure(frameworks=frameworks, models={"d": CASE_D}, targets=["cuda"], probes=["memory", "latency"])
    work.inferdiff("run", expect=[3])
    causes = [
        "cuda: true",
        "built without NVIDIA CUDA",
        "built without CUDA",
        "did not start",
        "no layer ran",
        "ran on the CPU: it ended while the GPU was fully occupied",
        "driver is too old",
    ]
    for case, cause in zip(work.report["cases"], causes, strict=True):
        assert (case["status"], case["latency_s"], case["peak_memory_bytes"], case["device"]) == (
            "unavailable",
            None,
            None,
            None,
        )
        assert cause in case["message"]


@pytest.mark.slow
@pytest.mark.skipif(bool(gpus.visible()), reason="this machine has a driver")
def test_real_gpu_environments_lack_nothing_but_the_driver(work):
    work.configure(
        frameworks={"onnxruntime": ["1.11", "1.16", "1.19", "1.32"]},
        models={"m": networks.convolutions()},
        targets=["cuda"],
        probes=["outputs"],
        cuda={"prepare": "always"},
    ).snakemake()
    for case in work.report["cases"]:
        assert case["status"] == "unavailable"
        assert case["message"].startswith("there is no NVIDIA driver")
    for path in (work / "envs").glob("*.lock.json"):
        prefix = install.prefix_of(read_record(path, Lock), "rattler")
        provider = next(prefix.glob("lib/python3.*/site-packages/onnxruntime/capi/*providers_cuda.so"))
        # `ldd` fails on 1.11's provider, whose libraries the package loads itself. Their names are still in it.
        named = set(re.findall(r"lib(?:cu|nv)\w+\.so[.\d]+", work.call(["readelf", "-dV", provider], [0]).stdout))
        assert len(named) >= 4
        for library in [
            *(prefix / "lib" / name for name in named - {"libcuda.so.1"}),
            *prefix.glob("lib/libcudnn*.so.?"),
        ]:
            listing = work.call(["env", f"LD_LIBRARY_PATH={prefix}/lib", "ldd", library], [0]).stdout
            assert set(re.findall(r"(\S+) => not found", listing)) <= {"libcuda.so.1"}
        assert list(prefix.glob("lib/libcudnn.so.?"))


def test_a_function_counts_as_cuda_only_with_proof_and_is_timed_to_the_end_of_its_kernels(gpu_work):
    program = """
        import ctypes, os
        import numpy, onnxruntime

        session = onnxruntime.InferenceSession("m.onnx", None, providers=["CUDAExecutionProvider"])

        def queues_work():
            session.run(None, {"data": numpy.ones((1, 8, 8, 8), "f")})
            ctypes.CDLL("libcuda.so.1").stand_in_queue(ctypes.c_double(float(os.environ["QUEUED_S"])))
    """
    versions = [stand_in(gpu_work, name, PAUSE_S="0", QUEUED_S=name) for name in ("0.01", "0.03")]
    versions.append(stand_in(gpu_work, "fallback", PAUSE_S="0", QUEUED_S="0", SILENT_FALLBACK="1"))
    gpu_work.write({"gpu.py": program, "cpu.py": "def adds():\n    return 1 + 1\n"}).configure(
        frameworks={"onnxruntime": versions},
        models={"gpu": "gpu.py:queues_work", "cpu": {"path": "cpu.py:adds", "probes": ["outputs"]}},
        targets=["cuda"],
        probes=["latency"],
        timing={"budget_s": 5},
    ).snakemake()
    slower = gpu_work.case("0.03", model="gpu")
    assert (slower["device"], slower["latency_s"] >= 0.03) == ("CUDA", True)
    assert "ran its models on the CPU" in gpu_work.case("fallback", model="gpu")["message"]
    on_cpu = gpu_work.case("0.01", model="cpu")
    assert (on_cpu["status"], "ran on the CPU" in on_cpu["message"]) == ("unavailable", True)
