"""The versions of CUDA and cuDNN that a build with the user's own toolkit would use."""

import platform
import re
from functools import cache
from pathlib import Path

from inferdiff.errors import UserError
from inferdiff.system import processes

_SYSTEM_HEADERS = ("/usr/local/include", "/usr/include", f"/usr/include/{platform.machine()}-linux-gnu")


def _cudnn(toolkit: str) -> str | None:
    """Up to cuDNN 7 the version is in cudnn.h. None leaves the search to the build."""
    for folder in (f"{toolkit}/include", *_SYSTEM_HEADERS):
        for header in filter(Path.is_file, (Path(folder, "cudnn_version.h"), Path(folder, "cudnn.h"))):
            if numbers := re.findall(r"#\s*define\s+CUDNN_M(?:AJ|IN)OR\s+(\d+)", header.read_text(errors="replace")):
                return ".".join(numbers)
    return None


@cache
def toolkit_versions(toolkit: str, where: str) -> dict[str, str]:
    compiler = Path(toolkit, "bin/nvcc")
    if not compiler.is_file():
        raise UserError(f"{where}: cuda.toolkit: {toolkit} has no bin/nvcc. Give the toolkit's top folder.")
    done = processes.run([compiler, "--version"])
    if not (release := re.search(r"release (\d+\.\d+)", done.stdout)):
        cause = processes.last_lines(done.stdout + done.stderr, 1)
        raise UserError(f"{where}: cuda.toolkit: {compiler} does not tell its version ({cause}). Install it again.")
    cudnn = _cudnn(toolkit)
    return {"CUDA": release[1]} | ({"cuDNN": cudnn} if cudnn else {})
