"""Solves and installs wheels, with uv."""

import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from inferdiff import secrets, words
from inferdiff.envs import addresses, platforms, settings
from inferdiff.envs.lock import Wheel
from inferdiff.envs.requirements import Requirements
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import file_digest
from inferdiff.system import processes

_NETWORK = re.compile(r"error sending request|Failed to fetch|Failed to download|Request failed")
_SOURCES = ("--index-url", "--extra-index-url", "--find-links", "--no-index")
_ONLY_AS_VARIABLES = ("--pre", "--trusted-host")  # uv ignores these in a list of requirements
_NEXT_GLIBC_IN_UV = 31


def _variables(requirements: Requirements) -> dict[str, str]:
    variables = settings.uv_environment()
    if requirements.values("--index-url"):  # as in pip, the list wins over the settings
        variables = {name: variables[name] for name in variables if name not in ("UV_INDEX_URL", "UV_DEFAULT_INDEX")}
    if requirements.values("--pre"):
        variables["UV_PRERELEASE"] = "allow"
    if hosts := requirements.values("--trusted-host"):
        variables["UV_INSECURE_HOST"] = " ".join([*variables.get("UV_INSECURE_HOST", "").split(), *hosts])
    return variables


def _uv(
    arguments: list[str], lines: list[str], requirements: Requirements, variables: dict[str, str] | None = None
) -> str:
    solving = arguments[0] == "compile"
    options = [
        f"{option} {value}"
        for option, value in requirements.options
        if option in _SOURCES or (solving and option not in _ONLY_AS_VARIABLES)
    ]
    command = [find_uv_bin(), "pip", *arguments, *([] if requirements.may_build else ["--only-binary", ":all:"])]
    with tempfile.TemporaryDirectory() as folder:
        for flag, pins in (("overrides", requirements.overrides), ("constraints", requirements.held)):
            if solving and pins:
                Path(folder, flag).write_text("\n".join(pins), "utf-8")
                command += [f"--{flag}", f"{folder}/{flag}"]
        done = processes.run(
            command, env=_variables(requirements) | (variables or {}), stdin="\n".join(options + lines)
        )
    if done.returncode == 0:
        return done.stdout
    cause = words.first_line(" ".join(secrets.scrub(done.stderr[max(done.stderr.find("error:"), 0) :]).split()), 900)
    if _NETWORK.search(done.stderr) and "ash mismatch" not in done.stderr:
        raise UserError(
            "cannot reach the package index. Check the network and pip's index-url, proxy and cert settings. "
            f"For a machine with no network, run `inferdiff prepare` first.\n{cause}"
        )
    if solving:
        raise UnavailableError(f"its wheels cannot be solved: {cause}")
    raise UserError(f"cannot install the locked wheels. `inferdiff prepare --update` locks anew.\n{cause}")


def _compile(lines: list[str], requirements: Requirements, python: str, version: int | None = None) -> str:
    """For the oldest system that has the wheels, so that a lock does not depend on the machine that solved it."""
    platform = platforms.current()
    name, variables = platform.for_uv(version := version or platform.oldest)
    arguments = ["compile", "-", "--format", "pylock.toml", "--python", sys.executable, "--python-version", python]
    try:
        return _uv([*arguments, "--python-platform", name], lines, requirements, variables)
    except UnavailableError as error:
        newer = [offered for offered in platform.versions_in(str(error)) if offered > version]
        if not newer:
            raise
        return _compile(lines, requirements, python, max(min(newer), _NEXT_GLIBC_IN_UV * platform.is_linux))


def _local(location: str, requirements: Requirements) -> Path:
    if "://" in location:
        from inferdiff.envs import downloads

        return downloads.wheel(location, requirements.values(*_SOURCES))
    if not Path(location).is_file():
        raise UserError(f"{location}: no such file. Put the wheel there, or correct its path.")
    return Path(location)


def _sha256(file: dict[str, Any], requirements: Requirements) -> str:
    """An index may give only an MD5 hash, or none. The file is then downloaded and hashed."""
    if known := file.get("hashes", {}).get("sha256"):
        return str(known)
    from inferdiff.envs import downloads

    return downloads.sha256(file.get("url") or Path(file["path"]).absolute().as_uri(), requirements.values(*_SOURCES))


def _relative(path: str) -> str:
    if Path(path).absolute().drive != Path.cwd().drive:
        raise UserError(f"{path}: a lock names a project from the working directory on. Put both on one drive.")
    return Path(os.path.relpath(path)).as_posix()


def _source(package: dict[str, Any], requirements: Requirements) -> Wheel | None:
    """A package that is built as it is installed. Only the user's own packages may be."""
    name, version = package["name"], package.get("version", "")
    if "directory" in package and requirements.projects:
        return Wheel(name, version, [], built_from=f"./{_relative(package['directory']['path'])}")
    if "vcs" in package and requirements.may_build:
        origin = package["vcs"]
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return Wheel(name, version, [], built_from=f"git+{addresses.bare(origin['url'])}@{origin['commit-id']}{folder}")
    if "sdist" in package and requirements.may_build:
        return Wheel(name, version, [_sha256(package["sdist"], requirements)], built_from="sdist")
    return None


def _unhashed(wheel: Wheel, requirements: Requirements) -> str:
    """A project stays where it is, so that an edit needs no new install. A lock's address lacks the login."""
    source = wheel.built_from or ""
    if source.startswith("."):
        return f"-e {Path(os.path.abspath(source)).as_posix()}"
    for typed in re.findall(r"git\+(\w+://(?:[^/]*@)?[^@#\s]+)", " ".join(requirements.packages)):
        source = source.replace(addresses.bare(typed), typed)
    return f"{wheel.name} @ {source}"


def solve(requirements: Requirements, python: str, left_out: tuple[str, ...]) -> list[Wheel]:
    files = {path.name: path for path in (_local(location, requirements) for location in requirements.wheels)}
    lines = [*requirements.packages, *(path.as_uri() for path in files.values())]
    lines += [f"-e {project}" for project in requirements.projects]
    solved = []
    for package in tomllib.loads(_compile(lines, requirements, python))["packages"] if lines else ():
        if package["name"] in left_out:
            continue
        archive = package.get("archive", {})
        name = addresses.file_name(archive.get("path") or archive.get("url", ""))
        if name in files:
            solved.append(Wheel(package["name"], package["version"], [file_digest(files[name])], name))
        elif "wheels" in package:
            hashes = sorted(_sha256(file, requirements) for file in package["wheels"])
            solved.append(Wheel(package["name"], package["version"], hashes))
        elif source := _source(package, requirements):
            solved.append(source)
        else:
            raise UnavailableError(f"{package['name']} is not a wheel. Build one, and list its path.")
    return solved


def install(wheels: list[Wheel], python: Path, requirements: Requirements) -> None:
    """`requirements` says where the wheels are that are not on the usual index."""
    lines = []
    for wheel in (wheel for wheel in wheels if wheel.sha256):
        line = f"{wheel.name}=={wheel.version}"
        if wheel.file:
            location = requirements.wheel(wheel.file)
            if location is None:
                raise UserError(f"the locked {wheel.file} is no longer there. `inferdiff prepare --update` locks anew.")
            line = f"{wheel.name} @ {_local(location, requirements).as_uri()}"
        lines.append(" --hash=sha256:".join([line, *wheel.sha256]))
    # A probe writes no bytecode, and would compile a program's packages at every start.
    command = [
        "install",
        "-r",
        "-",
        "--no-deps",
        "--python",
        str(python),
        *["--compile-bytecode"] * requirements.may_build,
    ]
    if lines:
        _uv([*command, "--require-hashes"], lines, requirements)
    if built := [_unhashed(wheel, requirements) for wheel in wheels if not wheel.sha256]:
        _uv(command, built, requirements)
