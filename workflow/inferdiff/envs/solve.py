"""Writes the environment file and the lock of a request."""

import json
import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from msgspec import UNSET, structs
from packaging.version import Version

from inferdiff import secrets
from inferdiff.envs import conda, downloads, git, own_packages, platforms, recipes, releases, requirements, wheels
from inferdiff.envs.lock import (
    CondaPackage,
    Lock,
    Recipe,
    Request,
    Wheel,
    find_lock,
    included_digest,
    lock_path,
    read_recipe,
    recipe_path,
)
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, write_record, write_text
from inferdiff.frameworks.registry import FRAMEWORKS


def _python(packages: list[CondaPackage]) -> str:
    for package in packages:
        if package.name == "python":
            return package.version
    raise UnavailableError("it has no Python. Add `python` to its dependencies.")


def _take_from_own_index(wanted: requirements.Requirements, request: Request, index: str, python: str) -> None:
    """By its address, since a patched build can have the same version as one on the usual index."""
    package = FRAMEWORKS[request.framework].package_for(request.cuda)
    pinned = next((line for line in wanted.packages if line.startswith(f"{package}==")), None)
    urls = releases.wheel_urls(package, Version(pinned.partition("==")[2]), index) if pinned else {}
    minor = ".".join(python.split(".")[:2])
    fitting = [url for name, url in urls.items() if minor in releases.pythons_of([name])]
    if not (pinned and fitting):
        raise UnavailableError(f"{index} has no wheel of {pinned or package} for Python {minor}.")
    wanted.packages.remove(pinned)
    wanted.wheels.append(fitting[-1])
    wanted.options.append(("--extra-index-url", secrets.reveal(index)))


def as_pip_chooses(wheel: Wheel, python: str) -> Wheel:
    """Names one build of a release that has several, since they differ in speed and memory.

    pip takes the best of all its sources. uv takes what the first source has, which may be a cache of just one.
    """
    builds = [] if wheel.file else releases.builds(wheel.name, Version(wheel.version), python)
    if len(builds) < 2:
        return wheel
    hashes = [file.digests.get("sha256") or downloads.sha256(file.url) for file in builds]
    if not set(wheel.sha256) <= set(hashes):  # the user's own build, under the same version
        return wheel
    return Wheel(wheel.name, wheel.version, hashes[:1], builds[0].filename)


def _add_own(wanted: requirements.Requirements, request: Request, baseline: Lock | None) -> None:
    """The version under test replaces every other pin of the framework. All else is held at the baseline's.

    A whole file gets what a new install of it would get.
    """
    own, known = own_packages.of_request(request), FRAMEWORKS[request.framework]
    if request.kind != "requirements":
        wanted.overrides = [line for line in wanted.packages if requirements.name_of(line) in known.distributions]
        wanted.overrides += [Path(wheel).as_uri() for wheel in wanted.wheels[:1] if request.kind == "wheel"]
        own.packages = [line for line in own.packages if requirements.name_of(line) not in known.distributions]
        others = (wheel for wheel in baseline.wheels if wheel.name not in known.distributions) if baseline else ()
        wanted.held = [f"{wheel.name}=={wheel.version}" for wheel in others if wheel.sha256 and not wheel.file]
    wanted.packages, wanted.wheels = wanted.packages + own.packages, wanted.wheels + own.wheels
    wanted.options, wanted.projects = wanted.options + own.options, own.projects


def _solve_wheels(wanted: requirements.Requirements, python: str, left_out: tuple[str, ...]) -> list[Wheel]:
    """A pin that is only held gives way when the solver names it."""
    try:
        return wheels.solve(wanted, python, left_out)
    except UnavailableError as error:
        if not wanted.held:
            raise
        kept = [pin for pin in wanted.held if pin not in str(error)]
        wanted.held = kept if kept != wanted.held else []
        return _solve_wheels(wanted, python, left_out)


def _solve(
    recipe: Recipe, request: Request, baseline: Lock | None = None, may_build: bool = False, is_edited: bool = False
) -> tuple[list[CondaPackage], list[Wheel]]:
    pins = request.pins if request.kind == "file" and request.pins else ()
    packages = conda.solve(structs.replace(recipe, conda=requirements.repinned(recipe.conda, pins, for_conda=True)))
    wanted = requirements.parse(recipe.pip, recipe_path(request))
    wanted.packages = requirements.repinned(wanted.packages, pins)
    framework, python = FRAMEWORKS[request.framework], _python(packages)
    own, left_out = framework.package_for(request.cuda), framework.left_out
    if request.index:
        _take_from_own_index(wanted, request, request.index, python)
    if request.packages is not UNSET:
        if is_edited:
            wanted.options += own_packages.of_request(request).options
        else:
            _add_own(wanted, request, baseline)
        wanted.may_build = may_build or is_edited
        rivals = set(framework.distributions) - (set() if request.kind == "source" else {own})
        left_out += () if request.kind in ("requirements", "file") else tuple(rivals)
    elif wanted.projects:
        raise UnavailableError(f"{wanted.projects[0]} is not a wheel. Build one, and list its path.")
    solved = _solve_wheels(wanted, python, left_out)
    if request.kind == "release" and not wanted.options:
        solved = [as_pip_chooses(wheel, python) if wheel.name == own else wheel for wheel in solved]
    return packages, solved


def _from_recipe(path: str, request: Request) -> str:
    return Path(os.path.relpath(path, recipe_path(request).parent)).as_posix()


def _pip_line(wheel: Wheel, request: Request) -> str:
    if not wheel.sha256:
        source = wheel.built_from or ""
        return json.dumps(f"-e {_from_recipe(source, request)}" if source[0] == "." else f"{wheel.name} @ {source}")
    if wheel.file and request.path and request.kind == "wheel" and wheel.file == Path(request.path).name:
        relative = not Path(request.path).is_absolute()
        return json.dumps(_from_recipe(request.path, request) if relative else request.path)
    return f"{wheel.name}=={wheel.version}" + ("  # from the entry's `index`" if wheel.file and request.index else "")


def _choices(request: Request, where: str, peers: Sequence[Request]) -> list[Recipe]:
    if request.kind == "source":
        return [recipes.for_source(request)]
    if request.kind == "requirements":
        return list(recipes.for_requirements(request, peers, where))
    return list(recipes.for_wheels(request, where, peers))


def _generate(request: Request, where: str, peers: Sequence[Request]) -> tuple[list[CondaPackage], list[Wheel]]:
    """Building from source is the last resort: another Python may have wheels for all."""
    choices, failures = _choices(request, where, peers), []
    baseline = find_lock(peers[0]) if peers and peers[0] != request else None
    for may_build, recipe in product([False, True] if request.packages is not UNSET else [False], choices):
        try:
            packages, solved = _solve(recipe, request, baseline, may_build)
        except UnavailableError as error:
            if request.packages and "was not found in the" in str(error):  # No other Python would find it.
                raise UserError(f"{where}: {error} Check the names of the packages that you listed.") from None
            failures.append(error)
            continue
        lines = [
            f"name: {json.dumps(request.stem)}",
            "channels:",
            *(f"  - {name}" for name in recipe.channels),
            "dependencies:",
            f"  - python={_python(packages)}",
            *(f"  - {spec}" for spec in recipe.conda[1:]),
        ]
        if solved:
            lines += ["  - pip", "  - pip:", *(f"      - {_pip_line(wheel, request)}" for wheel in solved)]
        write_text(recipe_path(request), "\n".join(lines) + "\n")
        return packages, solved
    if request.packages is UNSET:
        raise failures[0]
    # The user's packages are explained best where nothing of ours held them back.
    raise next(error for error, one in zip(failures[len(choices) :], choices, strict=True) if "numpy<2" not in one.pip)


def _previous_release(request: Request, solved: list[Wheel]) -> str | None:
    package = FRAMEWORKS[request.framework].package_for(request.cuda)
    own = next((wheel for wheel in solved if wheel.name == package), None)
    return releases.before(own.name, own.version) if own and request.kind == "release" else None


def write_lock(request: Request, where: str, peers: Sequence[Request] = ()) -> Lock:
    """An environment file that the user wrote or edited is solved as it is, and never replaced."""
    path = recipe_path(request)
    old = find_lock(request)
    generated = request.kind != "file" and (not path.exists() or (old is not None and old.generated))
    archive, commits = None, {}
    if request.kind == "source" and (build := FRAMEWORKS[request.framework].source_build):
        archive = releases.source_archive(build.package, request.version, where) if request.version else None
        commits = {
            part: git.remote_commit(source, where)
            for part, source in ((build.tree, request.source), ("contrib", request.contrib))
            if source and source.revision is None
        }
    if generated:
        packages, solved = _generate(request, where, peers)
    else:
        try:
            packages, solved = _solve(read_recipe(path), request, is_edited=True)
        except UnavailableError as error:
            raise UserError(f"{path}: {error}") from None
    lock = Lock(
        platform=platforms.current().subdir,
        recipe=digest(read_recipe(path)),
        included=included_digest(path),
        generated=generated,
        conda=packages,
        wheels=solved,
        archive=archive,
        commits=commits,
        previous_release=_previous_release(request, solved),
    )
    write_record(lock_path(request), lock)
    return lock
