"""Tells a damaged environment, which is ours to repair, from a release that is at fault."""

import base64
import csv
import hashlib
import re
import shutil
from pathlib import Path

from inferdiff import checksums, locations
from inferdiff.cache import is_complete, locked
from inferdiff.envs import install, platforms

_LIBRARY = re.compile(r"\.(so|dylib|dll|pyd)\b")


def _differs(path: Path, size: str, checksum: str, thoroughly: bool) -> bool:
    if not path.is_file() or path.stat().st_size != int(size):
        return True
    if not thoroughly:
        return False
    algorithm, _, expected = checksum.partition("=")
    with path.open("rb") as file:
        return base64.urlsafe_b64encode(hashlib.file_digest(file, algorithm).digest()).decode().rstrip("=") != expected


def _wheels_differ(prefix: Path, thoroughly: bool) -> bool:
    """Against their own records, which also shows damage that came from the cache of downloads."""
    changed_by_us = install.cleared_libraries(prefix)
    installers = prefix.glob(f"{platforms.current().site_packages}/*.dist-info/INSTALLER")
    for installer in {path.resolve() for path in installers}:
        if installer.read_text("utf-8").strip() == "uv":
            for name, checksum, size in csv.reader(installer.with_name("RECORD").read_text("utf-8").splitlines()):
                path = installer.parents[1] / name
                is_library = size and _LIBRARY.search(path.name) and path.name not in changed_by_us
                if is_library and _differs(path, size, checksum, thoroughly):
                    return True
    return False


def is_damaged(prefix: Path, thoroughly: bool = False) -> bool:
    try:
        return not is_complete(prefix) or checksums.is_damaged(prefix, thoroughly) or _wheels_differ(prefix, thoroughly)
    except (FileNotFoundError, ValueError):
        return True


def discard(prefix: Path) -> None:
    """The downloads go too: an environment's files are hard links to them, so they share the damage."""
    with locked(prefix):
        if is_complete(prefix):
            (prefix / ".complete").unlink()
            for part in ("conda", "wheels"):
                shutil.rmtree(locations.cache() / "downloads" / part, ignore_errors=True)
