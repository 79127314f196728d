"""Installs a lock into the shared cache."""

import json
import os
from pathlib import Path

from msgspec import UNSET

from inferdiff import checksums, locations, secrets
from inferdiff.cache import build_once, locked
from inferdiff.envs import execstack, own_packages, platforms, requirements
from inferdiff.envs.lock import Lock, Recipe, Request, read_recipe, recipe_path
from inferdiff.files import digest, write_text
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.system import OS, processes
from inferdiff.system.variables import probe_variables

_CLEARED = "executable-stack-cleared.json"
# Compiles what a probe imports, and no more: all of NumPy and SymPy would take longer than the install.
_WARM_UP = (
    "import ctypes, gc, hashlib, importlib, json, numpy, random, socket, sys, tempfile, threading, traceback, zipfile; "
    "importlib.import_module(sys.argv[1])"
)


def prefix_of(lock: Lock, installer: str) -> Path:
    has_project = any(wheel.built_from and wheel.built_from.startswith(".") for wheel in lock.wheels)
    name = digest(lock.conda, lock.wheels, *[os.getcwd()] * has_project, length=16)  # which is run from where it lies
    return locations.cache() / "envs" / (name if installer == "rattler" else f"{name}-{installer}")


def _forget_libraries(prefix: Path) -> None:
    """The page cache holds a newly written file in large pieces, and a process that maps it looks that much bigger."""
    for path in [*prefix.glob("bin/python3.*"), *prefix.rglob("*.so*")]:
        if path.is_file() and path.stat().st_size > 1 << 20:
            OS.uncache(path)


def _origins(request: Request | None, lock: Lock) -> tuple[list[str], requirements.Requirements]:
    """A lock holds no addresses. The request and its environment file have the channels, indexes and wheels."""
    if request is None:
        return [], requirements.Requirements()
    path = recipe_path(request)
    recipe = read_recipe(path) if path.exists() else Recipe([], [], [])
    origins = requirements.parse(recipe.pip, path)
    if request.packages is not UNSET:
        own = own_packages.of_request(request)
        origins.options, origins.wheels, origins.packages = (
            origins.options + own.options,
            origins.wheels + own.wheels,
            own.packages,
        )
        origins.may_build = True
    if request.kind == "wheel":
        origins.wheels.insert(0, os.path.abspath(request.path or ""))
    if request.index:
        origins.options.append(("--extra-index-url", secrets.reveal(request.index)))
    elsewhere = [wheel for wheel in lock.wheels if wheel.file and not origins.wheel(wheel.file)]
    if elsewhere and (request.index or request.kind == "release"):
        from packaging.version import Version

        from inferdiff.envs import releases

        for wheel in elsewhere:
            origins.wheels += releases.wheel_urls(wheel.name, Version(wheel.version), request.index).values()
    return recipe.channels, origins


def _clear_executable_stack(prefix: Path) -> list[str]:
    modules = [known.module for known in FRAMEWORKS.values() if known.executable_stack]
    folders = {path.resolve() for module in modules for path in prefix.glob(f"lib/python3*/site-packages/{module}")}
    return [name for folder in folders for name in execstack.clear(folder)]


def _warm_up(prefix: Path, module: str) -> None:
    """Its failure is left for a probe to report."""
    python, plain = platforms.current().python(prefix), probe_variables({}, platforms.current().library_paths(prefix))
    quiet = [line for known in FRAMEWORKS.values() for line in known.before_import]
    processes.run([python, "-I", "-c", "\n".join(["import os, sys", *quiet, _WARM_UP]), module], env=plain)


def install(lock: Lock, installer: str, module: str, request: Request | None = None) -> Path:
    """Without the request, only packages from the usual channels and index can be found."""

    def build(prefix: Path) -> None:
        from inferdiff.envs import conda, wheels

        channels, origins = _origins(request, lock)
        if installer == "conda":
            with locked(locations.cache() / "conda"):  # conda's package cache takes one writer
                conda.install_with_conda(lock.conda, prefix, channels)
        else:
            conda.install(lock.conda, prefix, channels)
        python = platforms.current().python(prefix)
        wheels.install(lock.wheels, python, origins)
        write_text(prefix / _CLEARED, json.dumps(_clear_executable_stack(prefix)))
        checksums.seal(prefix)
        _forget_libraries(prefix)
        _warm_up(prefix, module)

    return build_once(prefix_of(lock, installer), build)


def cleared_libraries(prefix: Path) -> list[str]:
    return list(json.loads((prefix / _CLEARED).read_text("utf-8")))
