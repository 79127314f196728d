"""Runs a function of a test inside the real environment of a release, beside our adapter."""

import contextlib
import inspect
import json
import subprocess
import tempfile
import textwrap
from functools import cache
from pathlib import Path

from inferdiff import locations
from inferdiff.envs import provide
from inferdiff.envs.lock import Request
from inferdiff.frameworks.registry import TELEMETRY_OFF

_PREAMBLE = """
import importlib, json, os, sys
import numpy as np
package = sys.modules["inferdiff"] = type(sys)("inferdiff")
package.__path__ = [{package!r}]

def adapter(path, **setup):
    defaults = dict(format="onnx", weights=None, outputs=[], target="cpu", threads=1, switches={{}}, scratch=".")
    module = importlib.import_module("inferdiff.frameworks.{framework}.adapter")
    return module.Framework(dict(defaults, path=path, **setup))

def infer(driven, **inputs):
    driven.load(inputs)
    return driven.name_outputs(driven.bind(inputs)())
"""
_CALL = """
answer = {name}(**json.loads(sys.argv[1]))
with open("answer.json", "w") as file:
    json.dump(answer, file, default=lambda value: value.tolist())
"""


@cache
def python_of(release):
    """`release` is such as `opencv-4.8`."""
    framework, version = release.split("-")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        record = provide.fetch(Request(framework, "release", release, version), "rattler", "a test")
        return provide.python(record, 1, on_node=False)[0]


def inside(release, function, variables=None, **arguments):
    """The function may use `adapter`, `infer`, `np`, `os` and `sys`. Its arguments and its result are JSON."""
    program = _PREAMBLE.format(package=str(locations.PACKAGE), framework=release.split("-")[0])
    program += textwrap.dedent(inspect.getsource(function)) + _CALL.format(name=function.__name__)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [python_of(release), "-s", "-B", "-c", program, json.dumps(arguments, default=str)],
            env={"PATH": "/usr/bin:/bin", "OPENBLAS_NUM_THREADS": "1"} | TELEMETRY_OFF | (variables or {}),
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return json.loads(Path(folder, "answer.json").read_text())


def adapter(path, **setup):
    """Stands for the function of this name that `inside` provides, so that tests can import it."""
    raise NotImplementedError("this exists only inside an environment")


infer = adapter
