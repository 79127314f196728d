"""What the benchmarks share: the tests' working directory and models, and the peers."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from inferdiff.envs import install, settings
from inferdiff.envs.lock import Request, find_lock
from support import networks

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
PEERS = ["asv==0.6.6", "pyperf==2.9.0"]  # the last pyperf for the environments' Python 3.9
SESSION = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession({path!r}, options)
inputs = {{"t0": numpy.random.default_rng(0).random(session.get_inputs()[0].shape, numpy.float32)}}
"""
WRAPPER = SESSION.format(path="m.onnx") + "\ndef infer():\n    return session.run(None, inputs)\n"


@cache
def ten_ms_model():
    """As many layers as this CPU runs in that time."""
    timed = "import timeit; print(min(timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=30)))"
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(networks.convolutions(8, side=56, channels=64).SerializeToString())
        layer_s = float(quietly([runtime_python(), "-c", SESSION.format(path=file.name) + timed])) / 8
    return networks.convolutions(max(round(0.01 / layer_s), 1), side=56, channels=64)


def runtime_python(release="1.19"):
    lock = find_lock(Request("onnxruntime", "release", f"onnxruntime-{release}"))
    return install.install(lock, "rattler", "onnxruntime") / "bin/python"


def quietly(command, cwd=None, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def uv(*arguments):
    quietly([sys.executable, "-m", "uv", *arguments], **settings.uv_environment())


def install_peers(folder):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--compile-bytecode", "--python", folder / "bin/python", *PEERS, "py-rattler", "uv")
    return folder / "bin"


def repository(folder):
    """asv wants one, with a commit for each side."""
    quietly(["git", "init", "-b", "main"], folder)
    commit = ["git", "-c", "user.name=benchmark", "-c", "user.email=none", "commit", "--allow-empty", "-m"]
    for side in "ab":
        quietly([*commit, side], folder)
    return quietly(["git", "log", "--reverse", "--format=%H"], folder).split()


@contextmanager
def stopwatch(times, name):
    started = time.monotonic()
    yield
    times[name] = time.monotonic() - started
    print(f"{name}: {times[name]:.1f} s", flush=True)
