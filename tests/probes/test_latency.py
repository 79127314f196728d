import re

import pytest

from inferdiff.system.conditions import describe
from support import networks, workloads
from support.neighbours import neighbours
from support.workdir import planted, slowed


@pytest.mark.alone
@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_planted_slowdown_is_found_and_a_slow_start_is_not_one(work, threads):
    versions = [planted("base", "slower=0"), planted("warming", "slow_start=40"), planted("slow", "slower=0.6")]
    work.configure(
        frameworks={"onnxruntime": versions},
        # On some CPUs the planted wait costs the next inference 0.25 ms, which would show in a smaller model.
        models={"m": networks.convolutions(8, side=64, channels=32)},
        probes=["latency"],
        threads=threads,
        tolerance={"latency": 0.3, "startup_floor_s": 0.1, "latency_p99": 9},
        timing={"budget_s": 25},
    ).snakemake()
    slow = work.finding("latency", baseline="base", candidate="slow")
    assert slow["verdict"] == "regressed"
    assert slow["ratio"] == pytest.approx(1.6, rel=0.15)
    assert work.finding("latency", candidate="warming")["verdict"] != "regressed"
    case = work.case("base")
    assert slow["ratio"] == pytest.approx(work.case("slow")["latency_s"] / case["latency_s"])
    assert case["cpu_time_s"] > case["latency_s"] / 2


@pytest.mark.alone
def test_beside_busy_neighbours_a_copy_passes_and_more_work_or_a_sleep_does_not(work):
    versions = [slowed("base"), slowed("copy"), slowed("work", share=0.4), slowed("sleep", sleep=0.4)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions(6, 56, 64)})
    work.update(probes=["latency"], tolerance={"latency": 0.15, "latency_p99": 9, "startup_floor_s": 5})
    with neighbours():
        printed = work.inferdiff("run", expect=[1]).stdout
    found = {name: work.finding("latency", baseline="base", candidate=name) for name in ("copy", "work", "sleep")}
    assert found["copy"]["no_worse"]
    for name in ("work", "sleep"):
        assert (found[name]["verdict"], found[name]["ratio"]) == ("regressed", pytest.approx(1.4, abs=0.15))
    assert "waited for a core is left out" in printed
    [timing] = work.results("latency")
    assert all(process["pace"] for process in timing["rounds"][0].values())
    for finding in (one for one in work.report["findings"] if one["aspect"] == "latency"):
        before, after = map(float, re.search(r": ([\d.]+) ms → ([\d.]+) ms", finding["summary"]).groups())
        assert after / before == pytest.approx(finding["ratio"], rel=0.011)
    for case in work.report["cases"]:
        assert case["throughput_per_s"] * case["latency_s"] == pytest.approx(1)


@pytest.mark.alone
@pytest.mark.slow
def test_a_wait_behind_a_thread_that_each_call_starts_counts(work):
    versions = [slowed("base"), slowed("crowded", beside=20_000)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions(16, 56, 64)})
    work.update(probes=["latency"], gate=["latency"], threads=2, tolerance={"latency": 0.1})
    work.inferdiff("run", expect=[1])
    assert work.finding("latency")["verdict"] == "regressed"


@pytest.mark.alone
def test_a_cost_in_one_early_call_neither_raises_an_alarm_nor_hides_a_slowdown(work):
    versions = [slowed("base"), slowed("once", once=4), slowed("slow", share=0.6)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions(4, 56, 32)})
    work.update(probes=["latency"], tolerance={"latency": 0.25, "startup_floor_s": 5}).snakemake()
    assert work.finding("latency", baseline="base", candidate="once")["no_worse"]
    assert work.finding("latency", baseline="once", candidate="slow")["verdict"] == "regressed"


def test_one_slow_sample_of_twenty_is_a_regression(work):
    model = networks.convolutions(4, 56, 32)
    models = {"m": {"path": model, "samples": workloads.one_marked(work / "samples", model)}}
    work.configure(frameworks={"onnxruntime": [slowed("base"), slowed("one", marked=9)]}, models=models)
    work.update(probes=["latency"], gate=["latency"], tolerance={"latency_p99": 99}).inferdiff("run", expect=[1])
    assert work.finding("latency")["ratio"] == pytest.approx(1.45, abs=0.2)


def test_each_round_is_a_start_of_python_with_a_layout_of_its_own(work):
    """Else a lucky alignment would repeat in every round, and pass for a change of speed."""
    versions = [planted("placed", "address=50000"), planted("other", "slower=0")]
    work.configure(
        frameworks={"onnxruntime": versions},
        models={"m": networks.tiny()},
        probes=["latency"],
        tolerance={"latency": 0.5, "startup_floor_s": 5},
    ).snakemake()
    [timing] = work.results("latency")
    addresses, starts = zip(*map(str.split, (work / "addresses").read_text().splitlines()), strict=True)
    assert len(set(starts)) == len(timing["rounds"]) >= 6
    assert len({int(address) % 4096 for address in addresses}) >= 3


@pytest.mark.alone
def test_a_spent_budget_is_inconclusive_and_its_command_adds_to_the_stored_rounds(work):
    versions = ["1.19", {"name": "copy", "version": "1.19"}]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["latency"])
    work.update(timing={"budget_s": 0.2}).inferdiff("run", expect=[3])
    finding, [before] = work.finding("latency"), work.results("latency")
    assert (finding["verdict"], finding["no_worse"], finding["interval"]) == ("inconclusive", False, None)
    command = finding["command"].replace('"budget_s": 1}', '"budget_s": 30}')
    work.call(["sh", "-c", f"PATH=$0:$PATH; {command}", work.bin], expect=[0, 3])
    [after] = work.results("latency")
    assert after["rounds"][0] == before["rounds"][0]
    assert len(after["rounds"]) >= 6


def test_one_command_settles_a_leak_and_models_with_budgets_of_their_own(work):
    models = {
        name: {"path": networks.tiny(), "timing": {"budget_s": 0.1, "pause_s": pause_s}}
        for name, pause_s in (("plain", 0), ("pausing", 0.001))
    }
    work.configure(frameworks={"onnxruntime": ["1.19", planted("copy", "slower=0")]}, models=models)
    work.update(probes=["latency", "leak"], leak={"budget_s": 0.001}, tolerance={"latency": 9, "cpu_time": 9})
    printed = work.inferdiff("run", expect=[3]).stdout
    open_ones = {(one["model"], one["aspect"]) for one in work.report["checks"] if one["answer"] == "inconclusive"}
    assert open_ones == {(name, aspect) for name in models for aspect in ("latency", "leak")}
    [command] = re.findall(r"To decide, measure for longer: `?([^`\n]*)", printed)
    work.call(["sh", "-c", f"PATH=$0:$PATH; {command}", work.bin], expect=[0])
    assert sorted(timing["pause_s"] for timing in work.results("latency")) == [0, 0.001]


@pytest.mark.alone
def test_a_delay_in_every_25th_inference_is_a_regression_of_the_tail_and_of_the_total_time(work):
    versions = [slowed("base"), slowed("stalling", every=25)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions(4, 56, 32)})
    work.update(probes=["latency"], tolerance={"latency": 0.3}).inferdiff("run", expect=[1])
    assert (work.finding("latency_p99")["verdict"], work.finding("latency")["verdict"]) == ("regressed", "regressed")
    case = work.case("stalling")
    assert case["latency_p99_s"] > 0.08
    assert case["latency_s"] > work.case("base")["latency_s"] + 0.002


@pytest.mark.slow
def test_a_delay_does_not_pass_for_a_slow_model_and_end_the_round_that_looks_for_delays(work):
    versions = [slowed("base"), slowed("stalling", every=10)]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.convolutions(20, 64, 32)})
    tolerance = {"latency": 3, "latency_p99": 99, "startup_floor_s": 5}
    work.update(probes=["latency"], tolerance=tolerance, timing={"budget_s": 300}).snakemake()
    [timing] = work.results("latency")
    assert sum(map(len, timing["rounds"][0]["onnxruntime stalling"]["turns_s"])) >= 64


@pytest.mark.alone
def test_with_a_pause_a_pool_that_spins_between_calls_costs_cpu_time(work):
    def spinning(value):
        return {"name": value, "version": "1.19", "options": {"config": {"session.intra_op.allow_spinning": value}}}

    work.configure(frameworks={"onnxruntime": [spinning("0"), spinning("1")]}, models={"m": networks.convolutions()})
    work.update(probes=["latency"], threads=2, timing={"pause_s": 0.03, "budget_s": 15}, tolerance={"latency": 1})
    finding = work.snakemake().finding("cpu_time")
    assert finding["verdict"] == "regressed"
    assert work.case("1")["cpu_time_s"] > 5 * work.case("1")["latency_s"]


def test_a_variant_is_compared_with_its_model_on_each_version_and_is_not_gated(work):
    models = {"small": networks.convolutions(1), "large": {"path": networks.convolutions(8), "variant_of": "small"}}
    work.configure(frameworks={"onnxruntime": ["1.10", "1.19"]}, models=models, probes=["outputs", "latency"])
    work.update(timing={"budget_s": 2}, gate=["outputs"]).inferdiff("run")
    assert len(work.results("latency")) == 1
    assert [(one["variant"], one["version"]) for one in work.report["variants"]] == [
        ("large", "1.10"),
        ("large", "1.19"),
    ]
    for variant in work.report["variants"]:
        found = {finding["aspect"]: finding for finding in variant["findings"]}
        assert (found["outputs"]["verdict"], found["latency"]["baseline"]) == ("regressed", "small")
        assert found["latency"]["ratio"] > 2


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"swapped_bytes": 1 << 30}, "swapped"),
        ({"major_faults": 900}, "disk"),
        ({"stolen": 0.2}, "hypervisor"),
        ({"others": 1.0}, "Other programs"),
        ({"threads": 4}, "4 threads ran on 2 cores"),
        ({"quota": 0.5}, "quota"),
    ],
)
def test_each_disturbance_is_named(change, word):
    quiet = {"threads": 1, "cores": 2, "quota": None, "others": 0.1, "stolen": 0, "swapped_bytes": 0, "major_faults": 0}
    assert describe(**quiet) == []
    [warning] = describe(**quiet | change)
    assert word in warning
