"""Copies of the repository at the base and as it is now. Programs run in those, and so leave the checkout alone."""

import filecmp
import itertools
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from inferdiff import locations
from inferdiff.errors import UserError
from inferdiff.pr import repository
from inferdiff.pr.repository import Repository
from inferdiff.records.settings import BASE, BRANCH
from inferdiff.workloads.formats import LFS_POINTER

_LARGEST_POINTER_BYTES = 1024
_LARGE_BYTES = 128 << 20
_MANY_FILES = 500
_SUBMODULE = "160000"
_DERIVED = ("__pycache__", ".snakemake", ".inferdiff", ".pytest_cache")


class Trees(Struct):
    root: Path  # of the repository
    changed: dict[str, bool]  # by path from the root, whether the file is also new or gone

    def top(self, side: str) -> Path:
        return locations.TREES / side

    def of(self, side: str, path: str | Path) -> Path:
        """A path of the checkout on one side. One that lies outside the repository stays as it is."""
        absolute = Path(os.path.abspath(os.path.expanduser(path)))
        return self.top(side) / absolute.relative_to(self.root) if absolute.is_relative_to(self.root) else Path(path)


def _is_pointer(path: Path) -> bool:
    is_small = path.is_file() and path.stat().st_size <= _LARGEST_POINTER_BYTES
    return is_small and path.read_bytes().startswith(LFS_POINTER)


def _link(original: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    if os.name != "nt":
        copy.symlink_to(original)
    elif original != locations.RESULTS.absolute():  # Windows lets few users make links.
        (shutil.copytree if original.is_dir() else shutil.copyfile)(original, copy)


def _fetch_large_file(repo: Repository, commit: str, name: str, copy: Path) -> None:
    """Of Git LFS. One that the checkout lacks too is not needed."""
    own = repo.root / name
    if _is_pointer(own):
        return
    if own.is_file() and repo.ask("hash-object", "--", name) == repo.ask("rev-parse", f"{commit}:{name}"):
        _link(own, copy)
        return
    variables = os.environ | repository.VARIABLES | {"GIT_LFS_SKIP_SMUDGE": "0"}
    with copy.open("wb") as file:
        command = ["git", "cat-file", "--filters", f"{commit}:{name}"]
        done = subprocess.run(command, cwd=repo.root, env=variables, stdout=file, stderr=subprocess.DEVNULL)
    if done.returncode or _is_pointer(copy):
        raise UserError(
            f"{name}: the base's file is in Git LFS, and this clone cannot get it. Run `git lfs install` and "
            f"`git lfs fetch origin {commit}`."
        )


def _export(repo: Repository, commit: str, folder: Path) -> Iterator[str]:
    """Through an index of our own, since `git archive` leaves files out. Yields their paths."""
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        repo.git("-c", "core.sparseCheckout=false", "read-tree", commit, **index)
        repo.git("checkout-index", "--all", f"--prefix={folder.absolute()}/", **index)
        entries = repo.paths("ls-files", "--stage", **index)
    for (mode, identity, _), name in ((head.split(), name) for head, name in (one.split("\t", 1) for one in entries)):
        if mode != _SUBMODULE:
            if _is_pointer(folder / name) and not (folder / name).is_symlink():
                _fetch_large_file(repo, commit, name, folder / name)
            yield name
        elif (repo.root / name / ".git").exists():
            inner = Repository(repo.root / name)
            if not inner.commit(identity):
                raise UserError(
                    f"{name}: this submodule lacks the base's commit. Run `git fetch origin {identity}` in it."
                )
            yield from (f"{name}/{one}" for one in _export(inner, identity, folder / name))


def _is_ours(path: Path) -> bool:
    ours = (locations.STATE, locations.REPORTS, locations.cache())
    is_derived = path.name in _DERIVED or path.suffix in (".pyc", ".egg-info")
    return is_derived or any(path.is_relative_to(folder.absolute()) for folder in ours)


def _copy(repo: Repository, folder: Path) -> Iterator[str]:
    """The tracked files, and new Python files. Yields their paths."""
    new = repo.paths("ls-files", "--others", "--exclude-standard", "--", "*.py")
    for name in dict.fromkeys([*repo.paths("ls-files"), *(one for one in new if not _is_ours(repo.root / one))]):
        original, copy = repo.root / name, folder / name
        if original.is_symlink() or original.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            is_large = original.lstat().st_size > _LARGE_BYTES
            _link(original, copy) if is_large else shutil.copy(original, copy, follow_symlinks=False)
            yield name
        elif (original / ".git").exists():
            yield from (f"{name}/{one}" for one in _copy(Repository(original), copy))


def _has_many_files(folder: Path) -> bool:
    return next(itertools.islice(folder.rglob("*"), _MANY_FILES, None), None) is not None


def _share(original: Path, copy: Path) -> None:
    """Adds what the copy lacks. Through a link, one side could write the other's input, so only bulk is linked."""
    if _is_ours(original) or copy.is_symlink() or (original / "pyvenv.cfg").exists():
        return
    is_folder = original.is_dir() and not original.is_symlink()
    is_bulk = is_folder and (original == locations.RESULTS.absolute() or _has_many_files(original))
    if is_folder and (copy.is_dir() or Path.cwd().is_relative_to(original) or not is_bulk):
        copy.mkdir(parents=True, exist_ok=True)
        for inner in original.iterdir():
            _share(inner, copy / inner.name)
    elif not copy.exists():
        if original.is_file() and not original.is_symlink() and original.stat().st_size <= _LARGE_BYTES:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, copy)
        else:
            _link(original, copy)


def _differs(before: Path, after: Path) -> bool:
    if before.is_symlink() and after.is_symlink():
        return before.readlink() != after.readlink()
    if not (before.is_file() and after.is_file()) or os.access(before, os.X_OK) != os.access(after, os.X_OK):
        return True
    return not filecmp.cmp(before, after, shallow=False)


def _remove_copies() -> None:
    """Windows removes no file that is read-only, and one that stayed would pass for today's."""
    for path in locations.TREES.rglob("*") if os.name == "nt" else ():
        if not (path.is_symlink() or os.access(path, os.W_OK)):
            path.chmod(stat.S_IWRITE)
    if locations.TREES.exists():
        shutil.rmtree(locations.TREES)


def make(repo: Repository, commit: str) -> Trees:
    """Files that git does not track, such as a downloaded model, go into both."""
    trees = Trees(repo.root, {})
    filecmp.clear_cache()
    _remove_copies()
    base, branch = trees.top(BASE), trees.top(BRANCH)
    before, after = set(_export(repo, commit, base)), set(_copy(repo, branch))
    trees.changed = {
        name: (name in before) != (name in after)
        for name in sorted(before | after)
        if (name in before) != (name in after) or _differs(base / name, branch / name)
    }
    ignored = repo.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    untracked = [name for name in repo.paths("ls-files", "--others", "--exclude-standard") if name not in after]
    for name in [*ignored, *untracked]:
        for side in (base, branch):
            if not any(parent.is_symlink() for parent in (side / name).parents if parent.is_relative_to(side)):
                _share(repo.root / name, side / name)
    for name in (BASE, BRANCH):
        trees.of(name, ".").mkdir(parents=True, exist_ok=True)
    return trees
