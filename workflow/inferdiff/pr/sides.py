"""What each side of a pull request runs: its own packages, code and models, on the working tree's samples."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from inferdiff.config import config, text
from inferdiff.config.config import DEFAULTS, Loaded
from inferdiff.config.schema import ModelEntry
from inferdiff.envs import own_packages, requirements
from inferdiff.errors import UserError
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.pr import project
from inferdiff.pr.trees import Trees
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import BASE, BRANCH, PullRequest, Sources
from inferdiff.workloads import formats, hub, program

_SIDES = (BASE, BRANCH)
_PYTHON_FILE = ".python-version"


def lock_of(loaded: Loaded, trees: Trees, side: str) -> Path:
    """A config can name it, as one of its versions."""
    versions = [one for own in loaded.config.frameworks.values() for one in own]
    named = next(filter(None, (one.requirements or one.file for one in versions)), None)
    lock = trees.of(side, named) if named else None
    lock = lock if lock and lock.is_file() else project.lock_from(trees.of(side, "."), trees.top(side))
    if lock is None:
        where, fix = ("the base", "Merge one first") if side == BASE else ("this project", "Add one, with `git add`")
        raise UserError(f"{where} has no {project.KINDS}, so its packages are not known. {fix}.")
    above = (folder / _PYTHON_FILE for folder in lock.parents if folder.is_relative_to(trees.top(side)))
    if (pinned := next(filter(Path.is_file, above), None)) and pinned.parent != lock.parent:
        shutil.copyfile(pinned, lock.with_name(_PYTHON_FILE))
    return lock


def _base_config(given: Sources, trees: Trees) -> Sources | None:
    files = [trees.of(BASE, name) for name in config.files_of(given)]
    return Sources(list(map(str, files))) if all(map(Path.is_file, files)) else None


def _changed_keys(given: Sources, before: Sources | None) -> list[str]:
    """Those of the config but `frameworks`, which `pr` sets itself."""
    old, new = (
        {key.lower(): value for name in files for key, value in text.read(Path(name)).items()}
        for files in (before.files if before else [], config.files_of(given))
    )
    return [key for key in {**new, **old} if old.get(key) != new.get(key) and key != "frameworks"]


def _moved(path: str | None, trees: Trees, side: str) -> str | None:
    if not path or path.startswith(hub.SCHEME):
        return path
    address = program.ADDRESS.fullmatch(path)
    file = address[1] if address else path
    return str(trees.of(side, file)) + path.removeprefix(file)


def _packages(entry: ModelEntry, trees: Trees, side: str) -> list[str]:
    """A file or a project that one side lacks is left out there."""
    found = []
    for item in entry.requirements:
        folder = requirements.folder_of(item.removeprefix("-e "))
        if not (own_packages.is_file(item) or folder.startswith(".")):
            found.append(item)
        elif (moved := trees.of(side, folder)).exists() or side == BRANCH:
            found.append(item.replace(folder, os.path.join(".", moved), 1))
    return found


def _is_there(path: str | None) -> bool:
    if not path or path.startswith(hub.SCHEME):
        return True
    try:
        program.check_address(path, "") if program.ADDRESS.fullmatch(path) else os.stat(path)
    except (UserError, OSError):
        return False
    return True


def _on_side(entry: ModelEntry, trees: Trees, side: str) -> dict[str, Any]:
    """The keys that replace the entry's. A model file of the branch is only read, so the checkout's serves."""
    is_copied = side == BASE or program.ADDRESS.fullmatch(entry.path or "")
    files = {key: getattr(entry, key) for key in ("path", "weights")}
    files = {key: _moved(path, trees, side) for key, path in files.items()} if is_copied else files
    return files | {"builtin": entry.builtin, "requirements": _packages(entry, trees, side)}


def _framework(entry: ModelEntry, present: list[str]) -> list[str]:
    if entry.frameworks:
        return entry.frameworks
    format = formats.SUFFIXES.get(Path(entry.path or "").suffix.lower())
    readers = [name for name in [*present, *project.LIKELIEST] if format is None or format in FRAMEWORKS[name].formats]
    return readers[:1]


def of(given: Sources, trees: Trees, base: str, commit: str) -> Sources:
    loaded = load_config(given)
    if loaded.origins["models"] == DEFAULTS:
        raise UserError("`pr` needs a config.yaml with your `models`. `inferdiff init` writes one.")
    locks = {side: lock_of(loaded, trees, side) for side in reversed(_SIDES)}
    present, before, earlier = project.frameworks(*locks.values()), _base_config(given, trees), {}
    pull = PullRequest(base, commit, {side: str(trees.of(side, ".")) for side in _SIDES})
    pull.lock = os.path.relpath(locks[BRANCH], trees.top(BRANCH))
    with suppress(UserError):  # A branch may well mend its config.
        pull.changed_keys = ["models"]
        pull.changed_keys = _changed_keys(given, before)
        earlier = load_config(before).config.models if before and "models" in pull.changed_keys else {}
    for name, entry in loaded.config.models.items():
        chosen = {"frameworks": _framework(entry, present)}
        theirs = (_on_side(one, trees, BASE) for one in (earlier.get(name, entry), entry))
        old = next((one for one in theirs if _is_there(one["path"])), None)
        pull.entries[name] = {BRANCH: _on_side(entry, trees, BRANCH) | chosen} | ({BASE: old | chosen} if old else {})
    wanted = dict.fromkeys(name for own in pull.entries.values() for name in own[BRANCH]["frameworks"])
    versions = [project.entry(side, locks[side]) | _settings(loaded) for side in _SIDES]
    return Sources(given.files, given.overrides | {"frameworks": dict.fromkeys(wanted, versions)}, pull)


def _settings(loaded: Loaded) -> dict[str, Any]:
    """The variables of the config's version that names the lock, which a program may need."""
    own = (one.env for own in loaded.config.frameworks.values() for one in own if one.requirements or one.file)
    return {"env": variables} if (variables := next(own, None)) else {}
