"""Whole hunts on real releases."""

import shutil
import signal

import onnx
import pytest

from support import cluster as private
from support.workdir import BIN, planted, wait_for

REDUCTIONS = ["hunt", "opencv==4.7", "opencv==4.8", "--operators", "ReduceMean,relu", "--operators", "Mish"]
QUICK = ["--config", "explain=false", "hunt={shards: 1}"]


@pytest.fixture(scope="module")
def hunted(shared_work):
    shared_work.printed = shared_work.inferdiff(*REDUCTIONS, "--budget", "4", *QUICK, expect=(1,)).stdout
    return shared_work


def cells(work, operator):
    return work.report["hunt"]["maps"][0]["cells"][operator]


def test_it_finds_a_real_crash_and_the_ordinary_judge_confirms_it(hunted):
    [cause] = [cause for cause in hunted.report["hunt"]["causes"] if cause["aspect"] == "status"]
    assert (cause["operators"], cause["baseline"], cause["candidate"]) == (["ReduceMean"], "4.7", "4.8")
    finding = hunted.finding("status", id=cause["finding"])
    assert finding["verdict"] == "regressed"
    assert hunted.case("4.8", model=finding["model"])["status"] == "crashed"
    assert cause["finding"] in hunted.printed
    assert "This run fails (exit code 1)." in hunted.printed
    model = onnx.load(hunted / cause["model"])
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node if node.op_type != "Constant"] == ["ReduceMean"]
    given, reduced = cause["steps"]
    assert (given["detail"][:8], reduced["operator"], reduced["takes"]) == ("float32[", "ReduceMean", [0])


def test_the_map_tells_a_regression_from_no_difference_and_from_no_support(hunted):
    assert cells(hunted, "ReduceMean") == ["runs", "regressed"]
    assert cells(hunted, "Relu") == ["runs", "no_difference"]
    assert hunted.report["hunt"]["operators_covered"] == 3
    named = {name for cause in hunted.report["hunt"]["causes"] for others in cause["also"] for name in others}
    assert all(cells(hunted, name)[-1] in ("regressed", "differs") for name in named)


def test_the_same_hunt_again_searches_nothing_and_a_larger_budget_continues_it(hunted):
    [before] = hunted.results("search")
    hunted.inferdiff(*REDUCTIONS, "--budget", "4", *QUICK, expect=(1,))
    assert hunted.results("search") == [before]
    hunted.inferdiff(*REDUCTIONS, "--budget", str(before["spent_s"] + 0.3), *QUICK, expect=(1,))
    [after] = hunted.results("search")
    assert before["tried"] < after["tried"] < 1.5 * before["tried"]
    assert hunted.report["hunt"]["tried"] == after["tried"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["opencv==4.7", "opencv==4.8", "--operators", "Convv"], "Did you mean `Conv`?"),
        (["opencv==4.7", "opencv==4.8", "--budget", "soon"], "hunt.budget_s"),
        (["opencv==4.7"], "a hunt compares versions, and this has only one"),
    ],
)
def test_bad_input_is_named(work, arguments, message):
    assert message in work.inferdiff("hunt", *arguments, expect=(2,)).stderr


def configure(work, fault, budget_s=4, operators=("Relu", "Add"), shards=1):
    versions = [{"name": "plain", "version": "1.19"}, planted("other", fault)]
    hunt = {"budget_s": budget_s, "operators": operators, "shards": shards}
    return work.configure(frameworks={"onnxruntime": versions}, hunt=hunt)


@pytest.mark.slow
def test_identical_builds_give_no_cause_and_a_config_needs_no_models(work):
    configure(work, "nothing", 10, []).inferdiff("run", expect=(0, 3))
    assert work.report["hunt"]["causes"] == []
    assert work.report["hunt"]["operators_covered"] >= 150
    assert cells(work, "Relu") == ["runs", "no_difference"]
    assert cells(work, "RandomNormal") == ["not_tried", "not_tried"]
    assert cells(work, "Attention") == ["not_supported", "not_supported"]


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.parametrize(("fault", "aspect"), [("malloc=2000", "leak"), ("slower=2", "latency")])
def test_a_planted_leak_and_a_planted_slowdown_are_found(work, fault, aspect):
    configure(work, fault, operators=["Sigmoid"]).inferdiff("run", expect=(1,))
    causes = work.report["hunt"]["causes"]
    assert {(cause["aspect"], *cause["operators"]) for cause in causes} == {(aspect, "Sigmoid")}
    if aspect == "latency":
        assert work.finding(aspect, id=causes[0]["finding"])["confidence"] > 0.9999


@pytest.mark.slow
def test_a_version_that_cannot_be_searched_is_no_pass(work):
    printed = work.inferdiff("hunt", "opencv==4.7", "opencv==4.8", "--target", "cuda", expect=(3,)).stdout
    assert "The hunt is incomplete" in printed
    assert "was not searched" in printed


@pytest.mark.slow
def test_a_stopped_hunt_resumes(work):
    process = configure(work, "nothing", 600).start(command=[BIN / "inferdiff", "run"])
    wait_for(lambda: work.results("search"))
    process.send_signal(signal.SIGINT)
    process.wait(60)
    [stopped] = work.results("search")
    configure(work, "nothing", stopped["spent_s"] + 0.2).inferdiff("run", expect=(0, 3))
    assert stopped["tried"] < work.report["hunt"]["tried"] < 1.5 * stopped["tried"]


@pytest.mark.slow
def test_a_cause_shows_in_its_reproducer_and_bisects(hunted):
    [cause] = [cause for cause in hunted.report["hunt"]["causes"] if cause["aspect"] == "status"]
    hunted.inferdiff("reproduce", cause["finding"])
    assert list((hunted / "reproducers").glob("*/reproduce.py"))
    found = hunted.inferdiff("bisect", cause["model"], "opencv", "4.6", "4.8", "--aspect", "status", expect=(0, 1))
    assert "4.8.0" in found.stdout


@pytest.mark.slow
def test_a_suspects_model_that_was_deleted_is_searched_for_again(hunted):
    [cause] = [cause for cause in hunted.report["hunt"]["causes"] if cause["aspect"] == "status"]
    shutil.rmtree((hunted / cause["model"]).parent)
    hunted.inferdiff(*REDUCTIONS, "--budget", "4", *QUICK, expect=(1,))
    assert all((hunted / cause["model"]).exists() for cause in hunted.report["hunt"]["causes"])


@pytest.mark.slow
@pytest.mark.alone
def test_on_slurm_each_shard_is_a_job(program, work):
    with private.started(program) as cluster:
        cluster.adopt(work).inferdiff(
            *REDUCTIONS, "--budget", "4", "-C", "explain=false", "hunt={shards: 2}", *private.PROFILE, expect=(1,)
        )
        jobs = cluster.jobs(work, JobState="COMPLETED")
    assert sum("rule_search" in job["Comment"] for job in jobs) == 2
    assert "status" in {cause["aspect"] for cause in work.report["hunt"]["causes"]}
