import pytest

from inferdiff.config.schema import Acceptance, Config
from inferdiff.gate import accept
from inferdiff.gate import outcome as gate
from inferdiff.plan.checks import gate_of
from inferdiff.records.finding import Case, Finding, Findings
from inferdiff.records.settings import Sources

LINE = {"model": "m", "framework": "onnxruntime", "target": "cpu"}
VERSIONS = ["1.10", "1.19", "1.23.2"]


def finding(aspect, verdict="regressed", baseline="1.10", candidate="1.23.2", **more):
    return Finding(
        id=aspect, aspect=aspect, verdict=verdict, baseline=baseline, candidate=candidate, summary="", **LINE, **more
    )


def findings(*found, missing=()):
    cases = [
        Case(
            version=version,
            requested=False,
            status="unavailable" if version in missing else "ok",
            results={"latency": ""},
            **LINE,
        )
        for version in VERSIONS
    ]
    sound = [
        finding(aspect, "same", baseline)
        for aspect in ("status", "latency")
        for baseline in VERSIONS[:2]
        if (aspect, baseline) not in {(one.aspect, one.baseline) for one in found}
    ]
    return Findings(
        inferdiff="", command="", config=Sources(), versions={"onnxruntime": VERSIONS}, inputs={},
        cases=cases, findings=[*sound, *found], side_by_side=[],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("found", "named", "code"),
    [
        (finding("latency", "inconclusive"), None, 3),
        (finding("latency", "inconclusive", no_worse=True), None, 0),
        (finding("latency_p99"), None, 1),
        (finding("cpu_time"), None, 1),
        (finding("latency_p99", "inconclusive"), None, 0),
        (finding("latency_p99", "inconclusive"), ["latency_p99"], 3),
        (finding("latency_p99"), ["latency"], 0),
        (finding("load_time"), None, 0),
    ],
)
def test_the_gate_asks_whether_it_is_worse(found, named, code):
    assert gate.outcome(findings(found), gate_of(Config(gate=named))).exit_code == code


def test_a_targets_baseline_is_the_oldest_version_that_can_be_had_on_it():
    later = finding("latency", baseline="1.19")
    assert gate.outcome(findings(later), gate_of(Config(gate=None))).exit_code == 0
    assert gate.outcome(findings(later, missing=["1.10"]), gate_of(Config(gate=None))).exit_code == 1


@pytest.mark.parametrize(
    ("aspect", "rule", "accepted", "warning"),
    [
        ("outputs", {"version": "1.23"}, True, None),
        ("outputs", {"version": "1.2"}, False, "matches no regression"),
        ("outputs", {"version": "1.19"}, False, "matches no regression"),
        ("outputs", {"up_to": 0.5}, False, "differ in another way"),
        ("outputs", {}, True, "Add `version: 1.23"),
        ("leak", {"up_to": 2}, False, "no ratio"),
        ("latency", {"up_to": 0.5}, False, "1.5 allows 50% more"),
        ("latency", {"up_to": 1.1}, False, None),
    ],
)
def test_an_acceptance_can_name_a_version_and_one_without_effect_is_warned_of(aspect, rule, accepted, warning):
    found = findings(finding(aspect, ratio=1.3 if aspect == "latency" else None))
    warnings = accept.mark(found, Config(accept=[Acceptance(model="m", aspect=aspect, reason="known", **rule)]))
    assert bool(found.findings[-1].accepted) == accepted
    assert [warning in said for said in warnings] == [True] * bool(warning)


def test_an_accepted_slowdown_covers_the_cpu_time_that_it_brings_but_not_a_worse_tail():
    found = findings(
        finding("latency", ratio=1.3),
        finding("cpu_time", ratio=1.32, tolerance=0.1),
        finding("latency_p99", ratio=8, tolerance=0.5),
    )
    accept.mark(found, Config(accept=[Acceptance(model="m", aspect="latency", reason="known")]))
    assert [bool(one.accepted) for one in found.findings[-3:]] == [True, True, False]
