"""Checks the outputs of 60 and 600 tiny models on two releases, beside a plain script that forks for each model."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import setting

from support import networks
from support.workdir import Workdir, wait_for

RELEASES = ["1.10", "1.19"]
PLAIN = """
import glob, os, numpy, onnxruntime
for path in glob.glob("*.onnx"):
    if os.fork() == 0:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        inputs = {"x": numpy.random.default_rng(0).random(session.get_inputs()[0].shape, numpy.float32)}
        numpy.savez(path + ".npz", *session.run(None, inputs))
        os._exit(0)
    assert os.wait()[1] == 0
"""
times = {}


def configured(folder, count):
    models = {f"m{at}": networks.tiny(scale=at + 2) for at in range(count)}
    return Workdir(folder).configure(
        frameworks={"onnxruntime": RELEASES}, models=models, probes=["outputs"], explain=True
    )


def plain(work):
    """Both releases at once, as our jobs run."""
    scripts = [subprocess.Popen([setting.runtime_python(release), "-c", PLAIN], cwd=work.path) for release in RELEASES]
    assert [script.wait() for script in scripts] == [0, 0]


with tempfile.TemporaryDirectory() as name:
    configured(Path(name, "warm"), 1).inferdiff("run")
    for count in (60, 600):
        work = configured(Path(name, str(count)), count)
        with setting.stopwatch(times, f"inferdiff, {count}"):
            work.inferdiff("run")
        assert [case["status"] for case in work.report["cases"]] == ["ok"] * 2 * count
        with setting.stopwatch(times, f"plain, {count}"):
            plain(work)
    with setting.stopwatch(times, "inferdiff, 600 again"):
        work.inferdiff("run")
    ours, theirs = ((times[f"{who}, 600"] - times[f"{who}, 60"]) / 1080 for who in ("inferdiff", "plain"))
    print(f"each further case: {ours * 1e3:.1f} ms, against {theirs * 1e3:.1f} ms: {ours / theirs:.1f}×")

    work = configured(Path(name, "killed"), 600)
    process = work.start()
    wait_for(lambda: len(list(work.path.glob("results/outputs/m*.json"))) > 600)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    stored = len(list(work.path.glob("results/outputs/m*.json")))
    print(f"after kill -9, {stored} of 1200 were stored, and the rerun measured {len(work.snakemake().ran)}")
