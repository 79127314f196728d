"""Real runs in several folders stand for machines. A planted fault stands for a CPU that computes otherwise."""

import csv
import json
import shutil
from xml.etree import ElementTree

import pytest

from support import networks
from support.workdir import ROOT, Workdir

FUNCTION = """
    import numpy, onnxruntime

    session = onnxruntime.InferenceSession("m.onnx")

    def predict(text):
        return session.run(None, {"x": numpy.full((1, 16), len(text) - 1, "f4")})[0]
"""


def machine(path, old="none", new="none", **config):
    planted = str(ROOT / "tests/support/planted_anywhere")
    versions = [
        {"name": name, "version": "1.19", "env": {"PYTHONPATH": planted, "PLANT": fault, "SIDE": name}}
        for name, fault in (("old", old), ("new", new))
    ]
    settings = {"frameworks": {"onnxruntime": versions}, "models": {"m": networks.tiny()}, "probes": ["outputs"]}
    return Workdir(path).configure(**settings | config)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    top = tmp_path_factory.mktemp("machines")
    machine(top / "one").inferdiff("run")
    machine(top / "two", "off=1.001", "off=1.001", limits={"timeout_s": 99}).inferdiff("run")
    machine(top / "odd", "off=1.1", "off=1.1").inferdiff("run")
    machine(top / "broken", new="crash").inferdiff("run", expect=[1])
    return top


def merge(work, ran, *names, expect=0):
    return work.inferdiff("merge", *(ran / name / "reports" for name in names), expect=[expect])


def test_sound_machines_pass_though_they_round_differently(work, ran):
    assert "It passes on one and two (exit code 0)" in merge(work, ran, "one", "two").stdout
    assert [(one["name"], one["exit_code"]) for one in work.report["machines"]] == [("one", 0), ("two", 0)]
    assert work.finding("outputs", against=["one"])["verdict"] == "same"
    rows = list(csv.DictReader((work / "reports/measurements.csv").read_text().splitlines()))
    assert [row["machine"] for row in rows] == ["one", "one", "two", "two"]


def test_the_machine_whose_outputs_differ_is_named_though_each_passes_alone(work, ran):
    printed = merge(work, ran, "odd", "one", "two", expect=1).stdout
    assert "On odd, m with ONNX Runtime new differs from one and two by 10%" in printed
    assert work.finding("outputs", verdict="regressed")["relative_error"] == pytest.approx(0.1, rel=0.01)
    (failed,) = ElementTree.parse(work / "reports/junit.xml").findall(".//testcase[failure]")
    assert failed.get("classname") == "odd.m.onnxruntime.cpu"
    assert "either may be the wrong one" in merge(work, ran, "one", "odd", expect=1).stdout


def test_a_regression_on_one_machine_fails_the_merge(work, ran):
    assert "there is a regression on broken" in merge(work, ran, "one", "broken", expect=1).stdout
    assert work.finding("status", verdict="regressed")["machine"] == "broken"
    assert "SIGSEGV" in (work / "reports" / work.report["machines"][1]["report"]).read_text()


def test_a_machine_with_no_answer_keeps_the_merge_from_passing(work, ran):
    machine(work / "mute", "crash", "crash").inferdiff("run", expect=[3])
    printed = work.inferdiff("merge", ran / "one", "mute", expect=[3]).stdout
    assert "a check has no answer on mute" in printed


def test_the_printed_entry_accepts_that_difference_and_no_regression(work, ran):
    entry = {"model": "m", "aspect": "outputs", "machine": "odd", "up_to": 0.12, "reason": "..."}
    shown = ", ".join(f"{key}: {json.dumps(value)}" for key, value in entry.items())
    assert shown in merge(work, ran, "one", "odd", expect=1).stdout
    for name in ("one", "odd"):
        shutil.copytree(ran / name, work / name)
        printed = work.inferdiff("run", "-d", name, "--config", f"accept=[{{{shown}}}]").stdout
        assert "matches no" not in printed
    work.inferdiff("merge", "odd", "one")
    assert work.finding("outputs", verdict="regressed")["accepted"] == "..."
    machine(work / "odd", new="off=1.1", accept=[entry]).inferdiff("run", expect=[1])


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"models": {"m": networks.tiny(scale=3)}}, "models.m's files or samples differ"),
        ({"seed": 5, "gate": ["status"]}, "seed is 0 on one, and 5 on other"),
    ],
)
def test_runs_of_different_things_are_refused_and_no_earlier_verdict_stays(work, ran, change, told):
    merge(work, ran, "one", "two")
    machine(work / "other", **change).inferdiff("run")
    assert told in work.inferdiff("merge", ran / "one", "other", expect=[2]).stderr
    assert "gave no verdict" in (work / "reports/summary.md").read_text()
    merge(work, ran, "one", "two")
    assert work.report["machines"]


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda folder, ran: shutil.rmtree(folder), "no such folder"),
        (lambda folder, ran: (folder / "findings.json").unlink(), "gave no verdict"),
        (lambda folder, ran: (folder / "merge.zip").unlink(), "Copy the whole folder"),
        (lambda folder, ran: (folder / "merge.zip").write_bytes(b"PK"), "is damaged"),
        (lambda folder, ran: shutil.copy(ran / "odd/reports/merge.zip", folder), "two different runs"),
        (lambda folder, ran: shutil.copytree(ran / "one/reports", folder, dirs_exist_ok=True), "the same run"),
    ],
)
def test_a_folder_that_is_not_one_whole_run_is_refused(work, ran, damage, told):
    damage(shutil.copytree(ran / "two/reports", work / "copy"), ran)
    assert told in work.inferdiff("merge", ran / "one", "copy", expect=[2]).stderr


def test_a_merge_leaves_the_report_of_a_run_in_place(work, ran):
    shutil.copytree(ran / "one", work.path, dirs_exist_ok=True)
    assert "reports/merged/report.html" in work.inferdiff("merge", "reports", ran / "odd", expect=[1]).stdout
    work.inferdiff("check")


def test_a_function_is_compared_on_each_sample_whatever_its_file_s_name_and_ends_of_lines(work):
    for name, fault, ending in (("unix", "none", "\n"), ("dos", "off=2", "\r\n"), ("picky", "picky", "\n")):
        models = {"f": {"path": "f.py:predict", "samples": f"{name}.txt"}}
        own = machine(work / name, fault, fault, models=models).write({"m.onnx": networks.tiny(), "f.py": FUNCTION})
        (own / "f.py").write_text("#" * 9000 + (own / "f.py").read_text(), newline=ending)
        (own / f"{name}.txt").write_text("a\nlonger\n", newline=ending)
        own.inferdiff("run", expect=[0, 3])
    work.inferdiff("merge", "unix", "dos", expect=[1])
    assert work.finding("outputs", verdict="regressed")["worst_sample"] == "dos.txt:2"
    assert "on picky.txt:2, it fails on picky" in work.inferdiff("merge", "picky", "unix", expect=[1]).stdout


@pytest.mark.slow
def test_outputs_that_are_random_on_one_machine_differ_and_hide_no_other_difference(work, ran):
    machine(work / "racy", "garbage", "garbage").inferdiff("run", expect=[0, 3])
    work.inferdiff("merge", "racy", ran / "one", ran / "odd", expect=[1])
    assert {one["machine"] for one in work.report["findings"] if one["verdict"] == "regressed"} == {"racy", "odd"}


def test_a_working_directory_with_two_reports_is_ambiguous(work, ran):
    shutil.copytree(ran / "two/reports", work / "two/reports")
    shutil.copytree(ran / "odd/reports", work / "two/reports/compare")
    assert "has two reports" in work.inferdiff("merge", ran / "one", "two", expect=[2]).stderr
