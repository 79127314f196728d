"""Whole runs with the portable system, on Linux. INFERDIFF_SYSTEM=portable runs any other test with it."""

import pytest

from inferdiff.system.interface import CHOICE, PORTABLE
from support import networks
from support.workdir import planted

CACHING = """
    import os, numpy, onnxruntime

    def predict():
        if not os.path.exists("answer.npy"):
            session = onnxruntime.InferenceSession("pool.onnx")
            numpy.save("answer.npy", session.run(None, {"x": numpy.ones((1, 4, 12, 12), "f4")})[0])
        return numpy.load("answer.npy")
"""
OPTIMISING = """
    import numpy, onnxruntime

    try:
        session = onnxruntime.InferenceSession("answer.onnx")
    except Exception:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = "answer.onnx"
        session = onnxruntime.InferenceSession("pool.onnx", options)

    def predict():
        return session.run(None, {"x": numpy.ones((1, 4, 12, 12), "f4")})
"""


@pytest.fixture
def portable(work):
    work.env[CHOICE] = PORTABLE
    return work


def test_peaks_agree_with_linux_s_own_and_neither_takes_the_other_s_results(work):
    versions = [planted("sound"), planted("spike", "spike=150")]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["memory"])
    peaks = []
    for choice in ("", PORTABLE):
        work.env[CHOICE] = choice
        work.inferdiff("run", expect=[1])
        assert work.finding("peak_memory")["phase"] == "first_inference"
        peaks.append([case["peak_memory_bytes"] for case in work.report["cases"]])
    assert peaks[1] == pytest.approx(peaks[0], rel=0.05)
    assert len(work.results("memory")) == 4


def test_a_leak_is_found_and_a_pass_states_the_coarser_limit(portable):
    versions = [planted("sound"), planted("alike"), planted("leaky", "malloc=20000")]
    portable.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["leak"])
    portable.inferdiff("run", expect=[1])
    assert portable.case("leaky")["leak"]["bytes_per_inference"] == pytest.approx(20000, rel=0.2)
    assert "of resident memory per inference" in portable.finding("leak", candidate="alike")["summary"]
    assert "outside the heap" not in (portable / "reports/report.html").read_text()


@pytest.mark.parametrize("source", [CACHING, OPTIMISING], ids=["of Python", "of the framework"])
def test_a_cache_on_disk_does_not_let_one_version_answer_for_another(portable, source):
    portable.write({"pool.onnx": networks.padded_pool(), "shop.py": source})
    portable.configure(
        frameworks={"onnxruntime": ["1.18", "1.19"]}, models={"m": "shop.py:predict"}, probes=["outputs"]
    )
    portable.inferdiff("run", expect=[1])
    assert not list(portable.path.glob("answer.*"))


def test_a_hunt_is_refused(portable):
    assert "only Linux" in portable.inferdiff("hunt", "onnxruntime==1.18", "1.19", expect=[2]).stderr


WORKER = """
    import multiprocessing, os, time, onnxruntime

    def work(done):
        held = b"x" * (int(os.environ["MIB"]) << 20)
        time.sleep(0.1)
        done.set()
        time.sleep(60)

    if __name__ == "__main__":
        context = multiprocessing.get_context("spawn")
        context.Process(target=work, args=[done := context.Event()], daemon=True).start()
        done.wait()
        multiprocessing.active_children()[0].kill()
        os._exit(0)
"""


@pytest.mark.slow
def test_a_script_s_peak_counts_a_worker_that_is_killed(portable):
    versions = [{"name": name, "version": "1.19", "env": {"MIB": size}} for name, size in (("a", "1"), ("b", "201"))]
    portable.write({"job.py": WORKER})
    portable.configure(frameworks={"onnxruntime": versions}, models={"m": "job.py"}, probes=["memory"])
    portable.inferdiff("run", expect=[1])
    before, after = (portable.case(name)["peak_memory_bytes"] for name in "ab")
    assert after - before == pytest.approx(200 << 20, rel=0.1)
