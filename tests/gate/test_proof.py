"""Any mix of versions, probes, statuses, missing results, `gate` and `accept`, through the real plan and gate.

Only the measurements are made up. Each is sound, worse, of another status, or missing.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inferdiff import locations
from inferdiff.engine import pinning
from inferdiff.files import write_record
from inferdiff.gate import accept, answers, verdicts
from inferdiff.gate.outcome import outcome
from inferdiff.probes.batches.record import Batch
from inferdiff.probes.memory.record import MemoryRun
from inferdiff.probes.registry import ASPECTS, CHOICES, PROBE_OF, PROBES, load_config
from inferdiff.records.hardware import Host
from inferdiff.records.measurement import Attempt, InEffect, Measurement, Origin, Snapshot
from inferdiff.records.model import Prepared
from inferdiff.records.outputs import OutputRun, Tensor
from inferdiff.records.settings import Limits, Sources
from inferdiff.records.timing import Timing
from inferdiff.report import junit, markdown
from inferdiff.worker.tensors import store
from support import simulation

FAILURES = ["failed", "crashed", "timeout", "out_of_memory"]
FATES = st.sampled_from(["sound"] * 24 + ["worse", "worse", "fails at a setting", "unavailable", *FAILURES])
VERSION_FATES = st.sampled_from([None] * 8 + ["failed", "crashed", "unavailable"])
NAMED = st.lists(st.sampled_from(list(ASPECTS)), max_size=3, unique=True)


def snapshot(size):
    return Snapshot(size, size, size, size, 1, 1)


def measurement(kind, subject, fate):
    origin = Origin("", "2026-01-01", Host("", "", 1, 1, ""), None, "", subject, Limits())
    record = kind(origin=origin, in_effect=InEffect(precision="f32"))
    if fate in (*FAILURES, "unavailable"):
        record.status, record.message = fate, "as drawn."
    else:
        record.attempts = {
            "at a setting": Attempt("crashed", "as drawn.") if fate == "fails at a setting" else Attempt()
        }
    return record


def filled(probe, subject, fate):
    record, factor = measurement(PROBES[probe].record, subject, fate), 3 if fate == "worse" else 1
    if record.status != "ok":
        return record
    if probe == "outputs":
        saved = store({"y": np.float32([1, 2]) * factor}, str(locations.TENSORS))
        record.runs = [OutputRun(1, saved["file"], [Tensor(**one) for one in saved["tensors"]])]
    elif probe == "memory":
        record.runs = [MemoryRun({"load": snapshot(factor * 100 << 20)}, [])] * 3
    elif probe == "leak":
        record.inferences = record.loads = [
            (at, snapshot(10**8 + (factor - 1) * at * 10**5)) for at in range(1, 400, 16)
        ]
    elif probe == "batches":
        record.batches = [Batch(1, "ok"), Batch(2, "ok" if factor == 1 else "out_of_memory")]
    return record


def timing(planned, fates):
    versions = {label: measurement(Measurement, one, fates[label]) for label, one in planned.task.subjects.items()}
    alive = [label for label, version in versions.items() if version.status == "ok"]
    round_ = {label: simulation.process(0.03 if fates[label] == "worse" else 0.01, fresh=True) for label in alive}
    return Timing(versions=versions, schedule="inferences", rounds=[round_] * 20, budget_s=1, wall_s=1, warnings=[])


def measured_plan(draw):
    """The plan, and by model, version and probe what became of each measurement."""
    versions = [{"name": f"v{at}", "version": "1.19", "env": {"AT": at}} for at in range(draw(st.integers(1, 4)))]
    probes = st.lists(st.sampled_from(CHOICES["probes"]), min_size=1, unique=True)
    models = {
        name: {"builtin": "reducemean", "probes": draw(probes), "batches": draw(st.sampled_from([[], [], [1, 2]]))}
        for name in "ab"[: draw(st.integers(1, 2))]
    }
    accepted = [{"model": "a", "aspect": aspect, "reason": "drawn"} for aspect in draw(NAMED)]
    config = {"frameworks": {"onnxruntime": versions}, "models": models, "accept": accepted, "targets": ["cpu"]}
    Path("config.yaml").write_text(json.dumps(config | {"gate": draw(st.none() | NAMED)}))
    plan, fates = pinning.plan(load_config(Sources()), Sources(), False, True), {}
    for case in plan.cases:
        write_record(Path(case.subject.model), Prepared(model=plan.models[case.subject.model], nodes=[]))
        whole = draw(VERSION_FATES)
        fates |= {(case.model, case.version, probe): whole or draw(FATES) for probe in case.results}
    for planned in plan.tasks.values():
        probe, own = planned.task.kind, [case for case in plan.cases if planned.result in case.results.values()]
        drawn = {case.label: fates[case.model, case.version, probe] for case in own}
        record = timing(planned, drawn) if planned.timed else filled(probe, planned.task.subject, *drawn.values())
        write_record(Path(planned.result), record, compact=True)
    return plan, fates


def assert_evidence(check, fates, accepted):
    """From what was drawn alone, with no help from the findings."""

    def fate(version, probe):
        return fates.get((check.model, version, probe))

    probes = [probe for probe in PROBES if fate(check.candidate, probe)]
    plain = [probe for probe in probes if not PROBES[probe].when] or probes
    ran = ("sound", "worse", "fails at a setting")
    if "status" in accepted:
        return
    assert any(fate(check.candidate, probe) in ran for probe in plain)
    for before, after in ((fate(check.baseline, probe), fate(check.candidate, probe)) for probe in probes):
        is_covered = after == "out_of_memory" and {"leak", "max_batch"} & accepted
        assert not (before in ran and after in FAILURES) or is_covered
        assert (before in ran[:2], after) != (True, "fails at a setting")
    if check.aspect != "status" and any(fate(check.baseline, probe) in ran for probe in plain):
        before, after = (fate(version, PROBE_OF[check.aspect].name) for version in (check.baseline, check.candidate))
        if check.answer == "accepted":
            assert {check.aspect, ASPECTS[check.aspect].follows} & accepted
        else:
            assert before in ran and after in ran
            assert after != "worse" or before == "worse" or check.aspect in ("first_inference", "load_time")


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_pass_has_evidence_for_every_check_and_the_page_agrees(here, data):
    plan, fates = measured_plan(data.draw)
    if data.draw(st.integers(0, 19)) == 7:
        Path(data.draw(st.sampled_from(sorted(plan.tasks)))).unlink()
        with pytest.raises(FileNotFoundError):  # which fails the job, and withdraws the report
            verdicts.measured(plan)
        return
    findings = verdicts.judge(plan, verdicts.measured(plan), {})
    lost = data.draw(st.sets(st.integers(0, 60), max_size=2))
    findings.findings = [finding for at, finding in enumerate(findings.findings) if at not in lost]
    accept.mark(findings, plan.config)
    result, overview = outcome(findings, plan.gate), answers.overview(findings, plan.gate)

    assert {(one.model, one.aspect) for one in plan.checks} <= {(one.model, one.aspect) for one in result.checks}
    if result.exit_code == 0:
        assert bool(result.checks) == (plan.config.gate != [])
        assert set(plan.config.gate or []) - {"gpu_memory"} <= {check.aspect for check in result.checks}
        for check in result.checks if not lost else ():
            assert_evidence(check, fates, {rule.aspect for rule in plan.config.accept if rule.model == check.model})
        assert all(
            check.finding or check.baseline == check.candidate or check.answer != "passed" for check in result.checks
        )

    answer, last = overview.frameworks[0].answers[0], findings.versions["onnxruntime"][-1]
    if last != "v0":
        assert (answer.state in ("yes", "limited")) == (result.exit_code == 0)
        assert answer.state != "inconclusive" or result.exit_code == 3
        assert result.exit_code != 1 or answer.state in ("no", "partly")
    assert f"(exit code {result.exit_code})" in markdown.summary(findings, plan.gate)
    assert ("<failure" in junit.xml(result)) == (result.exit_code == 1)
    assert ("<failure" in junit.xml(result) or "<skipped" in junit.xml(result)) == (result.exit_code != 0)
