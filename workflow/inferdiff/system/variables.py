"""The environment variables of a probe."""

import os

from inferdiff import secrets

PATH_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
# Anything else, such as OMP_NUM_THREADS or OPENCV_*, would change a measurement without a trace in it.
_INHERITED = ("PATH", "HOME", "USER", "TMPDIR", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")


def probe_variables(own: dict[str, str], paths: dict[str, list[str]] | None = None) -> dict[str, str]:
    variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    variables |= {"PYTHONUTF8": "1", "PYTHONHASHSEED": "0"}
    for name, folders in (paths or {}).items():
        variables[name] = ":".join(filter(None, [*folders, variables.get(name)]))
    for name, value in own.items():
        value = secrets.reveal(value)
        if name in PATH_VARIABLES:
            parts = [os.path.expanduser(part) for part in value.split(":") if part]
            absolute = [part if name == "LD_PRELOAD" and "/" not in part else os.path.abspath(part) for part in parts]
            value = ":".join(filter(None, [*absolute, variables.get(name) if paths is not None else None]))
        variables[name] = value
    return variables
