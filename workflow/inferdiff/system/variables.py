"""The environment variables of a probe."""

import os
import re

from inferdiff import secrets

PATH_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LD_PRELOAD")
# Anything else, such as OMP_NUM_THREADS or OPENCV_*, would change a measurement without a trace in it.
_INHERITED = ("PATH", "HOME", "USER", "TMPDIR", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")
# Without these, Windows' own libraries do not work.
_OF_WINDOWS = "SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERPROFILE USERNAME APPDATA LOCALAPPDATA "
_OF_WINDOWS += "PROGRAMDATA NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE"


def folders(value: str) -> list[str]:
    """Of a search path. Windows takes colons between them too, so that one config serves every system."""
    return re.findall(r"(?:[A-Za-z]:(?=[\\/]))?[^;:]+" if os.name == "nt" else r"[^:]+", value)


def probe_variables(own: dict[str, str], paths: dict[str, list[str]] | None = None) -> dict[str, str]:
    variables = {
        name: os.environ[name] for name in (*_INHERITED, *_OF_WINDOWS.split() * (os.name == "nt")) if name in os.environ
    }
    variables |= {"PYTHONUTF8": "1", "PYTHONHASHSEED": "0"}
    for name, first in (paths or {}).items():
        variables[name] = os.pathsep.join(filter(None, [*first, variables.get(name)]))
    for name, value in own.items():
        value = secrets.reveal(value)
        if name in PATH_VARIABLES:
            parts = [os.path.expanduser(part) for part in folders(value)]
            absolute = [part if name == "LD_PRELOAD" and "/" not in part else os.path.abspath(part) for part in parts]
            value = os.pathsep.join(filter(None, [*absolute, variables.get(name) if paths is not None else None]))
        variables[name] = value
    return variables
