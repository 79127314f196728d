"""Reproducers of faults that are planted in a real ONNX Runtime, and of one that an earlier release reported."""

import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper

from support import networks, workloads
from support.reproducers import Folder
from support.workdir import ROOT, slowed

TOKEN = "tok_9f8e7d6c5b4a"


def crashing(name, after):
    variables = {"PYTHONPATH": str(ROOT / "tests/support/planted_crashes"), "CRASH_AFTER": after}
    return {"name": name, "version": "1.19", "env": variables}


def test_a_directory_of_format_1_is_enough_and_needs_no_index(work):
    shutil.copytree(ROOT / "tests/workflow/releases/65cae13", work.path, dirs_exist_ok=True)
    (work / "config.yaml").unlink()
    work.env |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"), (work / "no-index").as_uri())
    folder = Folder(work, work.finding("outputs", model="pool"))
    assert ("it reproduces" in folder.said, folder.operators) == (True, ["Pad", "AveragePool"])
    assert "The newest release was not tried" in folder.issue
    assert "The ids are: 3577d39d." in work.inferdiff("reproduce", "00000000", expect=[2]).stderr
    shutil.rmtree(work / "results/envs")
    assert "is missing, and the report was made from it" in work.inferdiff("reproduce", "3577d39d", expect=[2]).stderr


@pytest.fixture(scope="module")
def run(shared_work):
    (shared_work / "sentences").mkdir()
    for length in (3, 5, 7, 9):
        np.savez(shared_work / f"sentences/{length}.npz", input_ids=np.arange(length)[None])
    faulty = workloads.faulty("length=7,scores=0.5,past=35")
    faulty["env"] |= {"SERVICE_TOKEN": TOKEN, "OMP_WAIT_POLICY": "PASSIVE"}
    faulty["options"] = {"session": {"execution_mode": "sequential"}, "config": {"session.disable_prepacking": True}}
    models = {
        "embedder": {"path": workloads.embedder(), "samples": "sentences"},
        "detector": {"path": workloads.boxes_and_scores()},
        "decoder": {"path": workloads.decoder(), "carry": {"past_key_values.*": "present.*"}, "steps": 8},
    }
    shared_work.configure(frameworks={"onnxruntime": ["1.19", faulty]}, models=models, probes=["outputs"]).snakemake()
    shutil.rmtree(shared_work / ".inferdiff")
    return shared_work


def test_the_worst_sample_is_reproduced_with_the_versions_settings_and_no_secret(run):
    folder = Folder(run, run.finding("outputs", model="embedder"))
    assert [array.shape[1] for array in folder.inputs[:1]] == [7]
    for line in ("ORT_SEQUENTIAL", "add_session_config_entry('session.disable_prepacking', '1')", "OMP_WAIT_POLICY"):
        assert line in folder.script
    assert not any(TOKEN.encode() in content or b"hidden-" in content for content in folder.files.values())
    assert "SERVICE_TOKEN" in folder.issue.replace("\\", "")


@pytest.mark.slow
def test_small_scores_beside_large_coordinates_and_a_late_step_are_reproduced(run):
    assert "DIFFERS" in Folder(run, run.finding("outputs", model="detector")).said
    assert any(array.shape[2:] == (35, 8) for array in Folder(run, run.finding("outputs", model="decoder")).inputs)


@pytest.mark.slow
def test_a_crash_on_import_needs_no_model_and_a_late_one_runs_long_enough(work):
    versions = ["1.19", crashing("late", 200), crashing("early", 0)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["outputs", "leak"])
    work.snakemake()
    late, early = (Folder(work, work.finding("status", baseline="1.19", candidate=name)) for name in ("late", "early"))
    assert "SIGSEGV" in late.said
    assert "feeds * 300" in late.script
    assert "with no model" in early.said
    assert not {"model.onnx", "inputs.npz"} & set(early.files)


@pytest.mark.slow
def test_a_read_of_memory_that_was_never_written_shows_in_a_fresh_script(work):
    unwritten = {"name": "new", "version": "1.19", "env": {"PYTHONPATH": str(ROOT / "tests/support/planted_garbage")}}
    work.configure(frameworks={"onnxruntime": ["1.19", unwritten]}, models={"m": networks.tiny()}, probes=["outputs"])
    folder = Folder(work.snakemake(), work.finding("outputs"))
    assert "it reproduces" in folder.said
    assert "read before it is written" in folder.issue


@pytest.mark.slow
def test_a_fault_that_needs_two_shapes_in_turn_keeps_both(work):
    entry = {"path": workloads.any_size(), "inputs": {"x": {"shape": [1, 16, 32, 32]}}}
    work.configure(frameworks={"opencv": ["4.5.5", "4.7"]}, models={"m": entry}, probes=["outputs"]).snakemake()
    first, second = Folder(work, work.finding("outputs")).inputs
    assert first.shape != second.shape


@pytest.mark.slow
def test_strings_go_in_and_labels_and_maps_come_out(work):
    ml, labels = {"domain": "ai.onnx.ml"}, {"classlabels_strings": ["ham", "spam"]}
    tree = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3}
    tree |= {"nodes_values": [0.5, 0, 0], "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"]}
    tree |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0], "class_treeids": [0, 0]}
    tree |= {"class_nodeids": [1, 2], "class_ids": [0, 0], "class_weights": [0.3, 0.4]}
    nodes = [
        networks.node("OneHotEncoder", ["word"], "hot", cats_strings=["cheap", "dear"], **ml),
        helper.make_node("TreeEnsembleClassifier", ["hot"], ["label", "p"], **tree, **labels, **ml),
        networks.node("ZipMap", ["p"], "shares", **labels, **ml),
    ]
    row = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    word, label = (helper.make_tensor_value_info(name, TensorProto.STRING, [1]) for name in ("word", "label"))
    graph = helper.make_graph(
        nodes, "g", [word], [label, helper.make_value_info("shares", helper.make_sequence_type_proto(row))]
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    work.configure(frameworks={"onnxruntime": ["1.25", "1.26"]}, models={"m": model}, probes=["outputs"]).snakemake()
    folder = Folder(work, work.finding("outputs"), "--random-weights")
    assert folder.operators == ["TreeEnsembleClassifier"]
    assert not any(b"spam" in content for content in folder.files.values())


@pytest.mark.slow
@pytest.mark.alone
def test_a_slower_tail_and_more_cpu_time_are_reproduced(work):
    versions = ["1.19", slowed("stalls", every=40), slowed("spins", share=1)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions()}, probes=["latency"])
    work.snakemake()
    for aspect, name, figure in (("latency_p99", "stalls", "99th percentile"), ("cpu_time", "spins", "CPU time")):
        assert figure in Folder(work, work.finding(aspect, baseline="1.19", candidate=name)).said


@pytest.mark.slow
def test_a_report_beside_a_configs_report_is_found(work):
    work.configure(frameworks={"onnxruntime": ["1.19"]}, models={"m": networks.padded_pool()}, probes=["outputs"])
    work.snakemake().inferdiff("compare", "m.onnx", "onnxruntime==1.10", "1.19", "--probes", "outputs", expect=[1])
    findings = json.loads((work / "reports/compare/findings.json").read_text())["findings"]
    assert "it reproduces" in Folder(work, next(one for one in findings if one["verdict"] == "regressed")).said
