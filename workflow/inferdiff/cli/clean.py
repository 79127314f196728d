"""`clean`."""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

from inferdiff import locations, words
from inferdiff.cache import remove_unless_used
from inferdiff.engine import kinds
from inferdiff.engine.folder import RunFolder
from inferdiff.errors import UserError
from inferdiff.store import prune, runs

# Only these, since INFERDIFF_CACHE may name a folder that holds other things too.
_OURS = re.compile(r"(\w+-)?[0-9a-f]{12,}(-conda)?|conda|wheels|repodata")
_CACHE_PARTS = {
    "envs": "environments",
    "downloads": "downloaded packages",
    "models": "models",
    "sources": "source trees",
    "builds": "objects of source builds",
    "kernels": "kernels compiled for a GPU",
    "charts": "the report's script",
}
_WHILE_INSTALLING = ("downloads", "sources", "builds")  # needed by whoever holds an environment


def _size(folder: Path, seen: set[int]) -> int:
    """Environments share files through hard links, which count once."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            status = os.lstat(os.path.join(parent, name))
            total += status.st_size * (status.st_ino not in seen)
            seen.add(status.st_ino)
    return total


def _agreed(options: argparse.Namespace, question: str) -> bool:
    return bool(options.yes or (sys.stdin.isatty() and input(f"{question} [y/N] ").lower().startswith("y")))


def _clean_results() -> int:
    for folder in runs.withdrawn() or [locations.REPORTS] * (not runs.shown()):
        raise UserError(
            f"{folder}: has no findings.json, so no result is known to be unused. Run the command that writes this "
            "report, or remove the folder if you no longer need its results."
        )
    with RunFolder().take():
        unused = prune.unused(kinds.RECORDS)
        size = sum(_size(path, set()) if path.is_dir() else path.stat().st_size for path in unused)
        for path in unused:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    print(f"Removed {words.size(size)} of results that the last report does not use.")
    return 0


def clean(options: argparse.Namespace) -> int:
    if options.results:
        return _clean_results()
    cache, seen = locations.cache(), set[int]()
    sizes = {part: _size(cache / part, seen) for part in _CACHE_PARTS}
    print("\n".join(f"{words.size(sizes[part]):>10}  {title}" for part, title in _CACHE_PARTS.items()))
    print(f"{words.size(sum(sizes.values())):>10}  in {cache}", flush=True)
    if not _agreed(options, "Free it? Results and locks stay."):
        print("Nothing was removed. `inferdiff clean --yes` frees it.")
        return 0
    spared = 0
    for part in _CACHE_PARTS:
        if not (spared and part in _WHILE_INSTALLING):
            ours = [folder for folder in (cache / part).glob("*") if _OURS.fullmatch(folder.name) and folder.is_dir()]
            spared += sum(not remove_unless_used(folder) for folder in ours)
    print("Freed. What a later run needs is built again from its locks.")
    if spared:
        print(f"A run is using {words.count(spared, 'folder')}. Those and the downloads stay until you clean again.")
    return 0
