"""Faults that a gate can miss, planted in the real ONNX Runtime and run through the real commands."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from support import networks
from support.workdir import MIB, faulty

SHORT = {"leak": {"budget_s": 2}, "timing": {"budget_s": 2}}


def upgrade(work, *versions, model=None, **config):
    models = {"m": {"path": networks.tiny(["n", 16])} | (model or {})}
    config = {"probes": ["outputs"]} | SHORT | config
    return work.configure(frameworks={"onnxruntime": list(versions)}, models=models, **config)


def answers(work):
    return {check["aspect"]: check["answer"] for check in work.report["checks"]}


def junit(work):
    return ElementTree.parse(work / "reports/junit.xml").find("testsuite").attrib


def test_a_candidate_that_aborts_fails_a_gate_on_outputs_alone(work):
    upgrade(work, "1.19", faulty("new", "abort"), gate=["outputs"])
    assert "No, stay on 1.19. new (1.19.2) crashes on m." in work.inferdiff("run", expect=[1]).stdout
    assert answers(work) == {"status": "failed", "outputs": "failed"}
    assert junit(work)["failures"] == "2"
    work.update(accept=[{"model": "m", "aspect": "status", "reason": "known"}]).inferdiff("check")


def test_an_aspect_that_the_gate_names_needs_its_probe(work):
    done = upgrade(work, "1.10", "1.19", gate=["latency", "leak"]).inferdiff("run", expect=[3])
    assert done.stderr.index("`latency` will get no answer") < done.stderr.index("outputs of m")
    assert answers(work) == {"status": "passed", "latency": "inconclusive", "leak": "inconclusive"}
    assert "the probe `leak` does not run" in work.inferdiff("check", expect=[3]).stdout
    for gate in (["gpu_memory"], ["outputs", "max_batch"]):
        work.update(gate=gate).inferdiff("check", expect=[3])
    work.update(gate=["outputs", "gpu_memory"]).inferdiff("check")
    assert "no regression in 2 checks" in work.update(gate=None).inferdiff("check").stdout
    assert "Nothing can fail" in work.update(gate=[]).inferdiff("run").stdout
    assert "nothing can fail" in work.inferdiff("check").stdout


def test_a_version_that_fails_again_is_judged_against_the_one_that_ran(work):
    upgrade(work, faulty("old", "raise"), "1.19", faulty("new", "raise"))
    said = work.inferdiff("run", expect=[1]).stdout
    assert "No, stay on 1.19" in said
    assert "Yes" not in said
    assert {check["baseline"] for check in work.report["checks"]} == {"1.19"}


@pytest.mark.parametrize(
    ("baseline", "candidate"),
    [
        (faulty("old", "abort", "threads == 2"), faulty("new", "negate")),
        (faulty("old", "abort", "rows == 2"), faulty("new", "negate", "width == 17")),
        (faulty("old", "abort", "rows == threads == 2"), faulty("new", "negate", "rows == 2")),
    ],
    ids=["at two threads", "at another shape", "at both"],
)
def test_a_failure_of_the_baseline_removes_that_comparison_and_no_other(work, baseline, candidate):
    model = {"path": networks.tiny(["n", "width"]), "inputs": {"x": [1, 16]}}
    upgrade(work, baseline, candidate, model=model).inferdiff("run", expect=[1])
    assert (answers(work), work.case("old")["status"]) == ({"status": "passed", "outputs": "failed"}, "ok")


def with_samples(work, count, *versions, **config):
    for rows in range(1, count + 1):
        np.save(work / f"{rows}.npy", np.ones((rows, 16), np.float32))
    return upgrade(work, *versions, model={"samples": "*.npy"}, **config)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_sample_that_crashes_the_baseline_hides_no_other_sample(work, rows):
    versions = faulty("old", "abort", f"rows == {rows}"), faulty("new", "negate", "rows in (2, 4)")
    with_samples(work, 4, *versions).inferdiff("run", expect=[1])
    assert "2 of 4 samples differ" in work.finding("outputs")["summary"]
    assert work.case("old")["message"].startswith(f"On sample {rows}.npy: SIGABRT")


def test_a_sample_that_fails_on_both_versions_is_no_regression(work):
    with_samples(work, 4, faulty("old", "raise", "rows == 3"), faulty("new", "raise", "rows == 3")).inferdiff("run")
    assert "identical on 3 samples" in work.finding("outputs")["summary"]


def test_samples_that_were_never_reached_are_no_pass(work):
    with_samples(work, 7, faulty("old", "abort", "2 <= rows <= 5"), "1.19").inferdiff("run", expect=[3])
    assert "2 inputs did not run" in work.finding("outputs")["summary"]


@pytest.mark.parametrize("fault", ["raise", "negate"])
def test_where_the_first_version_fails_the_next_one_is_the_baseline(work, fault):
    versions = faulty("a", "raise", "rows == 2"), "1.19", faulty("c", fault, "rows == 2")
    with_samples(work, 2, *versions).inferdiff("run", expect=[1])
    assert {check["baseline"] for check in work.report["checks"] if check["answer"] == "failed"} == {"1.19"}


@pytest.mark.parametrize(
    ("middle", "last", "exit_code"),
    [(("raise", "rows == 3"), ("negate", "rows == 2"), 1), (("negate", "rows == 1"), ("negate", "False"), 0)],
)
@pytest.mark.slow
def test_a_later_version_is_the_baseline_just_where_the_first_fails(work, middle, last, exit_code):
    versions = faulty("a", "raise", "rows == 2"), faulty("b", *middle), faulty("c", *last)
    with_samples(work, 3, *versions).inferdiff("run", expect=[exit_code])


def test_a_random_model_is_known_as_one_though_its_first_sample_fails(work):
    draw = "assert rows != 1; outputs[0][:] = np.random.default_rng().normal(size=x.shape)"
    with_samples(work, 3, faulty("old", draw), faulty("new", f"{draw} * 0")).inferdiff("run", expect=[1])
    assert "has a root mean square of 0 in place of" in work.finding("outputs")["summary"]


@pytest.mark.parametrize(("fault", "words"), [("hang", "times out"), ("bad_alloc", "runs out of memory")])
def test_a_failure_at_the_second_shape_is_a_regression_that_names_it(work, fault, words):
    upgrade(work, "1.19", faulty("new", fault, "rows == 2"), limits={"timeout_s": 1})
    work.inferdiff("run", expect=[1])
    assert f"it now {words} at the shape [2, 16]" in work.finding("status")["summary"]
    assert "on 1 shape" in work.finding("outputs")["summary"]


@pytest.mark.parametrize(
    ("fault", "aspect", "words"),
    [
        (faulty("new", "zero_rows", "rows >= 4"), "outputs", "at batch"),
        (faulty("new", "hang", "rows == 8"), "status", "times out at batch 8"),
        (faulty("new", "spike", "rows == 4"), "peak_memory", "rose at batch 4"),
    ],
    ids=["wrong rows", "a hang", "a peak"],
)
def test_what_the_sweep_meets_is_gated(work, fault, aspect, words):
    limits = {"timeout_s": 1 if aspect == "status" else 60}
    upgrade(work, "1.19", fault, model={"batches": [1, 4, 8]}, limits=limits).inferdiff("run", expect=[1])
    assert answers(work)[aspect] == "failed"
    assert words in work.finding(aspect)["summary"]


@pytest.mark.slow
def test_accepting_a_smaller_largest_batch_accepts_running_out_of_memory_there(work):
    upgrade(work, "1.19", faulty("new", "bad_alloc", "rows == 8"), model={"batches": [4, 8]}).inferdiff(
        "run", expect=[1]
    )
    accept = {"model": "m", "aspect": "max_batch", "reason": "we use 4"}
    work.update(accept=[accept | {"up_to": 0.5}]).inferdiff("check")
    work.update(accept=[accept | {"up_to": 0.9}]).inferdiff("check", expect=[1])


@pytest.mark.parametrize(("probe", "when"), [("leak", "over many"), ("latency", "while it was timed")])
def test_a_peak_in_every_fiftieth_call_counts_whichever_probe_met_it(work, probe, when):
    versions = "1.19", faulty("same", "spike", "calls % 50 == 0"), faulty("new", "spike", "calls % 50 == 0")
    budgets = {"leak": {"budget_s": 6}, "timing": {"budget_s": 8}}  # enough to meet it twice
    upgrade(work, *versions, probes=["memory", probe], gate=["peak_memory"], **budgets).inferdiff("run", expect=[1])
    finding = work.finding("peak_memory", baseline="1.19", candidate="new")
    assert f"rose {when}" in finding["summary"]
    assert (finding["ratio"] - 1) * work.case("1.19")["peak_memory_bytes"] == pytest.approx(200 * MIB, rel=0.15)
    assert work.finding("peak_memory", baseline="same")["verdict"] == "same"


@pytest.mark.parametrize("command", ["inferdiff", "snakemake"])
def test_no_report_passes_for_a_run_that_failed(work, command):
    upgrade(work, "1.10", "1.19").inferdiff("run")
    green = (work / "reports/findings.json").read_bytes()
    work.update(frameworks={"onnxruntime": ["1.10", "1.99"]})
    assert "frameworks: has changed since the last report" in work.inferdiff("check", expect=[2]).stderr
    work.inferdiff("run", expect=[2]) if command == "inferdiff" else work.snakemake(expect=[1, 2])
    work.update(frameworks={"onnxruntime": ["1.10", "1.19"]})
    assert "gave no verdict" in work.inferdiff("check", expect=[2]).stderr
    assert junit(work)["errors"] == "1"
    for path in (work / "reports").iterdir():
        assert "pass" not in path.read_text()
    assert "no release 1.99" in (work / "reports/summary.md").read_text()
    assert not (work / "reports/findings.json").exists()

    work.inferdiff("compare", "m.onnx", "onnxruntime==1.19", "--probes", "outputs")
    work.inferdiff("check", expect=[2])
    work.inferdiff("run")
    first, *_, last = sorted(work.path.glob("results/runs/*/findings.json"))
    assert (first.read_bytes(), json.loads(last.read_text())) == (green, work.report)
    assert work.report["run"]["id"] == last.parent.name
    assert work.case("1.19")["measured"] <= work.report["run"]["started"]


def test_a_timeout_is_confirmed_and_is_tried_again_on_the_next_run(work):
    once = "not exists('hangs')"
    upgrade(work, "1.19", faulty("new", "hang", once), limits={"timeout_s": 1}).inferdiff("run")
    assert "ran when alone" in work.case("new")["warnings"][0]
    (work / "busy").touch()
    upgrade(work, "1.19", faulty("new", "hang", "exists('busy')"), limits={"timeout_s": 1}).inferdiff("run", expect=[1])
    (work / "busy").unlink()
    work.inferdiff("run")


def test_a_timing_repeats_a_round_in_which_a_version_hung_once(work):
    upgrade(work, "1.19", faulty("new", "hang", "not exists('hangs')"), probes=["latency"], gate=["status"])
    work.update(limits={"timeout_s": 1}).inferdiff("run")
    assert work.case("new")["latency_s"] > 0


@pytest.mark.parametrize("explain", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_after_a_hang_later_waits_follow_the_baseline(work, explain):
    upgrade(work, "1.19", faulty("new", "hang"), probes=["outputs", "memory"], explain=explain)
    work.update(limits={"timeout_s": 4}).inferdiff("run", "--cores", "1", expect=[1])
    messages = [result["message"] for probe in ("outputs", "memory") for result in work.results(probe)]
    assert sum("more than 2 s (far longer than usual" in str(message) for message in messages) == 2
    logs = "".join(path.read_text() for path in work.path.glob("results/logs/**/*.log"))
    assert logs.count("more than 4 s") == 1
    assert bool(work.finding("status")["layers"]) == explain


@pytest.mark.slow
def test_a_hang_never_cuts_short_a_load_that_the_version_has_finished_before(work):
    slow = faulty("old", "hang", "rows == threads == 2")
    slow["env"]["LOAD_S"] = 2.5
    upgrade(work, slow, faulty("new", "negate"), limits={"timeout_s": 4}).inferdiff("run", expect=[1])
    assert work.case("old")["status"] == "ok"


def test_a_peak_that_was_met_once_is_inconclusive(work):
    upgrade(work, "1.19", faulty("new", "spike", "calls == 100"), probes=["memory", "leak"], gate=["peak_memory"])
    assert "but only once" in work.inferdiff("run", expect=[3]).stdout


def test_up_to_holds_for_the_largest_peak_of_any_probe(work):
    accept = [{"model": "m", "aspect": "peak_memory", "up_to": 6, "reason": "there is room"}]
    upgrade(work, "1.19", faulty("new", "spike"), probes=["memory"], accept=accept).inferdiff("run")
    work.config["models"]["m"]["batches"] = [2]
    assert "It rose further at batch 2" in work.update().inferdiff("run", expect=[1]).stdout


@pytest.mark.slow
def test_up_to_holds_for_a_peak_that_was_met_once_beside_a_smaller_sure_one(work):
    accept = [{"model": "m", "aspect": "peak_memory", "up_to": 3, "reason": "there is room"}]
    fault = faulty("new", "np.ones((60 if rows == 4 else 400) << 20, np.uint8)", "rows == 4 or calls == 100")
    upgrade(work, "1.19", fault, model={"batches": [4]}, probes=["memory", "leak"], gate=["peak_memory"], accept=accept)
    assert "It rose further over many" in work.inferdiff("run", expect=[1]).stdout


def test_a_model_that_needs_a_hint_stops_no_other_and_is_asked_once(work):
    nodes = [networks.node("Add", ["audio", "state"], "y")]
    nodes += [networks.node("Reshape", ["y", "only"], "z")]  # No size that is tried has 77 values.
    vague = networks.network(nodes, {"audio": ["a", "b"], "state": [2, "c", "b"]}, {"only": np.array([2, 77])})
    upgrade(work, "1.19", faulty("new", "negate", "exists('broken')"))
    work.configure(**work.config | {"models": {"m": "m.onnx", "vague": vague}})
    done = work.inferdiff("run", expect=[3])
    assert "--shape audio=1,SIZE --shape state=2,SIZE,SIZE" in done.stderr
    assert done.stdout.count("Add `inputs: {audio: {shape: [1, SIZE]}, state: ") == 1
    assert work.finding("outputs", model="m")["verdict"] == "same"
