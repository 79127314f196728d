"""Solves and installs wheels, with uv."""

import platform
import re
import sys
import tomllib
from pathlib import Path

from uv import find_uv_bin

from inferdiff.envs import settings
from inferdiff.envs.lock import Wheel
from inferdiff.errors import UnavailableError, UserError
from inferdiff.host import processes

_NETWORK = re.compile(r"error sending request|Failed to fetch|Failed to download|Request failed")


def _uv(arguments: list[str], requirements: list[str]) -> str:
    command = [find_uv_bin(), "pip", *arguments, "--only-binary", ":all:"]
    done = processes.run(command, env=settings.uv_environment(), stdin="\n".join(requirements))
    if done.returncode == 0:
        return done.stdout
    cause = " ".join(done.stderr[done.stderr.find("error:") :].split())[:600]
    if _NETWORK.search(done.stderr):
        raise UserError(
            "cannot reach the package index. Check the network and pip's index-url, proxy and cert settings. "
            f"For a machine with no network, run `inferdiff prepare` first.\n{cause}"
        )
    if arguments[0] == "compile":
        raise UnavailableError(f"its wheels cannot be solved: {cause}")
    raise UserError(f"cannot install the locked wheels. `inferdiff prepare --update` locks anew.\n{cause}")


def solve(requirements: list[str], python: str, left_out: tuple[str, ...]) -> list[Wheel]:
    if not requirements:
        return []
    arguments = [
        "compile",
        "-",
        "--format",
        "pylock.toml",
        "--python",
        sys.executable,
        "--python-version",
        python,
    ]
    arguments += ["--python-platform", f"{platform.machine()}-manylinux_2_28"]
    return [
        Wheel(package["name"], package["version"], sorted(one["hashes"]["sha256"] for one in package["wheels"]))
        for package in tomllib.loads(_uv(arguments, requirements))["packages"]
        if package["name"] not in left_out
    ]


def install(wheels: list[Wheel], python: Path) -> None:
    if wheels:
        lines = [" --hash=sha256:".join([f"{one.name}=={one.version}", *one.sha256]) for one in wheels]
        _uv(["install", "-r", "-", "--no-deps", "--require-hashes", "--python", str(python)], lines)
