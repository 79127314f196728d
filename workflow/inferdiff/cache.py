"""Folders of the shared cache: each is built once, and is held while a run uses it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from inferdiff import checksums
from inferdiff.errors import progress
from inferdiff.system import OS


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """A kernel lock, so that it ends with its holder even after kill -9."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("ab+") as file:
        for _ in range(200):
            if OS.lock(file, wait=False):
                break
            time.sleep(0.1)
        else:
            progress(f"waiting for another job that is writing {path}")
            OS.lock(file)
        yield


def is_complete(folder: Path) -> bool:
    return (folder / ".complete").exists()


@cache
def hold(folder: Path) -> BinaryIO | None:
    """Tells `clean` that this process uses a folder of the cache, until the process ends."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        file = folder.with_name(f"{folder.name}.use").open("ab+")
    except OSError:  # a cache that we cannot write to is one that we cannot clean either
        return None
    OS.lock(file, shared=True)
    return file if os.fstat(file.fileno()).st_nlink else hold.__wrapped__(folder)  # `clean` removed it meanwhile


def build_once(folder: Path, build: Callable[[Path], None], sealed: bool = False) -> Path:
    """Fills a folder of the cache. It is built in place, since a conda prefix cannot be moved.

    A `sealed` folder gets checksums, and is built again when one of its files is damaged.
    """

    def is_ready() -> bool:
        return is_complete(folder) and not (sealed and checksums.is_damaged(folder))

    hold(folder)
    if not is_ready():
        with locked(folder):
            if not is_ready():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True, exist_ok=True)
                build(folder)
                if sealed:
                    checksums.seal(folder)
                (folder / ".complete").touch()
    return folder


def remove_unless_used(folder: Path) -> bool:
    """A run holds a shared lock on each folder that it uses."""
    with folder.with_name(f"{folder.name}.use").open("ab+") as file:
        if not OS.lock(file, wait=False):
            return False
        (folder / ".complete").unlink(missing_ok=True)  # first, so that half a folder is never used
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(PermissionError):  # Windows keeps a file that is open.
            os.unlink(file.name)
    return True
