"""`init` and `clean`."""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

from inferdiff import locations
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
