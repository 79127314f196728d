import pytest

from inferdiff.config import config
from inferdiff.host import machine
from inferdiff.plan import build, resources
from inferdiff.records.settings import Sources


@pytest.fixture
def plan(here, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def make(cluster=False, **overrides):
        sources = Sources([], overrides)
        return build.build(config.load(sources), sources, cluster, dry_run=True)

    return make


def test_the_default_plan_leaves_out_pairs_that_make_no_sense(plan):
    lines = {(case.model, case.framework, case.target) for case in plan().cases if not case.skipped}
    assert {line[1:] for line in lines if line[0] == "yolov3"} == {("opencv", "cpu")}
    assert {line[1:] for line in lines if line[0] == "classifier"} == {("openvino", "cpu"), ("openvino", "auto")}
    assert len([line for line in lines if line[0] == "prelu"]) == 3


def test_without_a_card_nothing_is_built_for_cuda_unless_asked(plan):
    assert not any(one.request.cuda for one in plan(targets=["cpu", "cuda"]).environments.values())
    forced = plan(targets=["cuda"], cuda={"prepare": "always"})
    assert {one.request.stem for one in forced.environments.values()} == {
        f"onnxruntime-{version}-cuda" for version in ("1.10", "1.19", "1.32")
    }
    wheel = next(case for case in forced.cases if case.label == "opencv 4.8")
    assert "{version: 4.8, cuda: true}" in wheel.skipped[1]


def test_results_are_named_after_what_they_depend_on_and_nothing_else(plan, monkeypatch):
    before = set(plan().jobs)
    assert set(plan(tolerance={"latency": "0.2"}, gate=["leak"], explain="no").jobs) == before
    assert before.isdisjoint(plan(threads="2").jobs)
    assert {path.split("/")[1] for path in set(plan(leak={"budget_s": "1"}).jobs) - before} == {"leak"}
    monkeypatch.setattr(machine, "cpu", lambda: "another")
    monkeypatch.setattr(build, "_this_machine", build._this_machine.__wrapped__)  # a real process asks only once
    assert before.isdisjoint(plan().jobs)


def test_a_cluster_job_asks_for_headroom_over_its_limits_and_for_more_when_retried(plan):
    slurm = {"account": "lab", "cpu_partition": "c", "gpu_partition": "g", "gpu_model": "a100"}
    made = plan(True, slurm=slurm, limits={"memory_mb": "4000", "timeout_s": "3000"})
    for job in made.jobs.values():
        first, third = (resources.of(made, job, attempt) for attempt in (1, 3))
        assert first["mem_mb"] > 4400
        assert first["runtime"] > 50
        assert (third["mem_mb"], third["runtime"]) == (4 * first["mem_mb"], 4 * first["runtime"])
        placed = (first["slurm_partition"], first["gpu"], first.get("gpu_model"))
        assert placed == (("g", 1, "a100") if job.on_cuda else ("c", None, None))
        assert ("slurm_extra" in first) == (job.kind == "latency" and not job.on_cuda)
    shared = plan(True, slurm={"exclusive": "false"})
    assert not any("slurm_extra" in resources.of(shared, job, 1) for job in shared.jobs.values())
