"""`doctor`: what this machine can measure, and what it lacks."""

import argparse
import os
import shutil
import sys

import psutil

from inferdiff import __version__, locations, words
from inferdiff.errors import UserError
from inferdiff.system import IS_PORTABLE, OS, gpus, machine


def _index() -> tuple[bool, str]:
    from inferdiff.envs import releases
    from inferdiff.frameworks.registry import FRAMEWORKS

    known = next(iter(FRAMEWORKS.values()))
    try:
        return True, f"the package index answers; the newest {known.title} is {releases.names(known.package)[-1]}"
    except UserError as error:
        return False, str(error)


def _channel() -> tuple[bool, str]:
    from inferdiff.envs import conda
    from inferdiff.envs.lock import Recipe

    try:
        conda.solve(Recipe(["conda-forge"], ["tzdata"], []))
    except UserError as error:
        return False, str(error)
    return True, "conda-forge answers"


def _gpus() -> list[tuple[bool, str]]:
    from inferdiff.worker import driver

    if not gpus.visible():
        return [(False, f"CUDA targets: {driver.obstacle() or 'no GPU was found'}")]
    found = [(True, f"CUDA up to {gpu.driver_cuda}: {gpu.name}, capability {gpu.capability}") for gpu in gpus.visible()]
    sampled = gpus.ask("nvmlDeviceGetCount") is not None
    memory = "NVML answers; `doctor --gpu` tests it" if sampled else "there is no NVML, so only time is measured"
    return [*found, (sampled, f"GPU memory: {memory}")]


def doctor(options: argparse.Namespace) -> int:
    if options.gpu:
        from inferdiff.cli import gpu_check

        return gpu_check.run()
    host, quota, load = machine.host(), OS.cpu_quota(), psutil.cpu_percent(0.5) / 100 * (os.cpu_count() or 1)
    existing = next(folder for folder in (locations.cache(), *locations.cache().parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    checks = [
        (True, f"inferdiff {__version__} on Python {sys.version.split()[0]}, {host.system}"),
        (
            True,
            f"CPU: {host.cpu}, {host.cores} cores, {words.size(machine.free_bytes())} of memory free",
        ),
        (
            load < host.cores / 2 and not (quota and quota < 1),
            f"an idle machine, for timing: load {load:.1f}, CPU quota {quota or 'none'}",
        ),
        (OS.resets_peaks(), "a peak of memory for each phase, which only Linux gives, and not in every sandbox"),
        (not IS_PORTABLE, "an exact count of the heap and of waits for a core, which only Linux gives"),
        (
            os.access(existing, os.W_OK) and free > 4 << 30,
            f"cache: {locations.cache()}, {words.size(free)} free; the default run takes 3 GiB",
        ),
        _index(),
        _channel(),
        *_gpus(),
        (bool(shutil.which("git")), "git, for building a version from a `source` and a `ref`"),
        (bool(shutil.which("sbatch")), "sbatch, for `--profile profiles/slurm`"),
        (bool(shutil.which("conda") or shutil.which("mamba")), "conda or mamba, only for `installer: conda`"),
    ]
    print("\n".join(f"{'ok   ' if passed else 'lacks'}  {text}" for passed, text in checks))
    return 0
