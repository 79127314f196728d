"""Knows an environment or a folder that has no lock by the sizes and times of its files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from inferdiff.errors import UserError
from inferdiff.files import digest
from inferdiff.frameworks.registry import TELEMETRY_OFF
from inferdiff.system import OS, processes

# Finds the framework without importing it: an import can take seconds, or crash.
_LOCATE = """
import importlib.util, json, os, sys
spec = importlib.util.find_spec(sys.argv[1])
found = (list(spec.submodule_search_locations or []) or [spec.origin]) if spec else []
standard = os.path.dirname(os.__file__)
# setuptools leaves an editable install off the search path, and finds it through a module of its own.
finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")]
editable = [path + end for one in finders for path in getattr(one, "MAPPING", {}).values() for end in ("", ".py")]
print(json.dumps([[path for path in sys.path + editable if path and path != standard], found]))
"""
_SEARCH_PATH = "import json, sys; print(json.dumps([sys.version.split()[0]] + sys.path))"
_SKIPPED = {"__pycache__", ".git", ".snakemake", ".inferdiff"}
_OWN_OUTPUT = ("results", "reports", "envs", "reproducers")


def _walk(path: str, visited: set[str]) -> Iterator[tuple[str, int, int]]:
    """Follows links, since a package that is being worked on is often a link to its source."""
    try:
        if os.path.isdir(path):
            if (real := os.path.realpath(path)) not in visited:
                visited.add(real)
                for name in sorted(set(os.listdir(real)) - _SKIPPED):
                    yield from _walk(os.path.join(real, name), visited)
        else:
            status = os.stat(path)
            yield os.fsencode(path).decode(errors="replace"), status.st_size, status.st_mtime_ns
    except OSError:  # a dangling link or a missing sys.path entry holds nothing to measure
        return


def of_paths(paths: Iterable[str]) -> str:
    ours = {os.path.realpath(name) for name in _OWN_OUTPUT}
    return digest([list(_walk(path, ours - {path})) for path in map(os.path.realpath, paths)], length=16)


def of_python(python: str, module: str, variables: dict[str, str], where: str) -> str:
    if not (os.path.isfile(python) and os.access(python, os.X_OK)):
        raise UserError(f"{where}: {python} is no program. Give the path of a Python, such as venv/bin/python.")
    done = processes.run([python, "-B", "-s", "-c", _LOCATE, module], env=variables | TELEMETRY_OFF, cwd=Path("/"))
    try:
        search_path, found = json.loads(done.stdout.splitlines()[-1])
    except (ValueError, IndexError):
        cause = processes.last_lines(done.stderr, 1) or "no answer"
        raise UserError(f"{where}: {python} does not run as Python 3 ({cause}). Check the path.") from None
    # A build of the user's usually keeps its code in shared libraries outside the Python package.
    extensions = [
        str(file) for path in found for file in (Path(path), *Path(path).rglob("*.so")) if file.suffix == ".so"
    ]
    preloaded = re.findall(r"[^: ]+", variables.get("LD_PRELOAD", ""))
    return of_paths([python, *search_path, *found, *OS.linked_libraries(extensions, variables), *preloaded])


def packages_of(python: str, variables: dict[str, str]) -> dict[str, str]:
    """By name, the release of each package that a Python of the user's would import."""
    from importlib import metadata

    from packaging.utils import canonicalize_name

    done = processes.run([python, "-B", "-s", "-c", _SEARCH_PATH], env=variables, cwd=Path("/"))
    try:
        own, *folders = json.loads(done.stdout.splitlines()[-1])
    except (ValueError, IndexError):
        return {}
    listed = reversed(list(metadata.distributions(path=list(filter(None, folders)))))
    return {"python": own} | {canonicalize_name(one.name): one.version for one in listed if "Name" in one.metadata}
