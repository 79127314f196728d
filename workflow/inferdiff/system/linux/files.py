"""Locks, and what Linux knows of files."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def file_in_memory(text: str) -> Iterator[str]:
    with open(os.memfd_create("inferdiff"), "w") as file:
        file.write(text)
        file.flush()
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}"


def uncache(path: Path) -> None:
    with path.open("rb") as file, contextlib.suppress(OSError):
        os.fdatasync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def linked_libraries(files: list[str], variables: dict[str, str]) -> list[str]:
    if not (files and shutil.which("ldd")):
        return []
    listing = subprocess.run(["ldd", *files], env=variables, capture_output=True).stdout
    return sorted(set(re.findall(r"=> (/.+) \(0x", os.fsdecode(listing))))


def system_folders() -> tuple[str, ...]:
    return (
        "/proc",
        "/sys",
        "/dev",
        "/run/systemd",
        "/run/user",
        "/etc",
        "/bin",
        "/lib",
        "/lib64",
        "/usr/bin",
        "/usr/lib",
        "/usr/lib64",
        "/usr/share",
    )
