"""Real faults of real releases, each in the middle of a network of 30 nodes."""

import json

import numpy as np
import onnx
import pytest

from support import networks
from support.reproducers import Folder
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


def test_a_fault_that_needs_two_threads_has_one_as_its_workaround(run):
    finding = run.finding("outputs", model="mean_of_rows", baseline="4.7")
    assert "with 2 threads" in finding["summary"]
    assert [one["code"] for one in finding["workarounds"]] == ["cv2.setNumThreads(1)"]
    assert not any("No switch" in note for note in finding["notes"])


@pytest.mark.parametrize(
    ("model", "aspect", "fusion"),
    [("padded_pool", "outputs", "Pad_Fusion"), ("normalised_product", "status", "MatMul_BatchNormalization_Fusion")],
)
def test_a_bad_fusion_names_its_pass_before_a_whole_level(run, model, aspect, fusion):
    one_pass, level = run.finding(aspect, model=model, candidate="1.19")["workarounds"]
    assert (one_pass["switch"], one_pass["value"]) == ("disabled_optimizers", fusion)
    assert (level["switch"], level["value"]) == ("optimization", "none")
    assert "ORT_DISABLE_ALL" in level["code"]
    assert "Against 1.10, latency is" in one_pass["summary"]
    assert one_pass["baseline_ratios"]["latency"] > 0


def test_where_no_switch_helps_the_tried_ones_are_named(run):
    notes = run.finding("status", model="mean_of_all", baseline="4.7")["notes"]
    assert notes == ["No switch measurably recovers it. Tried: winograd, fusion."]


def test_a_release_that_corrects_a_wrong_result_has_improved(run):
    assert "1.10 is right" in run.finding("outputs", model="padded_pool", candidate="1.19")["notes"][0]
    assert run.finding("outputs", model="padded_pool", baseline="1.19")["verdict"] == "improved"
    assert "1.32 no longer has it" in (run / "reports/report.html").read_text()


def test_the_bisect_command_is_given_where_releases_were_skipped(run):
    command = run.finding("outputs", model="padded_pool", candidate="1.19")["command"]
    assert command == "inferdiff bisect padded_pool onnxruntime 1.10.0 1.19.2 --aspect outputs"


@pytest.mark.slow
def test_a_failed_explanation_still_gives_a_report_and_is_tried_again(work):
    frameworks = {"onnxruntime": ["1.10", "1.19"]}
    work.configure(frameworks=frameworks, models={"m": networks.normalised_product()}, probes=["outputs"], explain=True)
    work.snakemake("verdicts")
    follow_ups = json.loads((work / ".inferdiff/run/follow_ups.json").read_text())
    [result] = [path for path in follow_ups["tasks"] if "/nodes/" in path]
    obstacle = (work / result).with_suffix("")  # a file where the job wants a folder
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    obstacle.touch()
    assert "The search for the first node that differs failed" in work.snakemake().finding("status")["notes"][0]
    obstacle.unlink()
    assert work.snakemake().ran == ["the first node that differs in m on onnxruntime 1.19, cpu"]
    assert work.finding("status")["layers"]


@pytest.mark.slow
def test_a_reproducer_shows_a_wrong_output_with_two_nodes_and_without_inferdiff(run):
    folder = Folder(run, run.finding("outputs", model="padded_pool", candidate="1.19"))
    assert "it reproduces, with only the nodes that show it" in folder.said
    assert "weights and inputs of yours" in folder.said
    assert (folder.operators, folder.size_bytes < 100_000) == (["Pad", "AveragePool"], True)
    baseline, candidate = folder.in_plain_environments()
    assert (baseline.returncode, candidate.returncode) == (0, 1)
    assert f"    {candidate.stdout.splitlines()[-1]}\n" in folder.issue  # the report's figures are the script's
    for fact in ("### ONNX Runtime Version or Commit ID", "1.19.2 (commit ", "Pad_Fusion", "opset 13", "not quantised"):
        assert fact in folder.issue
    assert "agrees with 1.10.0 only" in folder.issue
    assert "does not have it" in folder.issue
    assert folder.script.index("ORT_DISABLE_TELEMETRY") < folder.script.index("import onnxruntime")
    assert "/proc" not in folder.script


@pytest.mark.slow
def test_a_reproducer_shows_a_crash(run):
    folder = Folder(run, run.finding("status", model="mean_of_all", baseline="4.7"))
    assert ("SIGSEGV" in folder.said, folder.operators) == (True, ["ReduceMean"])
    assert "### Steps to reproduce" in folder.issue


@pytest.mark.slow
def test_random_weights_leave_nothing_of_the_users_even_from_an_earlier_reproducer(run):
    finding = run.finding("status", model="normalised_product", candidate="1.19")
    earlier = run / "reproducers" / finding["id"]
    earlier.mkdir(parents=True)
    own = networks.normalised_product()
    values = np.concatenate([onnx.numpy_helper.to_array(tensor).ravel() for tensor in own.graph.initializer])
    onnx.save(own, earlier / "model.onnx", save_as_external_data=True, location="stored", size_threshold=0)
    (earlier / "notes.txt").write_text("mine")
    folder = Folder(run, finding, "--random-weights")
    assert "it reproduces" in folder.said
    assert ("stored" in folder.files, folder.files["notes.txt"]) == (False, b"mine")
    fed = [np.load(path).ravel() for path in (run / "results/models").glob("normalised_product*/input0.npy")]
    shared = [*folder.inputs, *map(onnx.numpy_helper.to_array, folder.model.graph.initializer)]
    assert fed
    assert not any(np.isin(np.abs(array), np.abs(np.concatenate([values, *fed]))).any() for array in shared)


def test_bisect_names_the_release_and_leaves_the_report(run):
    before = run.report
    said = run.inferdiff("bisect", "mean_of_all", "OpenCV", "4.7", "4.8", "--aspect", "status").stdout
    assert said.splitlines()[-1] == "Last good → first bad: 4.7.0 → 4.8.0"
    assert run.report == before
    [kept] = run.results("bisections")
    assert (kept["model"], kept["last_good"], kept["first_bad"]) == ("mean_of_all", "4.7.0", "4.8.0")


def test_bisect_calls_no_release_good_that_fails(run):
    words = ["bisect", "normalised_product", "onnxruntime", "1.19.0", "1.19.2", "--aspect", "status"]
    said = run.inferdiff(*words, expect=[3]).stdout.splitlines()
    assert said[0].startswith("1.19.2: skipped.")
    assert said[-1] == "1.19.0 does not run the model. As GOOD, name a release that does."


@pytest.mark.slow
@pytest.mark.alone
def test_a_slowdown_is_laid_at_its_layer_and_its_reproducer_shows_it(work):
    frameworks = {"opencv": ["4.8", "4.9"]}
    work.configure(
        frameworks=frameworks, models={"m": networks.one_row_gemm()}, probes=["latency", "layers"]
    ).snakemake()
    finding = work.finding("latency")
    assert (finding["verdict"], finding["layers"][0]["name"]) == ("regressed", "gemm_b")
    folder = Folder(work, finding)
    assert ("it reproduces" in folder.said, folder.operators) == (True, ["Gemm"])
    assert all(f"| {version} | " in folder.issue for version in ("4.8.1", "4.9.0"))  # both profiles
    assert all("median latency" in done.stdout for done in folder.in_plain_environments())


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_bisection_narrows_the_pair_of_the_reproducer_and_reaches_the_report(work):
    frameworks = {"onnxruntime": ["1.17", "1.19"]}
    work.configure(frameworks=frameworks, models={"m": networks.padded_pool()}, probes=["outputs"]).snakemake()
    finding = work.finding("outputs")
    assert work.inferdiff(*finding["command"].split()[1:]).stdout.endswith("1.18.1 → 1.19.0\n")
    folder = Folder(work, finding)
    assert "in 1.19.0, a regression from 1.18.1" in folder.issue
    assert b"onnxruntime==1.19.0\n" in folder.files["candidate.txt"]
    assert [kept["first_bad"] for kept in work.snakemake().report["bisections"]] == ["1.19.0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "frameworks", "probe", "aspect", "operators"),
    [
        ("mean_of_rows", {"opencv": ["4.7", "4.8"]}, "outputs", "outputs", ["ReduceMean"]),
        ("norm_of_channels", {"openvino": ["2025.1", "2025.2"]}, "outputs", "outputs", ["ReduceL1"]),
        ("einsums", {"opencv": ["4.11", "4.10"]}, "leak", "leak", ["Einsum"]),
        ("half_weights", {"onnxruntime": ["1.10", "1.12"]}, "memory", "peak_memory", ["Cast", "MatMul"]),
    ],
)
def test_each_kind_of_fault_shrinks_to_its_operators(work, network, frameworks, probe, aspect, operators):
    work.configure(frameworks=frameworks, models={"m": getattr(networks, network)()}, probes=[probe]).snakemake()
    folder = Folder(work, work.finding(aspect))
    assert (sorted(set(folder.operators)), len(folder.operators) <= 5) == (operators, True)
