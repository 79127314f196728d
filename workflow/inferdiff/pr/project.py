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


def locks_in(folder: Path) -> list[Path]:
    """Those that could be what is deployed, the likeliest first."""
    others = sorted(path for pattern in _OTHERS for path in folder.glob(pattern))
    usual = [folder / name for name in _IN_ORDER if (folder / name).is_file()]
    deployed = [path for path in others if not _NOT_FOR_PRODUCTION.search(path.name)]
    return list(dict.fromkeys(usual + deployed)) or others


def how_to_name(lock: str) -> str:
    key = "file" if is_conda(Path(lock)) else "requirements"
    return f"Name the one that you deploy in the config, as in `frameworks: {{{LIKELIEST[0]}: [{{{key}: {lock}}}]}}`."


def lock_in(folder: Path) -> Path | None:
    found = locks_in(folder)
    if found[1:] and found[0].name not in _IN_ORDER:
        names = [str(path.relative_to(folder)) for path in found]
        raise UserError(f"{words.listed(names)} each list packages. {how_to_name(names[0])}")
    return next(iter(found), None)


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


def reader(format: str | None, present: list[str]) -> str:
    """The likeliest framework to run a file of this format, or else a program. Those of the project come first."""
    return next(name for name in [*present, *LIKELIEST] if format is None or format in FRAMEWORKS[name].formats)
