"""Writes the environment file and the lock of a request."""

import json

from inferdiff.envs import conda, git, recipes, releases, wheels
from inferdiff.envs.lock import (
    CondaPackage,
    Lock,
    Recipe,
    Request,
    Wheel,
    find_lock,
    lock_path,
    read_recipe,
    recipe_path,
    subdir,
)
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, write_record, write_text
from inferdiff.frameworks.registry import FRAMEWORKS


def _python(packages: list[CondaPackage]) -> str:
    for package in packages:
        if package.name == "python":
            return package.version
    raise UnavailableError("it has no Python. Add `python` to its dependencies.")


def _solve(recipe: Recipe) -> tuple[list[CondaPackage], list[Wheel]]:
    packages = conda.solve(recipe)
    return packages, wheels.solve(recipe.pip, _python(packages), recipes.LEFT_OUT)


def _generate(request: Request, where: str) -> tuple[list[CondaPackage], list[Wheel]]:
    choices = [recipes.for_source(request)] if request.kind == "source" else recipes.for_release(request, where)
    failures = []
    for recipe in choices:
        try:
            packages, solved = _solve(recipe)
        except UnavailableError as error:
            failures.append(error)
            continue
        lines = [
            f"name: {json.dumps(request.stem)}",
            "channels:",
            *(f"  - {name}" for name in recipe.channels),
        ]
        lines += [
            "dependencies:",
            f"  - python={_python(packages)}",
            *(f"  - {one}" for one in recipe.conda[1:]),
        ]
        if solved:
            lines += ["  - pip", "  - pip:", *(f"      - {one.name}=={one.version}" for one in solved)]
        write_text(recipe_path(request), "\n".join(lines) + "\n")
        return packages, solved
    raise failures[0]


def _previous_release(request: Request, solved: list[Wheel]) -> str | None:
    package = FRAMEWORKS[request.framework].package
    own = next((wheel for wheel in solved if wheel.name in (package, f"{package}-gpu")), None)
    return releases.before(own.name, own.version) if own and request.kind == "release" else None


def write_lock(request: Request, where: str) -> Lock:
    """An environment file that the user wrote or edited is solved as it is, and never replaced."""
    path = recipe_path(request)
    old = find_lock(request)
    generated = request.kind != "file" and (not path.exists() or (old is not None and old.generated))
    archive = None
    if request.kind == "source" and request.version:
        archive = releases.source_archive(recipes.OPENCV_SOURCE_PACKAGE, request.version, where)
    commits = {
        part: git.remote_commit(source, where)
        for part, source in (("opencv", request.source), ("contrib", request.contrib))
        if source and source.revision is None
    }
    if generated:
        packages, solved = _generate(request, where)
    else:
        try:
            packages, solved = _solve(read_recipe(path))
        except UnavailableError as error:
            raise UserError(f"{path}: {error}") from None
    lock = Lock(
        platform=subdir(),
        recipe=digest(read_recipe(path)),
        generated=generated,
        conda=packages,
        wheels=solved,
        archive=archive,
        commits=commits,
        previous_release=_previous_release(request, solved),
    )
    write_record(lock_path(request), lock)
    return lock
