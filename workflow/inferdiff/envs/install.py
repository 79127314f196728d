"""Installs a lock into the shared cache."""

import contextlib
import json
import os
from pathlib import Path

from inferdiff import checksums, locations
from inferdiff.envs import execstack
from inferdiff.envs.lock import Lock
from inferdiff.files import build_once, digest, locked, write_text
from inferdiff.host import processes

_CLEARED = "executable-stack-cleared.json"
# Compiles what a probe imports, and no more: all of NumPy and SymPy would take longer than the install.
_WARM_UP = "import ctypes, gc, json, numpy, resource, tempfile, importlib, sys; importlib.import_module(sys.argv[1])"


def prefix_of(lock: Lock, installer: str) -> Path:
    name = digest(lock.conda, lock.wheels, length=16)
    return locations.cache() / "envs" / (name if installer == "rattler" else f"{name}-{installer}")


def _forget_libraries(prefix: Path) -> None:
    """The page cache holds a newly written file in large pieces, and a process that maps it looks that much bigger."""
    for path in [*prefix.glob("bin/python3.*"), *prefix.rglob("*.so*")]:
        if path.is_file() and path.stat().st_size > 1 << 20:
            with path.open("rb") as file, contextlib.suppress(OSError):
                os.fdatasync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def install(lock: Lock, installer: str, module: str) -> Path:
    def build(prefix: Path) -> None:
        from inferdiff.envs import conda, wheels

        if installer == "conda":
            with locked(locations.cache() / "conda"):  # conda's package cache takes one writer
                conda.install_with_conda(lock.conda, prefix)
        else:
            conda.install(lock.conda, prefix)
        python = prefix / "bin" / "python"
        wheels.install(lock.wheels, python)
        folders = {path.resolve() for path in prefix.glob("lib/python3*/site-packages/onnxruntime")}
        write_text(prefix / _CLEARED, json.dumps([name for one in folders for name in execstack.clear(one)]))
        checksums.seal(prefix)
        _forget_libraries(prefix)
        plain = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        processes.run([python, "-I", "-c", _WARM_UP, module], env=plain)  # a probe reports a failed import

    return build_once(prefix_of(lock, installer), build)


def cleared_libraries(prefix: Path) -> list[str]:
    return list(json.loads((prefix / _CLEARED).read_text()))
