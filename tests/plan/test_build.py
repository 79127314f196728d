import shutil
import subprocess
import sys

import pytest

from inferdiff import locations
from inferdiff.engine import jobs, pinning, resources
from inferdiff.plan import build
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from inferdiff.stats import stopping
from inferdiff.system import OS, machine
from support import simulation


@pytest.fixture
def plan(here, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def make(cluster=False, **overrides):
        sources = Sources([], overrides)
        return pinning.plan(load_config(sources), sources, cluster, dry_run=True)

    return make


def test_the_default_plan_leaves_out_pairs_that_make_no_sense(plan):
    lines = {(case.model, case.framework, case.target) for case in plan().cases if not case.skipped}
    assert {line[1:] for line in lines if line[0] == "yolov3"} == {("opencv", "cpu")}
    assert {line[1:] for line in lines if line[0] == "classifier"} == {("openvino", "cpu"), ("openvino", "auto")}
    assert len([line for line in lines if line[0] == "prelu"]) == 3


def test_without_a_gpu_nothing_is_built_for_cuda_unless_asked(plan):
    assert not any(one.request.cuda for one in plan(targets=["cpu", "cuda"]).environments.values())
    forced = plan(targets=["cuda"], cuda={"prepare": "always"})
    assert {one.request.stem for one in forced.environments.values()} == {
        f"onnxruntime-{version}-cuda" for version in ("1.10", "1.19", "1.32")
    }
    wheel = next(case for case in forced.cases if case.label == "opencv 4.8")
    assert "{version: 4.8, cuda: true}" in wheel.skipped[1]


def test_tolerances_limits_and_budgets_are_not_part_of_a_key(plan):
    effort = {"limits": {"timeout_s": "9", "memory_mb": "900"}, "leak": {"budget_s": "1"}, "timing": {"budget_s": "1"}}
    assert set(plan(tolerance={"latency": "0.2"}, gate=["leak"], explain="no", **effort).tasks) == set(plan().tasks)


@pytest.mark.parametrize(("name", "value"), [("cpu", "another"), ("cores", 77), ("memory_bytes", 1 << 50)])
def test_other_hardware_or_another_grant_of_cores_changes_every_key(plan, monkeypatch, name, value):
    before = set(plan().tasks)
    monkeypatch.setattr(OS, "cpu_quota", lambda: None)
    monkeypatch.setattr(OS if name == "cpu" else machine, name, lambda: value)
    assert before.isdisjoint(plan().tasks)


def test_threads_and_a_new_way_of_making_inputs_change_every_key(plan, monkeypatch):
    before = set(plan().tasks)
    assert before.isdisjoint(plan(threads="2").tasks)
    monkeypatch.setattr(build, "INPUTS_PROTOCOL", 1000)
    assert before.isdisjoint(plan().tasks)


def test_a_comment_in_the_code_changes_no_key(plan, here):
    shutil.copytree(locations.PACKAGE, here / "copy/inferdiff", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("config", "envs"):
        shutil.copytree(locations.SHIPPED / name, here / "copy/inferdiff/shipped" / name)
    for path in (here / "copy").rglob("*.py"):
        path.write_text(f"{path.read_text()}# a comment\n")
    code = (
        "import sys; sys.path.insert(0, 'copy'); from inferdiff.engine.pinning import *; "
        "from inferdiff.probes.registry import load_config; "
        "print(*plan(load_config(Sources()), Sources(), False, True).tasks)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == list(plan().tasks)


def test_planning_writes_nothing(plan, here):
    plan(frameworks={"opencv": ["4.6", "4.8"]})
    assert list(here.iterdir()) == []


def test_small_models_share_a_job_and_each_timing_has_its_own(plan):
    made = plan(frameworks={"opencv": ["4.7", "4.8"]}, models={name: {"builtin": "prelu"} for name in "abc"})
    names = {(job.rule, job.name) for job in jobs.group(made, made.tasks.values())}
    assert {name for rule, name in names if rule == "outputs"} == {"opencv-4.7/cpu/a+2", "opencv-4.8/cpu/a+2"}
    assert {name for rule, name in names if rule == "latency"} == {"all/cpu/a", "all/cpu/b", "all/cpu/c"}


def test_the_options_of_a_version_win_over_a_models_and_those_over_the_runs(plan):
    def properties(**values):
        return {"properties": values}

    made = plan(
        options={"openvino": properties(A="run", B="run", C="run")},
        models={"m": {"builtin": "prelu", "options": {"openvino": properties(B="model", C="model")}}},
        frameworks={"openvino": [{"version": "2024.4", "options": properties(C="version")}]},
    )
    assert made.cases[0].subject.options == properties(A="run", B="model", C="version")


def test_a_cluster_job_asks_for_headroom_over_its_limits_and_for_more_when_retried(plan):
    slurm = {"account": "lab", "cpu_partition": "c", "gpu_partition": "g", "gpu_model": "a100"}
    made = plan(True, slurm=slurm, limits={"memory_mb": "4000", "timeout_s": "3000"})
    for job in jobs.group(made, made.tasks.values()):
        first, third = (resources.of(made, job, attempt) for attempt in (1, 3))
        assert first["mem_mb"] > 4400
        assert first["runtime"] > 50
        assert (third["mem_mb"], third["runtime"]) == (4 * first["mem_mb"], 4 * first["runtime"])
        placed = (first["slurm_partition"], first["gpu"], first.get("gpu_model"))
        assert placed == (("g", 1, "a100") if job.on_cuda else ("c", None, None))
        assert ("slurm_extra" in first) == (job.rule == "latency" and not job.on_cuda)
    shared = plan(True, slurm={"exclusive": "false"})
    assert not any("slurm_extra" in resources.of(shared, job, 1) for job in jobs.group(shared, shared.tasks.values()))


def test_a_models_own_tolerance_reaches_the_sampler(plan):
    models = {"m": {"builtin": "prelu", "probes": ["latency"], "tolerance": {"latency": "0.5"}}}
    [planned] = plan(frameworks={"onnxruntime": ["1.10", "1.19"]}, models=models).tasks.values()
    labels = list(planned.task.subjects)
    rounds = [
        dict(zip(labels, map(simulation.process, (0.01, 0.01 * ratio)), strict=True)) for ratio in (0.95, 1.15) * 6
    ]
    assert stopping.next_round(simulation.timing(labels, rounds), planned) is None
    planned.comparisons[0].tolerance = None
    assert stopping.next_round(simulation.timing(labels, rounds), planned)


def test_a_timing_gates_the_first_version_that_runs(plan):
    models = {"m": {"builtin": "prelu", "probes": ["latency"]}}
    versions = [{"name": name, "version": "1.19", "env": {"AT": str(at)}} for at, name in enumerate("abcd")]
    [planned] = plan(frameworks={"onnxruntime": versions}, models=models).tasks.values()
    _, b, _, d = labels = list(planned.task.subjects)
    timing = simulation.timing(labels[1:], [dict.fromkeys(labels[1:], simulation.process(0.01))] * 3, wall_s=59)
    assert set(stopping.next_round(timing, planned).steady) == {b, d}
