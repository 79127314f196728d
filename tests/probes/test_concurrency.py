"""Faults that show only with several callers, planted in the real ONNX Runtime."""

import pytest

from support import networks
from support.workdir import planted

FUNCTIONS = """
    import asyncio

    import numpy
    import onnxruntime

    session = onnxruntime.InferenceSession("m.onnx")

    def double(line):
        return session.run(None, {"x": numpy.full((1, 16), float(line), "f")})

    async def double_later(line):
        return await asyncio.get_running_loop().run_in_executor(None, double, line)
"""
WORKLOADS = ("m", "double", "double_later")


@pytest.fixture(scope="module")
def run(shared_work):
    functions = {
        name: {"path": f"app.py:{name}", "samples": "lines.txt", "probes": ["outputs"]} for name in WORKLOADS[1:]
    }
    shared_work.write({"app.py": FUNCTIONS, "lines.txt": "1\n2\n3\n4\n5\n"}).configure(
        frameworks={"onnxruntime": [planted(name, f"{name}=0.004") for name in ("waits", "crossed", "lock")]},
        models={"m": {"path": networks.tiny(), "probes": ["outputs", "latency"]}} | functions,
        concurrency=2,
        tolerance={"throughput": 0.3, "latency": 0.3, "latency_p99": 20},
        timing={"budget_s": 20},
    ).inferdiff("run", expect=[1])
    return shared_work


@pytest.mark.parametrize("model", WORKLOADS)
def test_a_lock_around_run_lowers_the_throughput(run, model):
    found = run.finding("throughput", model=model, baseline="waits", candidate="lock")
    assert (found["verdict"], found["ratio"]) == ("regressed", pytest.approx(0.5, abs=0.15))
    assert run.finding("outputs", model=model, baseline="waits", candidate="lock")["verdict"] == "same"
    assert run.case("lock", model=model)["callers"] == 2


def test_a_lock_does_not_slow_a_lone_caller(run):
    assert run.finding("latency", model="m", baseline="waits", candidate="lock")["no_worse"]


@pytest.mark.parametrize("model", WORKLOADS)
def test_answers_that_cross_between_callers_regress_the_outputs(run, model):
    found = run.finding("outputs", model=model, baseline="waits", candidate="crossed")
    assert (found["verdict"], "differed from what a lone caller gets" in found["summary"]) == ("regressed", True)
    assert run.finding("throughput", model=model, baseline="waits", candidate="crossed")["verdict"] != "regressed"


@pytest.mark.parametrize(("framework", "version"), [("opencv", "4.8"), ("openvino", "2024.6")])
def test_callers_of_other_frameworks_get_their_own_answers(work, framework, version):
    work.configure(
        frameworks={framework: [version]}, models={"m": networks.convolutions()}, probes=["outputs"], concurrency=3
    ).inferdiff("run")
    case = work.case(version)
    assert (case["callers"], case["concurrent_per_s"] > 0, case["not_measured"]) == (3, True, {})
    assert "mixed_answers" not in [one["kind"] for one in case["observations"]]
