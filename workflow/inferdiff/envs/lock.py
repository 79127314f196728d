"""Environment files and their locks: what they hold, and which one is in effect."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from inferdiff import locations, secrets, words
from inferdiff.config import text
from inferdiff.envs import platforms, requirements
from inferdiff.errors import UserError
from inferdiff.files import FORMAT, digest, file_digest, read_record


class Source(Struct, frozen=True):
    """A tree of a framework's source."""

    location: str  # a folder or a git URL
    ref: str | None = None
    revision: str | None = None  # a local ref's commit, or a folder's fingerprint; a URL's is in the lock


class Request(Struct, frozen=True):
    """An environment as the config asks for it."""

    framework: str
    kind: Literal["release", "file", "python", "source", "index", "wheel", "requirements"]
    stem: str  # names its files
    version: str | None = None
    path: str | None = None  # the user's Python, environment file, requirements file or wheel
    fingerprint: str | None = None
    cuda: bool = False
    source: Source | None = None
    contrib: Source | None = None
    arch: str | None = None
    toolkit: str | None = None
    index: str | None = None  # with a placeholder for its credentials
    # These are left out of its hash where it has none, so that the records of earlier releases keep their names.
    packages: tuple[str, ...] | UnsetType = UNSET  # the user's own, as the config lists them
    pythons: str | UnsetType = UNSET  # that they need, such as `>=3.10`
    pins: tuple[str, ...] | UnsetType = UNSET  # that replace those of a whole file: `pip==1` or `conda=1`

    @property
    def title(self) -> str:
        """For people, who have no use for the hashes in its files' names."""
        file = Path(self.path or "").name
        kinds = {"python": "in your own Python", "source": f"{self.version or ''} from source".strip()}
        what = kinds.get(self.kind) or self.version or f"from {file}"
        added = ["CUDA"] * self.cuda + ["your packages"] * bool(self.packages) + list(self.pins or ())
        return words.version(self.framework, what) + f" with {words.listed(added)}" * bool(added)

    @property
    def folder(self) -> Path:
        """Of its lock. That of a pull request's side, or of a trial, is not worth committing."""
        is_passing = self.pins or Path(self.path or "").is_relative_to(locations.TREES)
        return locations.STATE / "envs" if is_passing else locations.ENVS


class Recipe(Struct):
    """What a conda environment file says."""

    channels: list[str]
    conda: list[str]
    pip: list[str]


class CondaPackage(Struct, omit_defaults=True):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    channel: str = "conda-forge"
    noarch: Literal["python", "generic"] | None = None


class Wheel(Struct, omit_defaults=True):
    name: str
    version: str
    sha256: list[str]
    file: str | None = None  # where the name and version are not enough to find it; the request says where it is
    built_from: str | None = None  # `sdist`, a git URL, or a project's folder from the working directory on


class Archive(Struct):
    package: str
    version: str
    file: str
    sha256: str


class Lock(Struct, kw_only=True):
    """No URLs, so that it works behind any mirror."""

    format: int = FORMAT
    platform: str
    recipe: str  # the digest of the environment file that it was solved from
    included: str | None = None  # and of the files that it includes, if any
    generated: bool  # whether we wrote that file
    conda: list[CondaPackage]
    wheels: list[Wheel]
    archive: Archive | None = None
    commits: dict[str, str] = {}
    previous_release: str | None = None  # so that a report knows, offline, whether it skipped any

    @property
    def hash(self) -> str:
        return digest(self.conda, self.wheels, self.archive, self.commits, length=16)

    @property
    def commit(self) -> str | None:
        """Of the main tree, for a build from a git URL."""
        return next((commit for tree, commit in self.commits.items() if tree != "contrib"), None)

    @property
    def packages(self) -> dict[str, str]:
        return {package.name: package.version for package in self.conda} | {
            wheel.name: wheel.version for wheel in self.wheels
        }


def read_recipe(path: Path) -> Recipe:
    tree = text.read(path)
    dependencies = tree.get("dependencies")
    channels = tree.get("channels") or ["conda-forge"]
    if not isinstance(dependencies, list) or not isinstance(channels, list):
        raise UserError(f"{path}: `dependencies` and `channels` must be lists, as in any conda environment file.")
    recipe = Recipe([str(name) for name in channels if name != "nodefaults"], [], [])
    for item in dependencies:
        if isinstance(item, str):
            recipe.conda.append(item)
        elif isinstance(item, dict) and isinstance(pip := item.get("pip"), list):
            recipe.pip += map(str, pip)
        else:
            raise UserError(f"{path}: dependencies: expected a package or a `pip:` list, got {item}.")
    return recipe


def recipe_path(request: Request, folder: Path | None = None) -> Path:
    if request.kind == "file":
        return Path(request.path or "")
    return (folder or request.folder) / f"{_stem(request)}.yaml"


def lock_path(request: Request, folder: Path | None = None) -> Path:
    return (folder or request.folder) / f"{_stem(request)}.lock.json"


def _stem(request: Request) -> str:
    return request.stem + platforms.current().suffix


def _has_changed_wheel(lock: Lock, recipe: Path) -> bool:
    """Whether a wheel that the environment file names by its path was rebuilt."""
    named = [wheel for wheel in lock.wheels if wheel.file]
    if not (named and recipe.exists()):
        return False
    listed = requirements.parse(read_recipe(recipe).pip, recipe)
    paths = [(Path(listed.wheel(wheel.file or "") or ""), wheel) for wheel in named]
    return any(path.is_file() and file_digest(path) not in wheel.sha256 for path, wheel in paths)


def included_digest(recipe: Path) -> str | None:
    """Without credentials, so that a renewed token locks nothing anew."""
    lines = requirements.parse(read_recipe(recipe).pip, recipe).included
    return digest(list(map(secrets.hide_urls, lines))) if lines else None


def _meets_included(lock: Lock, recipe: Path) -> bool:
    """A lock of an earlier release has no digest of the included files. It holds while it meets their pins."""
    if not recipe.exists() or (wanted := included_digest(recipe)) == lock.included:
        return True
    if lock.included or wanted is None:
        return False
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    listed = requirements.parse(read_recipe(recipe).pip, recipe)
    for line in listed.included:
        with suppress(ValueError):  # an option, or the path of a wheel
            pin = Requirement(line.partition(" --hash")[0])
            locked = lock.packages.get(canonicalize_name(pin.name))
            if not pin.specifier.contains(locked, True) if locked else line in listed.packages and not pin.marker:
                return False
    return True


def find_lock(request: Request) -> Lock | None:
    """The working directory's lock, or else the shipped one, unless its environment file was edited."""
    own = recipe_path(request)
    wanted = digest(read_recipe(own)) if own.exists() else None
    for folder in (request.folder, locations.SHIPPED / "envs"):
        if (path := lock_path(request, folder)).exists():
            lock = read_record(path, Lock)
            # The name of a `wheel` entry's files holds the wheel's hash already.
            same_wheels = request.kind == "wheel" or not _has_changed_wheel(lock, own)
            if wanted in (None, lock.recipe) and same_wheels and _meets_included(lock, own):
                return lock
    return None
