"""The `pip:` list of an environment file: its packages, the wheels that it names, and its options."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from inferdiff.config import text
from inferdiff.envs import addresses
from inferdiff.errors import UserError

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_LONG = {"-i": "--index-url", "-f": "--find-links", "-r": "--requirement", "-c": "--constraint"}
_WHEEL = re.compile(r"(?:[\w.\[\],-]+\s*@\s+|[\w.\[\],-]+@(?=\w+://))?(.+\.whl(?:[?#]\S*)?)")
_EDITABLE = re.compile(r"(?:-e|--editable)[\s=]*(.+)")
_PROJECT = re.compile(r"(?:[\w.-]+\s*@\s*)?((?:[./~]|file:|[A-Za-z]:[\\/]).*?)(\[[\w, -]*\])?")
_DEEPEST_INCLUDE = 8


class Requirements(Struct):
    packages: list[str] = []
    wheels: list[str] = []  # absolute paths and URLs
    projects: list[str] = []  # the absolute paths of the user's own, with any extras
    overrides: list[str] = []  # requirements that replace every other on the same package
    held: list[str] = []  # pins that apply if the package is needed
    may_build: bool = False
    options: list[tuple[str, str]] = []  # each by its long name, with its value
    included: list[str] = []  # the lines of the files that `-r` and `-c` name, at any depth

    def values(self, *options: str) -> list[str]:
        return [value for option, value in self.options if option in options]

    def wheel(self, file: str) -> str | None:
        return next((location for location in self.wheels if addresses.file_name(location) == file), None)


def _located(location: str, folder: Path) -> str:
    """As in conda, a relative path starts at the file that holds it. Failing that, at the working directory."""
    if location.startswith("file:"):
        location = addresses.file_path(location)
    elif "://" in location:
        return location
    path = Path(location).expanduser()
    return os.path.abspath(path if path.exists() and not (folder / path).exists() else folder / path)


def folder_of(project: str) -> str:
    return re.sub(r"\[[\w, -]*\]$", "", project)


def add(found: Requirements, lines: list[str], file: Path, depth: int = 0) -> None:
    for line in lines:
        line = os.path.expandvars(re.sub(r"(^|\s)#.*", "", line).strip())
        found.included += [line] if depth and line else []
        if editable := _EDITABLE.fullmatch(line):
            line = editable[1] if re.match(r"[./~]|[\w+]+:", editable[1]) else f"./{editable[1]}"
        if option := _OPTION.fullmatch(line):
            name, value = _LONG.get(option[1], option[1]), option[2].strip("\"'")
            if name in ("--find-links", "--requirement", "--constraint"):
                value = _located(value, file.parent)
            if name != "--requirement" or "://" in value:
                found.options.append((name, value))
            if name not in ("--requirement", "--constraint") or "://" in value:
                continue
            if depth >= _DEEPEST_INCLUDE or not Path(value).is_file():
                raise UserError(f"{file}: `{line}` names a file that is missing, or that includes itself.")
            content = re.sub(r"\\\r?\n", " ", text.decode(Path(value).read_bytes(), value))
            # uv reads a file of constraints itself, so only its lines are noted here.
            own = found if name == "--requirement" else Requirements(included=found.included)
            add(own, content.splitlines(), Path(value), depth + 1)
        elif wheel := _WHEEL.fullmatch(line):
            found.wheels.append(_located(wheel[1], file.parent))
        elif project := _PROJECT.fullmatch(line):
            found.projects.append(_located(project[1], file.parent) + (project[2] or ""))
        elif line:
            found.packages.append(line)


def parse(lines: list[str], file: Path) -> Requirements:
    found = Requirements()
    add(found, lines, file)
    return found


def name_of(line: str) -> str:
    """Of a requirement's package, in its one spelling."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", line)[0]).lower()


def repinned(lines: list[str], pins: Iterable[str], for_conda: bool = False) -> list[str]:
    """A pin for conda has one equals sign, and one for pip two."""
    own = [pin for pin in pins if ("==" not in pin) == for_conda]
    names = set(map(name_of, own))
    return [line for line in lines if name_of(line.rpartition("::")[2]) not in names] + own
