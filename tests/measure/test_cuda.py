"""CUDA without a card: the real pynvml over a stand-in NVML, and real CPU builds forced to `cuda`."""

import json
import subprocess
import sys

import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Lock, Request, find_lock
from inferdiff.files import read_record
from inferdiff.host import cards
from inferdiff.records.hardware import Card
from support import networks
from support.workdir import MIB, ROOT

STAND_IN = ROOT / "tests/support/stand_in"
CASE_D = {"builtin": "reducemean", "inputs": {"data": {"shape": [1, 128, 64, 32]}}}  # counts as 512 MiB
SAMPLE = """
import json, os, sys
from pathlib import Path
from inferdiff.host import cards
from inferdiff.host import gpu

card = cards.usable()[0]
others, sampler, seen = gpu.other_processes(card), gpu.Sampler(card), []
own = Path(sys.argv[1], f"process.{card.uuid[4]}.{os.getpid()}")
own.write_text("300")
sampler.mark_context(os.getpid())
for used in (400, 900, 350):
    own.write_text(str(used))
    sampler.sample(os.getpid())
print(json.dumps([card.uuid[4], others, sampler.take(os.getpid()), gpu.clock_mhz(card), gpu.throttling(card)]))
"""


def python_of(stem, module):
    return str(
        install.install(find_lock(Request(stem.split("-")[0], "release", stem)), "rattler", module) / "bin/python"
    )


@pytest.fixture
def gpu_work(work, program):
    for name in ("state", "driver"):
        (work / name).mkdir()
    for library in ("libnvidia-ml.so.1", "libcuda.so.1"):
        build = [
            "-shared",
            "-fPIC",
            f'-DSTATE="{work / "state"}"',
            STAND_IN / "nvml.c",
            "-o",
            work / "driver" / library,
        ]
        subprocess.run([program("gcc"), *build], check=True)
    work.env["LD_LIBRARY_PATH"] = str(work / "driver")
    work.env.pop("CUDA_VISIBLE_DEVICES", None)
    return work


def sample(work):
    return json.loads(work.call([sys.executable, "-c", SAMPLE, work / "state"], [0]).stdout)


def stand_in(work, name, **variables):
    own = {"PYTHONPATH": str(STAND_IN), "NVML_STATE": str(work / "state")}
    return {"name": name, "python": python_of("onnxruntime-1.19", "onnxruntime"), "env": own | variables}


@pytest.mark.parametrize(("visible", "card"), [(None, "b"), ("1", "a"), ("GPU-aaaa", "a")])
def test_the_card_is_matched_by_uuid_and_its_peak_is_less_the_context(gpu_work, visible, card):
    gpu_work.env |= {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    assert sample(gpu_work) == [card, [], [50, 600], 1500, ["The card was throttled by its power cap."]]


@pytest.mark.parametrize("hidden", [False, True])
def test_a_foreign_process_is_reported_and_never_counted(gpu_work, hidden):
    (gpu_work / "state/process.b.5000001").write_text(str(700 * MIB))
    if hidden:
        (gpu_work / "state/hidden").touch()
    _, others, taken, *_ = sample(gpu_work)
    assert "holding 700 MiB" in others[0]
    assert taken == [50, 600]


def test_not_supported_gives_no_figure(gpu_work):
    (gpu_work / "state/unsupported").touch()
    assert sample(gpu_work) == ["b", [], [None, None], None, []]


def test_case_d_becomes_findings_on_gpu_memory_and_the_largest_batch(gpu_work):
    work = gpu_work
    (work / "state/hidden").touch()
    versions = [stand_in(work, "lean"), stand_in(work, "greedy", EXTRA="4", ON_CPU="cast")]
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


def test_a_leak_on_the_card_is_found(gpu_work):
    versions = [stand_in(gpu_work, "leaky", LEAK=str(MIB // 4), PAUSE_S="0")]
    gpu_work.configure(
        frameworks={"onnxruntime": versions},
        models={"d": CASE_D},
        targets=["cuda"],
        probes=["leak"],
        leak={"budget_s": 5},
    )
    rates = gpu_work.snakemake().case("leaky")["leak"]["other_rates"]
    assert rates == {"gpu_bytes_per_inference": pytest.approx(MIB / 4, rel=0.05)}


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
        "opencv": ["4.8", {"name": "wheel", "python": python_of("opencv-4.8", "cv2")}],
        "onnxruntime": [
            {"name": "cpu-only", "python": python_of("onnxruntime-1.19", "onnxruntime")},
            stand_in(work, "silent", SILENT_FALLBACK="1"),
            stand_in(work, "every-layer", ON_CPU="mean cast"),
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


def test_an_old_card_is_told_from_an_old_driver():
    assert "capability 3.7" in cards.obstacle(Card("GPU-1", "K80", "3.7", driver_cuda=12), 12)
    assert cards.obstacle(Card("GPU-1", "K80", "3.7", driver_cuda=12), 11) is None


@pytest.mark.slow
@pytest.mark.skipif(bool(cards.visible()), reason="this machine has a driver")
def test_real_gpu_environments_lack_nothing_but_the_driver(work):
    work.configure(
        frameworks={"onnxruntime": ["1.16", "1.19"]},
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
        provider = next(prefix.glob("lib/python3.9/site-packages/onnxruntime/capi/*providers_cuda.so"))
        listing = work.call(["env", f"LD_LIBRARY_PATH={prefix}/lib", "ldd", provider], [0]).stdout
        found = [line for line in listing.splitlines() if line.strip().startswith(("libcu", "libnv"))]
        assert found
        assert all(f"=> {prefix}" in line or "libcuda.so" in line for line in found)
