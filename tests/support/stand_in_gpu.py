"""Gives a working directory two GPUs, made of stand-ins for NVIDIA's two libraries."""

import subprocess

from support.environments import python_of
from support.workdir import ROOT

STAND_IN = ROOT / "tests/support/stand_in"
CASE_D = {"builtin": "reducemean", "inputs": {"data": {"shape": [1, 128, 64, 32]}}}  # counts as 512 MiB


def install(work, gcc):
    """The stand-ins keep their state in `work / "state"`. Their sources list the traps that it can hold."""
    for name in ("state", "driver"):
        (work / name).mkdir()
    for source, library in (("nvml.c", "libnvidia-ml.so.1"), ("cuda.c", "libcuda.so.1")):
        flags = ["-shared", "-fPIC", f'-DSTATE="{work / "state"}"']
        subprocess.run([gcc, *flags, STAND_IN / source, "-o", work / "driver" / library], check=True)
    work.env["LD_LIBRARY_PATH"] = str(work / "driver")
    work.env.pop("CUDA_VISIBLE_DEVICES", None)
    return work


def stand_in(work, name, **variables):
    """A version that is the stand-in for onnxruntime-gpu."""
    own = {"PYTHONPATH": str(STAND_IN), "NVML_STATE": str(work / "state")}
    return {"name": name, "python": python_of("onnxruntime-1.19"), "env": own | variables}
