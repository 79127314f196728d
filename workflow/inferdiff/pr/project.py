"""Finds the file that lists a project's packages, and the frameworks in it."""

import re
from pathlib import Path

from inferdiff import words
from inferdiff.envs import own_packages, requirements
from inferdiff.envs.lock import read_recipe
from inferdiff.errors import UserError
from inferdiff.frameworks.registry import FRAMEWORKS

KINDS = "uv.lock, pylock.toml, poetry.lock, requirements.txt or environment.yml"
_IN_ORDER = ("uv.lock", "pylock.toml", "poetry.lock", "requirements.txt", "environment.yml", "environment.yaml")
_OTHERS = ("requirements*.txt", "requirements/*.txt", "pylock.*.toml")
_NOT_FOR_PRODUCTION = re.compile("dev|test|doc|lint|build|typing")
# A project that has OpenCV beside another framework mostly uses it for its images.
LIKELIEST = sorted(FRAMEWORKS, key=lambda name: (FRAMEWORKS[name].builds_from_source, name))


def lock_in(folder: Path) -> Path | None:
    if usual := next((folder / name for name in _IN_ORDER if (folder / name).is_file()), None):
        return usual
    others = sorted(path for pattern in _OTHERS for path in folder.glob(pattern))
    others = [path for path in others if not _NOT_FOR_PRODUCTION.search(path.name)] or others
    if len(others) > 1:
        names = [str(path.relative_to(folder)) for path in others]
        raise UserError(
            f"{words.listed(names)} could each be what you deploy. Name one in the config, as in "
            f"`frameworks: {{{LIKELIEST[0]}: [{{requirements: {names[0]}}}]}}`."
        )
    return next(iter(others), None)


def lock_from(folder: Path, top: Path) -> Path | None:
    """That of the folder, or of the nearest one above it."""
    folders = [one for one in (folder, *folder.parents) if one.is_relative_to(top)]
    return next(filter(None, map(lock_in, folders)), None)


def is_conda(lock: Path) -> bool:
    return lock.suffix in (".yml", ".yaml")


def entry(name: str, lock: Path) -> dict[str, str]:
    """The version of a config that is this file."""
    return {"name": name, "file" if is_conda(lock) else "requirements": str(lock)}


def listed(lock: Path) -> tuple[list[str], requirements.Requirements]:
    """Its conda packages, and its others."""
    if not is_conda(lock):
        return [], own_packages.parse([str(lock)], lock.name)
    recipe = read_recipe(lock)
    return [*recipe.conda, *(f"{channel}::" for channel in recipe.channels)], requirements.parse(recipe.pip, lock)


def frameworks(*locks: Path) -> list[str]:
    """Those that the files name, the likeliest to run a model first."""
    lines = [line for conda, others in map(listed, locks) for line in (*conda, *others.packages)]
    names = {requirements.name_of(line.rpartition("::")[2]).removeprefix("py-") for line in lines}
    return [name for name in LIKELIEST if names & {name, *FRAMEWORKS[name].distributions}]
