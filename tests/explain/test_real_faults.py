"""Real faults of real releases, each in the middle of a network of 30 nodes."""

import json
import subprocess
import sys

import pytest

from inferdiff.envs import install, settings
from inferdiff.envs.lock import Request, find_lock
from support import networks
from support.workdir import Workdir


@pytest.fixture(scope="module")
def run(shared_work):
    models = {
        name: {"path": getattr(networks, name)(), "frameworks": ["opencv"]}
        for name in ("mean_of_rows", "mean_of_all", "depthwise_sum")
    }
    models |= {
        name: {"path": getattr(networks, name)(), "frameworks": ["onnxruntime"]}
        for name in ("padded_pool", "normalised_product")
    }
    frameworks = {"opencv": ["4.5.5", "4.7", "4.8"], "onnxruntime": ["1.10", "1.19", "1.32"]}
    return shared_work.configure(
        frameworks=frameworks, models=models, probes=["outputs"], explain=True, timing={"budget_s": 3}
    ).snakemake()


@pytest.mark.parametrize(
    ("model", "baseline", "candidate", "aspect", "status", "node"),
    [
        ("mean_of_rows", "4.7", "4.8", "outputs", "ok", "reducemean_b"),
        ("mean_of_all", "4.7", "4.8", "status", "crashed", "reducemean_b"),
        ("depthwise_sum", "4.5.5", "4.7", "status", "failed", "add_b"),
        ("padded_pool", "1.10", "1.19", "outputs", "ok", "averagepool_b"),
        ("normalised_product", "1.10", "1.19", "status", "failed", "batchnormalization_b"),
    ],
)
def test_the_fault_is_found_and_its_node_is_named_first(run, model, baseline, candidate, aspect, status, node):
    finding = run.finding(aspect, model=model, baseline=baseline, candidate=candidate)
    assert (finding["verdict"], finding["layers"][0]["name"]) == ("regressed", node)
    assert run.case(candidate, model=model)["status"] == status


def test_a_fault_that_needs_two_threads_says_so(run):
    assert "with 2 threads" in run.finding("outputs", model="mean_of_rows", baseline="4.7")["summary"]


@pytest.mark.parametrize(("model", "aspect"), [("padded_pool", "outputs"), ("normalised_product", "status")])
def test_a_lower_optimisation_level_is_the_way_out_of_a_bad_fusion(run, model, aspect):
    [way] = run.finding(aspect, model=model, candidate="1.19")["workarounds"]
    assert (way["switch"], way["value"]) == ("optimization", "none")
    assert "ORT_DISABLE_ALL" in way["code"]


def test_where_no_switch_helps_the_tried_ones_are_named(run):
    notes = run.finding("status", model="mean_of_all", baseline="4.7")["notes"]
    assert notes == ["No switch measurably recovers it. Tried: winograd, fusion."]


def test_a_release_that_corrects_a_wrong_result_has_improved(run):
    assert "1.10 is right" in run.finding("outputs", model="padded_pool", candidate="1.19")["notes"][0]
    assert run.finding("outputs", model="padded_pool", baseline="1.19")["verdict"] == "improved"
    assert "Gone in 1.32" in run.last.stdout


def test_the_bisect_command_is_given_where_releases_were_skipped(run):
    command = run.finding("outputs", model="padded_pool", candidate="1.19")["command"]
    assert command == "inferdiff bisect padded_pool onnxruntime 1.10.0 1.19.2 --aspect outputs"


def test_a_failed_explanation_still_gives_a_report_and_is_tried_again(work):
    frameworks = {"onnxruntime": ["1.10", "1.19"]}
    work.configure(frameworks=frameworks, models={"m": networks.normalised_product()}, probes=["outputs"], explain=True)
    work.snakemake("--until", "judge")
    [result] = [
        path
        for path in json.loads(next(work.path.glob(".inferdiff/*/*/agenda.json")).read_text())["jobs"]
        if "/nodes/" in path
    ]
    obstacle = (work / result).with_suffix("")  # a file where the job wants a folder
    obstacle.parent.mkdir(exist_ok=True)
    obstacle.touch()
    assert "The search for the guilty node failed" in work.snakemake().finding("status")["notes"][0]
    obstacle.unlink()
    assert work.snakemake().ran == ["the guilty node of m on onnxruntime 1.19, cpu"]
    assert work.finding("status")["layers"]


def in_plain_environments(folder):
    """Virtual environments made from the folder's own files."""
    python = install.prefix_of(find_lock(Request("opencv", "release", "opencv-4.8")), "rattler") / "bin/python"
    for side in ("baseline", "candidate"):
        for words in (
            ["venv", "--python", python, side],
            ["pip", "install", "--python", f"{side}/bin/python", "-r", f"{side}.txt"],
        ):
            subprocess.run(
                [sys.executable, "-m", "uv", "-q", *words], cwd=folder, env=settings.uv_environment(), check=True
            )
        yield subprocess.run([f"{side}/bin/python", "reproduce.py", side], cwd=folder, capture_output=True, text=True)


def test_a_reproducer_shows_a_wrong_output_without_inferdiff(run):
    identity = run.finding("outputs", model="padded_pool", candidate="1.19")["id"]
    said = run.inferdiff("reproduce", identity).stdout
    assert "it reproduces, with the guilty nodes alone" in said
    assert "weights" in said
    baseline, candidate = in_plain_environments(run / "reproducers" / identity)
    assert (baseline.returncode, candidate.returncode) == (0, 1)
    assert "WRONG" in candidate.stderr


def test_a_reproducer_shows_a_crash(run):
    identity = run.finding("status", model="mean_of_all", baseline="4.7")["id"]
    assert "signal 11" in run.inferdiff("reproduce", identity).stdout


def test_bisect_names_the_release_and_leaves_the_report(run):
    before = run.report
    said = run.inferdiff("bisect", "mean_of_all", "OpenCV", "4.7", "4.8", "--aspect", "status").stdout
    assert said.splitlines()[-1] == "Last good → first bad: 4.7.0 → 4.8.0"
    assert run.report == before


@pytest.mark.alone
def test_a_slowdown_is_laid_at_its_layer_and_its_reproducer_shows_it(work):
    frameworks = {"opencv": ["4.8", "4.9"]}
    work.configure(
        frameworks=frameworks, models={"m": networks.one_row_gemm()}, probes=["latency", "layers"]
    ).snakemake()
    finding = work.finding("latency")
    assert (finding["verdict"], finding["layers"][0]["name"]) == ("regressed", "gemm_b")
    assert "it reproduces, with the guilty nodes alone" in work.inferdiff("reproduce", finding["id"]).stdout
    assert all("median latency" in done.stdout for done in in_plain_environments(work / "reproducers" / finding["id"]))


def test_a_real_leak_and_a_real_rise_in_memory_are_found(tmp_path):
    leaky = Workdir(tmp_path / "leak").configure(
        frameworks={"opencv": ["4.10", "4.11"]}, models={"m": networks.einsums()}, probes=["leak"], leak={"budget_s": 4}
    )
    assert leaky.snakemake().case("4.10")["leak"]["verdict"] == "leak"
    assert leaky.finding("leak")["verdict"] == "improved"
    hungry = Workdir(tmp_path / "peak").configure(
        frameworks={"onnxruntime": ["1.10", "1.12"]}, models={"m": networks.half_weights()}, probes=["memory"]
    )
    finding = hungry.snakemake().finding("peak_memory")
    assert (finding["verdict"], finding["phase"]) == ("regressed", "load")


def test_a_changed_shape_is_found_at_its_node(work):
    frameworks = {"openvino": ["2025.1", "2025.2"]}
    work.configure(
        frameworks=frameworks,
        models={"m": networks.norm_of_channels()},
        probes=["outputs"],
        explain=True,
        timing={"budget_s": 1},
    )
    finding = work.snakemake().finding("outputs")
    assert (finding["verdict"], finding["outputs"][0]["differs"], finding["layers"][0]["name"]) == (
        "regressed",
        "shape",
        "reducel1_b",
    )


@pytest.mark.slow
@pytest.mark.alone
def test_an_operator_that_a_release_expands_into_several_is_still_named(work):
    work.configure(
        frameworks={"onnxruntime": ["1.14", "1.17"]}, models={"m": networks.celu()}, probes=["latency", "layers"]
    )
    finding = work.snakemake().finding("latency")
    assert (finding["verdict"], finding["layers"][0]["name"]) == ("regressed", "celu_b")


@pytest.mark.slow
def test_bisect_passes_over_a_small_step_before_the_large_one(work):
    tolerance = {"memory": 0.001, "memory_floor_mb": 0}  # 4.6 takes a few MiB more than 4.5.2
    work.configure(frameworks={"opencv": ["4.8"]}, models={"m": {"builtin": "yolov3"}}, tolerance=tolerance)
    said = work.inferdiff("bisect", "m", "opencv", "4.5.2", "4.7", "--aspect", "peak_memory").stdout
    assert "the smaller part" in said
    assert said.endswith("4.6.0 → 4.7.0\n")


@pytest.mark.slow
def test_bisect_finds_where_yolov3_grew_in_at_most_six_releases(work):
    said = work.inferdiff("bisect", "yolov3", "opencv", "4.5.2", "4.10", "--aspect", "peak_memory").stdout
    assert said.endswith("4.6.0 → 4.7.0\n")
    assert len(work.results("memory")) <= 6
