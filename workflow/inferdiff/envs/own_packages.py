"""The packages that the user names: single requirements, projects, and whole requirements or lock files."""

import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from inferdiff import secrets
from inferdiff.config import text
from inferdiff.envs import platforms, requirements, settings
from inferdiff.envs.lock import Request
from inferdiff.envs.requirements import Requirements
from inferdiff.errors import UserError
from inferdiff.files import digest, file_digest
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.system import processes

FILE_ENDINGS = (".txt", ".in", ".lock", ".toml")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def is_file(item: str) -> bool:
    return item.lower().endswith(FILE_ENDINGS) and "://" not in item and not re.search(r"[<>=]", item)


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text.decode(path.read_bytes(), str(path)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: is not valid TOML ({error}). Let its tool write it again.") from None


def _exported(path: Path) -> list[str]:
    """uv knows which of its lock's packages are for development alone. It reads only a file named uv.lock."""
    from uv import find_uv_bin

    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(path, Path(scratch, "uv.lock"))
        folder = path.parent if path.name == "uv.lock" else Path(scratch)
        command = [find_uv_bin(), "export", "--frozen", "--no-default-groups", "--no-hashes", "--no-annotate"]
        done = processes.run(command, env=settings.uv_environment(), cwd=folder)
    if done.returncode:
        raise UserError(f"{path}: uv cannot read it. {secrets.scrub(processes.last_lines(done.stderr, 3))}")
    return done.stdout.splitlines()


def _is_for_other_platforms(file: str) -> bool:
    tags = file.removesuffix(".whl").rpartition("-")[2].split(".")
    return file.endswith(".whl") and not any(map(platforms.current().runs, tags))


def _locked_line(package: dict[str, Any]) -> str | None:
    """One entry of pylock.toml or of poetry.lock."""
    source = package.get("source", {})
    files = [file["file"] for file in package.get("files", [])]
    if package.get("optional") or "main" not in package.get("groups", [package.get("category", "main")]):
        return None
    if files and all(map(_is_for_other_platforms, files)):  # An older poetry.lock has no markers.
        return None
    marker = package.get("marker") or package.get("markers")
    marker = f" ; {own}" if (own := marker.get("main") if isinstance(marker, dict) else marker) else ""
    if folder := package.get("directory", {}).get("path") or (source.get("type") == "directory" and source["url"]):
        return f"-e {folder}"
    if "vcs" in package or source.get("type") == "git":
        origin = package.get("vcs") or source
        return (
            f"{package['name']} @ git+{origin['url']}@{origin.get('commit-id') or origin['resolved_reference']}{marker}"
        )
    if file := package.get("archive") or (source.get("type") in ("url", "file") and source):
        return f"{package['name']} @ {file.get('url') or file['path']}{marker}"
    return f"{package['name']}=={package['version']}{marker}"


def _lines(path: Path) -> list[str]:
    """A file's packages, as a requirements file would list them. Paths in them start at that file."""
    if path.name == "pyproject.toml":
        return ["-e ."]
    if path.suffix.lower() not in (".lock", ".toml") or not re.search(rb"(?m)^\[\[packages?\]\]", path.read_bytes()):
        return [f"-r {path.name}"]
    lock = _toml(path)
    if "version" in lock:
        return _exported(path)
    try:
        return [line for package in lock.get("packages") or lock["package"] if (line := _locked_line(package))]
    except (KeyError, AttributeError, TypeError):
        raise UserError(f"{path}: is no pylock.toml, uv.lock or poetry.lock. Let its tool write it again.") from None


def _check(line: str, where: str) -> None:
    """Addresses are for uv to judge."""
    try:
        if "://" not in line:
            Requirement(re.sub(r"\s--(hash|config-settings)\b.*", "", line))
    except InvalidRequirement:
        raise UserError(
            f"{where}: `{line[:80]}` is no requirement. Write it as in `tokenizers==0.21`, or give a requirements.txt, "
            "uv.lock, pylock.toml or poetry.lock."
        ) from None


def parse(items: Iterable[str], where: str) -> Requirements:
    found = Requirements()
    for item in map(secrets.reveal, items):
        path = Path(item).expanduser() if is_file(item) else None
        if path and not path.is_file():
            raise UserError(f"{where}: {path}: no such file. Relative paths start at the working directory.")
        known = len(found.packages)
        requirements.add(found, _lines(path) if path else [item], path or Path("requirements"))
        for line in found.packages[known:]:
            _check(line, f"{where}: {path}" if path else where)
    for project in found.projects:
        if not any(Path(requirements.folder_of(project), name).is_file() for name in _PROJECT_FILES):
            raise UserError(f"{where}: {project} has no pyproject.toml and no setup.py. Name a project's top folder.")
    return found


def _beyond(whole: Requirements, own: Requirements, framework: str) -> list[str]:
    names = {*map(requirements.name_of, whole.packages), *FRAMEWORKS[framework].distributions}
    return [line for line in own.packages if requirements.name_of(line) not in names]


def lacking(request: Request) -> list[str]:
    """The names of a model's packages that a version which is a whole file does not list."""
    whole, own = (parse(items, request.stem) for items in ([request.path or ""], request.packages or ()))
    return list(map(requirements.name_of, _beyond(whole, own, request.framework)))


def of_request(request: Request) -> Requirements:
    """A version that is a whole file keeps its own pins, and gets only those of a model's packages that it lacks."""
    found = parse(request.packages or (), request.stem)
    if request.kind == "requirements":
        whole = parse([request.path or ""], request.stem)
        found.packages = requirements.repinned(
            whole.packages + _beyond(whole, found, request.framework), request.pins or ()
        )
        found.wheels, found.options = whole.wheels + found.wheels, whole.options + found.options
        found.projects, found.included = (
            list(dict.fromkeys(whole.projects + found.projects)),
            whole.included + found.included,
        )
    return found


def fingerprint(found: Requirements, top: Path = Path()) -> str:
    """Changes with all that could change the solution, but not with a renewed token or a moved working directory."""
    files = [Path(requirements.folder_of(project), name) for project in found.projects for name in _PROJECT_FILES]
    files += [Path(wheel) for wheel in found.wheels if "://" not in wheel]
    lines = [*found.packages, *found.projects, *found.wheels, *found.included, *map(" ".join, found.options)]
    plain = [secrets.hide_urls(line).replace(os.path.abspath(top), "") for line in lines]
    return digest(plain, [file_digest(path) for path in files if path.is_file()], length=8)


def python_of(items: Iterable[str]) -> str | None:
    """The Pythons that the first file asks for, by a `.python-version`, its own text or its project."""
    for path in (Path(item).expanduser() for item in items if is_file(item)):
        pinned = path.with_name(".python-version")
        if pinned.is_file() and (number := re.search(r"3\.\d+", pinned.read_text("utf-8", "replace"))):
            return f"=={number[0]}.*"
        for file in filter(Path.is_file, (path, path.with_name("pyproject.toml"))):
            content = file.read_text("utf-8", "replace").rpartition("\n[metadata]")[2]
            if asked := re.search(r"""(?m)^(?:requires-python|python-versions) *= *["']([^"']+)""", content):
                return None if asked[1] == "*" else asked[1].replace("^", ">=")
    return None
