"""What each side of a pull request runs: its own packages, code and models, on the working tree's samples."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from inferdiff.config import config, text
from inferdiff.config.config import DEFAULTS, Loaded
from inferdiff.config.schema import ModelEntry, VersionEntry
from inferdiff.envs import own_packages, requirements
from inferdiff.errors import UserError
from inferdiff.pr import project
from inferdiff.pr.trees import Trees
from inferdiff.probes.registry import load_config
from inferdiff.records.names import without_threads
from inferdiff.records.settings import BASE, BRANCH, PullRequest, Sources
from inferdiff.system.variables import PATH_VARIABLES, folders
from inferdiff.workloads import formats, hub, program

_SIDES = (BASE, BRANCH)
_Models = dict[str, ModelEntry]
_PYTHON_FILE = ".python-version"


def _own_version(loaded: Loaded) -> VersionEntry | None:
    """The one by which a config names the project's lock, and gives its programs variables."""
    versions = (one for own in loaded.config.frameworks.values() for one in own)
    return next((one for one in versions if one.requirements or one.file), None)


def _check_other_locks(lock: Path, trees: Trees) -> None:
    def is_included(path: Path) -> bool:
        return path.name.encode() in lock.read_bytes()

    chosen = lock.relative_to(trees.top(BRANCH))
    others = (path.relative_to(trees.top(BRANCH)) for path in project.locks_in(lock.parent) if not is_included(path))
    other = next((one for one in others if one.as_posix() in trees.changed), None)
    if other and chosen.as_posix() not in trees.changed:
        raise UserError(f"the branch changes {other}, but not {chosen}. {project.how_to_name(other.name)}")


def lock_of(loaded: Loaded, trees: Trees, side: str) -> Path:
    own = _own_version(loaded)
    lock = trees.of(side, own.requirements or own.file or "") if own else None
    if own and lock and side == BRANCH and not lock.is_file():
        named = own.requirements or own.file
        raise UserError(f"{loaded.origins['frameworks']}: frameworks: there is no {named}. Name the project's lock.")
    if not (lock and lock.is_file()):
        lock = project.lock_from(trees.of(side, "."), trees.top(side))
        if lock and side == BRANCH:
            _check_other_locks(lock, trees)
    if lock is None:
        where, fix = ("the base", "Merge one first") if side == BASE else ("this project", "Add one, with `git add`")
        raise UserError(f"{where} has no {project.KINDS}, so its packages are not known. {fix}.")
    above = (folder / _PYTHON_FILE for folder in lock.parents if folder.is_relative_to(trees.top(side)))
    if (pinned := next(filter(Path.is_file, above), None)) and pinned.parent != lock.parent:
        shutil.copyfile(pinned, lock.with_name(_PYTHON_FILE))
    return lock


def _base_config(given: Sources, trees: Trees) -> Sources | None:
    files = [trees.of(BASE, name) for name in config.files_of(given)]
    return Sources(list(map(str, files)), given.overrides) if all(map(Path.is_file, files)) else None


def _changed_keys(given: Sources, before: Sources | None) -> list[str]:
    old, new = (
        {key.lower(): value for name in files for key, value in text.read(Path(name)).items()}
        for files in (before.files if before else [], config.files_of(given))
    )
    return [key for key in {**new, **old} if old.get(key) != new.get(key)]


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
    format = formats.SUFFIXES.get(Path(entry.path or "").suffix.lower())
    return entry.frameworks or [project.reader(format, present)]


def _version(loaded: Loaded, trees: Trees, side: str, lock: Path) -> dict[str, Any]:
    variables = dict(own.env) if (own := _own_version(loaded)) else {}
    for name in variables.keys() & PATH_VARIABLES:
        variables[name] = os.pathsep.join(str(trees.of(side, part)) for part in folders(variables[name]))
    return project.entry(side, lock) | ({"env": variables} if variables else {})


def _add_entries(pull: PullRequest, models: _Models, earlier: _Models, present: list[str], trees: Trees) -> None:
    """Where one name goes and one comes, the model was renamed."""
    old_names, names = ([name for name in own if name == without_threads(name)] for own in (earlier, models))
    gone, new = [name for name in old_names if name not in names], [name for name in names if name not in old_names]
    if len(gone) == len(new) == 1:
        earlier = earlier | {new[0]: earlier[gone.pop()]}
    pull.removed, pull.reconfigured = gone, [name for name in models if earlier.get(name) != models[name]]
    for name, entry in models.items():
        chosen = {"frameworks": _framework(entry, present)}
        theirs = (
            _on_side(one, trees, BASE)
            for one in (earlier.get(name) or earlier.get(without_threads(name), entry), entry)
        )
        old = next((one for one in theirs if _is_there(one["path"])), None)
        pull.entries[name] = {BRANCH: _on_side(entry, trees, BRANCH) | chosen} | ({BASE: old | chosen} if old else {})


def of(given: Sources, trees: Trees, base: str, commit: str) -> Sources:
    loaded = load_config(given)
    if loaded.origins["models"] == DEFAULTS:
        raise UserError("`pr` needs a config.yaml with your `models`. `inferdiff init` writes one.")
    pull = PullRequest(base, commit, {side: str(trees.of(side, ".")) for side in _SIDES}, changed_keys=["models"])
    configs, earlier, before = dict.fromkeys(_SIDES, loaded), {}, _base_config(given, trees)
    with suppress(UserError):  # A branch may well mend its config.
        pull.changed_keys = _changed_keys(given, before)
        if before and (known := load_config(before)).origins["models"] != DEFAULTS:
            configs[BASE], earlier = known, known.config.models
    locks = {side: lock_of(configs[side], trees, side) for side in reversed(_SIDES)}
    pull.lock = Path(os.path.relpath(locks[BRANCH], trees.top(BRANCH))).as_posix()
    _add_entries(pull, loaded.config.models, earlier, project.frameworks(*locks.values()), trees)
    wanted = dict.fromkeys(name for own in pull.entries.values() for name in own[BRANCH]["frameworks"])
    versions = [_version(configs[side], trees, side, locks[side]) for side in _SIDES]
    return Sources(given.files, given.overrides | {"frameworks": dict.fromkeys(wanted, versions)}, pull)
