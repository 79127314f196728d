"""This machine, Windows, and an x86 CPU from 2013."""

import shutil
from pathlib import Path

import pytest

from inferdiff.envs import install
from inferdiff.envs.lock import Request, find_lock
from support import guests, networks
from support.workdir import ROOT, Workdir

pytestmark = pytest.mark.platforms("windows")
HAS_VNNI = "vnni" in Path("/proc/cpuinfo").read_text()


def emulated_python(folder):
    """That of the shipped ONNX Runtime 1.19. If this CPU overflows too, the int8 model gets a planted error."""
    guests.from_debian({"qemu-x86_64": "qemu-user"})
    prefix = install.install(find_lock(Request("onnxruntime", "release", "onnxruntime-1.19")), "rattler", "onnxruntime")
    plant = "" if HAS_VNNI else f"export PLANT=off=1.1 PLANT_IN=y PYTHONPATH='{ROOT}/tests/support/planted_anywhere'\n"
    (python := folder / "python").write_text(
        f"#!/bin/sh\n{plant}exec {shutil.which('qemu-x86_64')} -cpu Haswell '{prefix}/bin/python' \"$@\"\n"
    )
    python.chmod(0o755)
    return str(python)


def test_an_int8_model_differs_on_the_old_cpu_alone(work, system):
    machines = Workdir(work / "native"), guests.Guest(work / "windows", system), Workdir(work / "haswell")
    for machine, version in zip(
        machines, ("1.19", "1.19", {"name": "1.19", "python": emulated_python(work)}), strict=True
    ):
        models = {"int8": networks.int8_convolution(), "float": networks.convolutions()}
        machine.configure(frameworks={"onnxruntime": [version]}, models=models, probes=["outputs"]).inferdiff("run")
    printed = work.inferdiff("merge", "haswell", "native", "windows", expect=[1]).stdout
    finding = work.finding("outputs", verdict="regressed")
    assert (finding["model"], finding["machine"], finding["against"]) == ("int8", "haswell", ["native", "windows"])
    assert finding["relative_error"] > 0.03
    assert "On haswell, int8 with ONNX Runtime 1.19 differs from native and windows by" in printed
    guests.Guest(work.path, system).inferdiff("merge", "haswell", "nat*", "windows", expect=[1])
