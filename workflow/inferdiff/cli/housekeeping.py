"""`init`, `doctor` and `clean`."""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

from inferdiff import __version__, cards, locations, machine
from inferdiff.errors import UserError
from inferdiff.files import write_text
from inferdiff.judge import words

# Only these, since INFERDIFF_CACHE may name a folder that holds other things too.
_OURS = re.compile(r"(\w+-)?[0-9a-f]{12,}(-conda)?|conda|wheels|repodata")
_CACHE_PARTS = {
    "envs": "environments",
    "downloads": "downloaded packages",
    "models": "models",
    "sources": "OpenCV's sources",
    "builds": "objects of source builds",
    "charts": "the report's script",
}


def init(options: argparse.Namespace) -> int:
    path = Path(options.folder, "config.yaml")
    if path.exists():
        raise UserError(f"{path}: is there already, and stays as it is. Edit it, or choose another folder.")
    write_text(path, (locations.SHIPPED / "config" / "starter.yaml").read_text(encoding="utf-8"))
    ignored = path.with_name(".gitignore")
    if not ignored.exists():
        write_text(
            ignored,
            "".join(f"/{name}/\n" for name in (".inferdiff", ".snakemake", "results", "reports", "reproducers")),
        )
    print(f"Wrote {path}. Name your models and versions in it, then run `inferdiff run` there.")
    return 0


def _index() -> tuple[bool, str]:
    from inferdiff.envs import releases

    try:
        return (
            True,
            f"the package index answers; the newest ONNX Runtime is {releases.names('onnxruntime')[-1]}",
        )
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


def _cards() -> list[tuple[bool, str]]:
    from inferdiff.probe import driver

    if not cards.visible():
        return [(False, f"CUDA targets: {driver.obstacle() or 'no card was found'}")]
    found = [
        (
            True,
            f"CUDA up to {one.driver_cuda}: {one.name}, capability {one.capability}",
        )
        for one in cards.visible()
    ]
    sampled = cards.ask("nvmlDeviceGetCount") is not None
    return [
        *found,
        (
            sampled,
            "GPU memory: NVML answers" if sampled else "GPU memory: there is no NVML, so only time is measured",
        ),
    ]


def doctor(options: argparse.Namespace) -> int:
    host, quota, load = machine.host(), machine.cpu_quota(), os.getloadavg()[0]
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
            f"quiet for timing: load {load:.1f}, CPU quota {quota or 'none'}",
        ),
        (
            os.access("/proc/self/clear_refs", os.W_OK),
            "peak memory by phase, which needs /proc/self/clear_refs",
        ),
        (
            os.access(existing, os.W_OK) and free > 4 << 30,
            f"cache: {locations.cache()}, {words.size(free)} free; the default run takes 3 GiB",
        ),
        _index(),
        _channel(),
        *_cards(),
        (bool(shutil.which("git")), "git, for building a ref of OpenCV"),
        (bool(shutil.which("sbatch")), "sbatch, for `--profile profiles/slurm`"),
        (bool(shutil.which("conda") or shutil.which("mamba")), "conda or mamba, only for `installer: conda`"),
    ]
    print("\n".join(f"{'ok   ' if passed else 'lacks'}  {text}" for passed, text in checks))
    return 0


def _size(folder: Path, seen: set[int]) -> int:
    """Environments share files through hard links, which count once."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(os.path.join(parent, name))
            total += status.st_size * (status.st_ino not in seen)
            seen.add(status.st_ino)
    return total


def clean(options: argparse.Namespace) -> int:
    cache, seen = locations.cache(), set[int]()
    sizes = {part: _size(cache / part, seen) for part in _CACHE_PARTS}
    print("\n".join(f"{words.size(sizes[part]):>10}  {title}" for part, title in _CACHE_PARTS.items()))
    print(f"{words.size(sum(sizes.values())):>10}  in {cache}", flush=True)
    if not (
        options.yes or (sys.stdin.isatty() and input("Free it? Results and locks stay. [y/N] ").lower().startswith("y"))
    ):
        print("Nothing was removed. `inferdiff clean --yes` frees it.")
        return 0
    for part in _CACHE_PARTS:
        for folder in (cache / part).glob("*"):
            if _OURS.fullmatch(folder.name) and folder.is_dir():
                (folder / ".complete").unlink(missing_ok=True)  # first, so that half a folder is never used
                shutil.rmtree(folder, ignore_errors=True)
    print("Freed. What a later run needs is built again from its locks.")
    return 0
