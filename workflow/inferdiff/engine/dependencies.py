"""Tells a Snakemake that lacks our dependencies what to install. It imports none of them itself."""

import shlex
import sys
from importlib.util import find_spec

from inferdiff import locations
from inferdiff.errors import UserError, exit_on_error

_MODULES = (
    "huggingface_hub jinja2 msgspec numpy onnx packaging PIL psutil pynvml pypi_simple "
    "rattler rich scipy tflite uv vl_convert yaml"
)


def require() -> None:
    with exit_on_error():
        if missing := [name for name in _MODULES.split() if find_spec(name) is None]:
            command = shlex.join([sys.executable, "-m", "pip", "install", str(locations.SHIPPED)])
            raise UserError(f"this Snakemake's Python lacks {', '.join(missing)}. Run `{command}`, or use `./run`.")
