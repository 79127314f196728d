"""The costs of a workaround, from timings with known ratios."""

from types import SimpleNamespace

import pytest

from inferdiff.diagnose.workarounds import recovery
from inferdiff.diagnose.workarounds.record import UNCHANGED, Trial, Trials
from inferdiff.probes.memory.record import Memory, MemoryRun
from inferdiff.records.finding import Finding
from inferdiff.records.measurement import Snapshot
from inferdiff.records.timing import Process, Timing
from inferdiff.records.tolerance import Tolerance

MIB = 1 << 20


def timing(latencies):
    rounds = [{label: Process(1, 1, turns_s=[[seconds]] * 5) for label, seconds in latencies.items()}] * 8
    return Timing(versions={}, schedule="inferences", rounds=rounds, budget_s=1, wall_s=1, warnings=[])


def runs(peak_mib, count=3):
    return [MemoryRun({"load": Snapshot(0, peak_mib * MIB + at * 4096, 0, 0, 1, 1)}, []) for at in range(count)]


def workaround(report_timing, peak_mib=800):
    baseline, candidate = (
        SimpleNamespace(
            label=label,
            tolerance=Tolerance(),
            record=lambda kind, whole=True, peak=peak: {
                Memory: SimpleNamespace(runs=runs(peak)),
                Timing: report_timing,
            }.get(kind),
        )
        for label, peak in (("old", 600), ("new", 2000))
    )
    names = {"id": "1", "model": "m", "framework": "opencv", "target": "cpu", "baseline": "4.5", "candidate": "4.8"}
    finding = Finding(**names, aspect="peak_memory", verdict="regressed", ratio=2000 / 600, summary="")
    trial = Trial("winograd", False, promising=True, memory=runs(peak_mib, count=1))
    tried = Trials(trials=[trial], timing=timing({UNCHANGED: 0.020, trial.label: 0.030}))
    return recovery.find(finding, tried, baseline, candidate)


def test_a_cost_is_stated_against_the_users_baseline():
    [found] = workaround(timing({"old": 0.010, "new": 0.007}))
    assert found.summary.startswith("Turning winograd off recovers most (86%) of it: peak memory 800 MiB.")
    assert "Against 4.5, latency is 1.05× (between" in found.summary
    assert (found.baseline_ratios["latency"], found.ratios["latency"]) == pytest.approx((1.05, 1.5))


def test_a_cost_names_the_other_version_where_the_baseline_was_not_timed():
    [found] = workaround(None)
    assert "Against 4.8 without it, latency is 1.50×" in found.summary
    assert "latency" not in found.baseline_ratios


def test_a_switch_that_recovers_little_is_not_offered():
    assert workaround(None, peak_mib=1700) == []
