"""Runs to points, and points to the steps in them."""

import json

import numpy as np
import pytest

from inferdiff.history import tables
from inferdiff.stats import steps
from support import networks, nights
from support.workdir import planted

NIGHTS = np.arange(20)


def changes(values, noise=0.008, width=0.03):
    values = values + np.random.default_rng(0).normal(0, noise, len(values))
    return steps.changes(values, values - width, values + width, np.log(1.05))


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        (np.zeros(1000), []),
        (0.03 * (NIGHTS >= 8), []),
        (0.2 * (NIGHTS >= 12), ["step"]),
        (0.01 * NIGHTS, ["drift"]),
        (0.01 * NIGHTS + 0.2 * (NIGHTS >= 12), ["drift", "step"]),
    ],
)
def test_a_step_and_a_drift_are_each_named_once_and_noise_never(values, kinds):
    found = changes(values)
    assert [change.kind for change in found] == kinds
    assert all((one.at, one.size) == (12, pytest.approx(0.2, abs=0.03)) for one in found if one.kind == "step")


def test_one_night_that_lies_apart_counts_only_if_it_was_measured_well():
    assert [change.at for change in changes(0.2 * (NIGHTS == 19))] == [19]
    assert changes(0.2 * (NIGHTS == 19), width=0.3) == []


def test_a_slower_inference_is_one_step_and_another_baseline_starts_anew():
    runs = [nights.run(at, 1.3 if at >= 4 else 1) for at in range(8)]
    runs += [nights.run(at, 1, baseline="2.0") for at in range(8, 12)]
    assert [(step.run, step.aspect, step.ratio) for step in tables.History(runs).steps] == [
        (runs[4].id, "latency", 1.3)
    ]


def test_only_a_run_that_measured_adds_a_point_and_the_page_names_the_change(work):
    work.configure(
        frameworks={"onnxruntime": ["1.19", planted("nightly", "waits")]},
        models={"m": networks.tiny()},
        probes=["outputs"],
    )
    work.inferdiff("run")
    assert "Nothing had to be measured again" in work.inferdiff("run").stdout
    work.update(tolerance={"latency": 0.2}).inferdiff("run")
    work.update(frameworks={"onnxruntime": ["1.19", planted("nightly", "segfault")]}).inferdiff("run", expect=[1])
    work.inferdiff("clean", "--results")
    history = json.loads(work.inferdiff("history", "--json").stdout)
    assert [run["id"] for run in history["runs"]][1:] == [work.report["run"]["id"]]
    assert [(step["aspect"], step["run"]) for step in history["steps"]] == [("status", work.report["run"]["id"])]
    sentence = f"m: status regressed in run {work.report['run']['id']} (ONNX Runtime 1.19.2"
    assert sentence in work.inferdiff("history").stdout
    assert sentence in (work / "reports/report.html").read_text()
