"""What is particular to Windows."""

import signal
import subprocess

import psutil
import pytest

from support import networks
from support.repository import Repository
from support.workdir import MIB, wait_for, with_default_signals

pytestmark = pytest.mark.platforms("windows")
FUNCTION = """
    import numpy, onnxruntime

    session = onnxruntime.InferenceSession("pool.onnx")

    def predict(text):
        x = numpy.random.default_rng(len(text)).random((1, 4, 12, 12), "f4")
        return {"text": text, "scores": session.run(None, {"x": x})[0]}
"""


def plant(guest, fault, probe, model=None, **more):
    versions = [guest.planted("none"), guest.planted(fault)]
    return guest.configure(
        frameworks={"onnxruntime": versions}, models={"m": model or networks.tiny()}, probes=[probe], **more
    )


def test_a_slowdown_is_found_and_cpu_time_is_not_measured(guest):
    plant(guest, "twice", "latency", networks.convolutions(4, 64), timing={"budget_s": 200})
    guest.inferdiff("run", expect=[1])
    assert guest.finding("latency")["ratio"] == pytest.approx(2, rel=0.1)
    assert guest.case("twice")["cpu_time_s"] is None
    assert "CPU time is not measured" in " ".join(guest.case("twice")["warnings"])


def test_a_leak_is_found(guest):
    plant(guest, "leak=20000", "leak").inferdiff("run", expect=[1])
    assert guest.case("leak")["leak"]["bytes_per_inference"] == pytest.approx(20000, rel=0.25)
    assert guest.case("none")["leak"]["verdict"] in ("none", "retained")


def test_a_crash_is_named_by_its_exception(guest):
    plant(guest, "crash", "outputs").inferdiff("run", expect=[1])
    assert guest.case("crash")["status"] == "crashed"
    assert "EXCEPTION_ACCESS_VIOLATION (0xC0000005)" in guest.case("crash")["message"]


def test_a_function_is_compared_on_its_samples(guest):
    guest.write({"pool.onnx": networks.padded_pool(), "shop.py": FUNCTION, "queries.txt": "café\nthé vert\n"})
    arguments = ["shop.py:predict", "onnxruntime==1.18", "1.19", "--samples", "queries.txt", "--probes=outputs,memory"]
    guest.inferdiff("compare", *arguments, expect=[1])
    assert guest.finding("outputs")["samples"] == ["queries.txt:1", "queries.txt:2"]
    assert guest.case("1.19")["peak_memory_bytes"] > 20 * MIB


def test_a_script_s_own_peak_is_measured(guest):
    guest.write({"job.py": "import onnxruntime, os\nheld = b'x' * (int(os.environ['MIB']) << 20)\nprint('é')"})
    versions = [{"name": name, "version": "1.19", "env": {"MIB": size}} for name, size in (("a", "1"), ("b", "101"))]
    guest.configure(frameworks={"onnxruntime": versions}, models={"m": "job.py"}, probes=["outputs", "memory"])
    guest.inferdiff("run", expect=[1])
    before, after = (guest.case(name)["peak_memory_bytes"] for name in "ab")
    assert after - before == pytest.approx(100 * MIB, rel=0.1)
    assert guest.finding("outputs")["verdict"] == "same"


def test_every_framework_reads_a_path_with_an_accent(guest):
    guest.write({"déjà vu/modèle.onnx": networks.convolutions()})
    model = guest.system.path(guest / "déjà vu/modèle.onnx")
    frameworks = {"opencv": ["4.8"], "onnxruntime": ["1.19"]}
    frameworks["openvino"] = [{"version": "2024.6", "env": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}]  # Wine cannot grant AMX.
    guest.configure(frameworks=frameworks, models={"m": model}, probes=["outputs"]).inferdiff("run")
    assert [case["status"] for case in guest.report["cases"]] == ["ok"] * 3


def test_bisect_and_reproduce(guest):
    guest.write({"pool.onnx": networks.padded_pool()})
    guest.inferdiff("bisect", "pool.onnx", "onnxruntime", "1.18.0", "1.19.2", "--aspect=outputs")
    (stored,) = guest.results("bisections")
    assert (stored["last_good"], stored["first_bad"]) == ("1.18.1", "1.19.0")
    guest.inferdiff("compare", "pool.onnx", "onnxruntime==1.18.1", "1.19.0", "--probes=outputs", expect=[1])
    guest.inferdiff("reproduce", guest.finding("outputs")["id"])
    (issue,) = guest.path.glob("reproducers/*/issue.md")
    assert "DIFFERS" in issue.read_text() and "did not show" not in issue.read_text()
    assert "Z:" not in issue.read_text()


def test_a_pull_request_is_checked(guest):
    repository = Repository(guest.path).lock("requirements.txt")
    repository.write({"pool.onnx": networks.padded_pool(), "shop.py": FUNCTION, "queries.txt": "café\n"})
    models = {"shop": {"path": "shop.py:predict", "samples": "queries.txt"}}
    repository.configure(models=models, probes=["outputs"]).commit()
    repository.lock("requirements.txt", onnxruntime="1.19.2").commit("bump")
    guest.inferdiff("pr", expect=[1])
    assert guest.finding("outputs")["verdict"] == "regressed"
    assert "Z:" not in (guest / "reports/summary.md").read_text()


def _running(text):
    """Wine's processes are this machine's too."""
    return [one for one in psutil.process_iter(["cmdline"]) if text in " ".join(one.info["cmdline"] or [])]


@pytest.mark.parametrize("how", ["kill", "Ctrl-C"])
def test_no_probe_outlives_the_command_and_the_next_run_can_start(guest, how):
    plant(guest, "hang", "outputs")
    command = [*guest.system.python, "-m", "inferdiff", "run"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=guest.path, env=guest.env, preexec_fn=with_default_signals, **streams) as run:
        wait_for((guest / "waiting").exists, 300)
        assert _running("take_streams")
        (own,) = (one for one in _running("python.exe -m inferdiff run") if one.pid != run.pid)
        own.kill() if how == "kill" else own.send_signal(signal.SIGINT)
        wait_for(lambda: not _running("take_streams"), 60)
        printed = run.communicate()[0]
    assert b"Traceback" not in printed
    assert how == "kill" or run.returncode == 130
    plant(guest, "sound", "outputs").inferdiff("run")
