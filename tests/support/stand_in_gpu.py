"""Gives a working directory two GPUs, made of stand-ins for NVIDIA's two libraries."""

import subprocess

from support.workdir import ROOT

STAND_IN = ROOT / "tests/support/stand_in"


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
