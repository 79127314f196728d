"""summary.md, the early verdicts, and junit.xml."""

import csv
import math
from xml.etree import ElementTree

import pytest

from inferdiff import words
from inferdiff.gate import outcome as gate
from inferdiff.records.explanation import Workaround
from inferdiff.records.finding import Observation
from inferdiff.report import junit, markdown, spreadsheet
from support.reports import GATE, Report, many_regressions, of_every_kind, on_a_gpu


def summary(report):
    return markdown.summary(report.findings, GATE)


@pytest.mark.parametrize("make", [many_regressions, of_every_kind, on_a_gpu])
def test_it_leads_with_the_answer_and_fits_a_screen(make):
    lines = summary(make()).splitlines()
    assert lines[0].startswith("- ONNX Runtime 1.") and " → " in lines[0] and ": No, stay below " in lines[0]
    assert sum(math.ceil(len(line) / 120) or 1 for line in lines) <= 40


def test_a_list_that_is_cut_short_says_how_much_is_left_and_how_large_the_improvements_are():
    regressions, improvements = summary(many_regressions()).split("**Improvements**")
    assert f"and {60 - regressions.count('latency rose')} more" in regressions
    assert regressions.index("model_59") < regressions.index("model_58")
    assert "model_00 on ONNX Runtime 1.19 → 1.32: load time 0.20×" in improvements
    assert "× to 0.49×" in improvements


def test_its_table_has_the_figures_of_the_csv():
    report = on_a_gpu()
    head, _, *table = [
        [cell.strip() for cell in line.split("|")] for line in summary(report).splitlines() if "|" in line
    ]
    rows = [row for row in csv.DictReader(spreadsheet.csv(report.findings).splitlines()) if row["status"] == "ok"]
    for cells, row in zip(table, rows, strict=True):
        shown = dict(zip(head, cells, strict=True))
        assert shown["Latency"] == words.duration(float(row["latency_s"]))
        for title, field in (("Peak memory", "peak_memory_bytes"), ("GPU memory", "gpu_memory_bytes")):
            assert shown[title] == words.size(int(row[field]) if row[field] else None)
        assert shown["Largest batch"] == (row["max_batch"] or "–")
    assert len(rows) == 5


def test_no_large_improvement_is_left_out():
    report = Report("1.10", "1.19", "1.32").add("lost_again", latency_s=[4, 2, 4]).add("ungated", load_time_s=[9, 9, 3])
    report.add("mended", status=["failed", "ok", "ok"]).add("likely", latency_s=[4, 4, 2])
    overall = {"model": "likely", "baseline": "1.10", "candidate": "1.32"}
    report.change("latency", overall, verdict="inconclusive", no_worse=True)
    listed = summary(report).split("**Improvements**")[1]
    for told in ("1.10 → 1.19: 50% faster", "load time 0.33×", "it now runs", "probably 50% faster"):
        assert told in listed


def test_exit_3_is_not_told_as_good_news():
    text = summary(
        Report().add().change("latency", what="latency is inconclusive", verdict="inconclusive", command="more")
    )
    assert "This run is inconclusive (exit code 3)" in text
    assert "To decide, measure for longer: `more`" in text
    assert "No regression" not in text


def test_each_regression_says_whether_it_fails_the_run():
    text = summary(of_every_kind()) + summary(on_a_gpu())
    assert "; does not fail the run: the exit code is for 1.10 → latest)" in text
    assert "; accepted: the new kernel is deterministic)" in text
    assert "; fails the run)" in text


def test_a_regression_has_its_sample_its_step_and_its_bisection():
    text = summary(of_every_kind())
    assert "The worst sample is long.npz. The outputs first differ at step 7." in text
    assert "It begins in 1.27.0; 1.26.0 is the last good release." in text


def test_rounding_and_memory_kept_for_new_shapes_are_told_but_are_no_problems():
    text = summary(of_every_kind())
    assert "**Problems" not in text
    assert "differ only by rounding" in text.split("**Worth knowing**")[1]
    assert "It keeps memory for each new shape." in text


def test_a_bisection_outside_the_regressions_range_is_not_put_on_it():
    report = of_every_kind()
    report.findings.bisections[0].last_good, report.findings.bisections[0].first_bad = "1.11.0", "1.12.0"
    assert "It begins in" not in summary(report)
    assert "1.11.0 → 1.12.0: a regression in latency begins here" in summary(report)


def test_one_slowdown_is_one_entry_though_its_tail_and_cpu_time_rise_too():
    text = summary(Report().add(latency_s=[1, 2], latency_p99_s=[1, 3], cpu_time_s=[1, 2]))
    assert text.count("(finding ") == 1
    assert "With it rose p99 latency 3.00× and CPU time 2.00×." in text


@pytest.mark.parametrize(("switch", "entries"), [("optimization", 1), ("spinning", 2)])
def test_cpu_time_has_its_own_entry_only_for_a_workaround_of_its_own(switch, entries):
    report = Report().add(latency_s=[1, 2], cpu_time_s=[1, 2])
    for finding in report.findings.findings:
        if name := {"latency": "optimization", "cpu_time": switch}.get(finding.aspect):
            finding.workarounds = [Workaround(name, False, "code", 1, "It helps.", {}, None, None)]
    assert summary(report).count("(finding ") == entries


def test_a_busy_machine_is_one_warning_however_busy_it_was():
    warnings = [[f"Other programs kept {busy} of 2 cores busy. Stop them."] for busy in (0.7, 0.9)]
    text = summary(Report().add(warnings=warnings))
    assert text.count("Other programs") == 1
    assert "more" not in text.split("**Warnings**")[1]


def test_a_failure_that_made_up_inputs_may_explain_is_not_blamed_on_every_version():
    report = Report().add(status="failed", observations=[[Observation("fails", "It fails.")]] * 2)
    assert "**Problems in every version**" in summary(report)
    report.findings.inputs["m"][0].made_up = True
    assert "**Models that may need real inputs**" in summary(report)


def test_the_early_verdicts_have_the_answer_and_the_regressions_but_no_causes():
    text = markdown.verdicts(of_every_kind().findings, GATE)
    assert "No, stay below latest" in text
    assert "latency rose: 32.7 ms → 43.5 ms" in text
    assert "arena" not in text


@pytest.mark.parametrize(("no_worse", "skipped"), [(True, 0), (False, 1)])
def test_junit_skips_only_what_is_inconclusive(no_worse, skipped):
    report = Report().add(cpu_time_s=1).change("latency", verdict="inconclusive", no_worse=no_worse)
    report.change("cpu_time", verdict="inconclusive")
    suite = ElementTree.fromstring(junit.xml(gate.outcome(report.findings, GATE))).find("testsuite")
    assert len(suite.findall("*/skipped")) == int(suite.get("skipped")) == skipped


def test_the_text_of_a_junit_failure_tells_the_regression_since_gitlab_shows_no_message():
    outcome = gate.outcome(many_regressions().findings, GATE)
    failures = ElementTree.fromstring(junit.xml(outcome)).findall(".//failure")
    assert failures
    assert all(failure.text.startswith(failure.get("message")) and failure.get("message") for failure in failures)
