import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from inferdiff.envs import install, settings
from inferdiff.envs.lock import Request, find_lock
from support import networks
from support.workdir import ROOT, planted


@pytest.fixture(scope="module")
def regressed(shared_work):
    versions = ["1.19", planted("hungry", "hold=100")]
    work = shared_work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["memory"])
    work.inferdiff("run", "--keep-going", expect=[1])
    return work


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, 1),
        ({"gate": ["status"]}, 0),
        ({"accept": [{"model": "m", "aspect": "peak_memory", "up_to": 5, "reason": "known"}]}, 0),
        ({"accept": [{"model": "m", "aspect": "peak_memory", "up_to": 1.5, "reason": "known"}]}, 1),
        ({"accept": [{"model": "other", "aspect": "peak_memory", "reason": "known"}]}, 1),
    ],
)
def test_check_gates_by_todays_config(regressed, change, code):
    regressed.update(**{"gate": ["peak_memory"], "accept": []} | change)
    said = regressed.inferdiff("check", expect=[code]).stdout
    assert ("peak memory rose" in said) == ("gate" not in change)


def test_a_locale_that_is_not_utf_8_changes_neither_the_summary_nor_the_exit_code(regressed, monkeypatch):
    usual = regressed.update(gate=["peak_memory"], accept=[]).inferdiff("check", expect=[1]).stdout
    assert not usual.isascii()
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setitem(regressed.env, name, value)
    assert regressed.inferdiff("check", expect=[1]).stdout == usual


def test_junit_has_the_failure(regressed):
    suite = ElementTree.parse(regressed / "reports/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "peak memory rose" in suite.find("testcase/failure").get("message")


def test_compare_leaves_the_report_that_check_reads(regressed):
    before = regressed.update(gate=["peak_memory"], accept=[]).report
    said = regressed.inferdiff("compare", "m.onnx", "onnxruntime==1.19", "--probes", "outputs").stdout
    assert "reports/compare/" in said
    assert (regressed / "reports/compare/report.html").exists()
    assert regressed.report == before
    regressed.inferdiff("check", expect=[1])


def test_a_model_that_runs_nowhere_is_no_pass(work):
    work.configure(
        frameworks={"onnxruntime": ["1.10", "1.19"]}, models={"m": {"builtin": "prelu_flat"}}, probes=["outputs"]
    )
    assert "No answer" in work.inferdiff("run", expect=[3]).stdout
    assert "m runs on neither version" in work.inferdiff("check", expect=[3]).stdout


def test_compare_takes_shapes_files_threads_and_a_python_and_prints_a_table(work):
    python = install.install(find_lock(Request("onnxruntime", "release", "onnxruntime-1.19")), "rattler", "onnxruntime")
    nodes = [networks.node("Add", ["a", "b"], "y")]
    onnx.save(networks.network(nodes, {"a": ["n", "m"], "b": ["k"]}), work / "sum.onnx")
    np.save(work / "b.npy", np.ones(5))
    arguments = ["compare", "sum.onnx", python / "bin/python", "--input", "b=b.npy", "--threads", "2"]
    assert "--shape a=1,SIZE" in work.inferdiff(*arguments, expect=[2]).stderr
    done = work.inferdiff(*arguments, "--shape", "a=3x5")
    assert done.stdout.startswith("- ONNX Runtime: Only ")
    assert "timing of sum" in done.stderr
    assert "localrule" not in done.stderr
    assert work.results("outputs")[0]["runs"][0]["tensors"][0]["shape"] == [3, 5]


def test_init_writes_a_config_that_plans_and_never_overwrites_one(work):
    work.inferdiff("init", "new")
    assert "rule latency" in work.inferdiff("run", "-d", "new", "-n").stdout
    assert not (work / "new/results").exists()
    assert "is there already" in work.inferdiff("init", "new", expect=[2]).stderr


def test_doctor_says_what_is_lacking(work):
    work.env["CUDA_VISIBLE_DEVICES"] = ""
    said = work.inferdiff("doctor").stdout
    assert "ok     conda-forge answers" in said
    assert "lacks  CUDA targets" in said


def test_clean_frees_only_what_is_ours_and_only_when_told(work):
    work.env["INFERDIFF_CACHE"] = str(work.path)
    (work / "models/prelu-0123456789ab").mkdir(parents=True)
    (work / "models/prelu-0123456789ab/.complete").touch()
    (work / "models/prelu-0123456789ab/weights").write_bytes(bytes(3 << 20))
    (work / "models/mine.onnx").touch()
    assert "3 MiB  models" in work.inferdiff("clean").stdout
    assert (work / "models/prelu-0123456789ab/weights").exists()
    work.inferdiff("clean", "--yes")
    assert [path.name for path in (work / "models").iterdir()] == ["mine.onnx"]


def test_the_wheel_runs_outside_the_checkout(work):
    build = [
        sys.executable,
        "-m",
        "uv",
        "build",
        "-q",
        "--wheel",
        "--python",
        sys.executable,
        "-o",
        work / "dist",
        ROOT,
    ]
    subprocess.run(build, env=settings.uv_environment(), check=True)
    zipfile.ZipFile(next((work / "dist").glob("*.whl"))).extractall(work / "installed")
    work.env["PYTHONPATH"] = str(work / "installed")
    work.configure(frameworks={"onnxruntime": ["1.10"]}, models={"m": networks.tiny()}, probes=["outputs"])
    assert str(work / "installed/inferdiff/shipped") in work.inferdiff("run", "-n").stdout
    work.inferdiff("run")
    assert work.case("1.10")["status"] == "ok"
    assert not (work / "envs").exists()  # the shipped lock served
