"""What an environment needs, from its framework's description."""

import os
from collections.abc import Iterator

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from inferdiff.envs import releases
from inferdiff.envs.lock import Recipe, Request, subdir
from inferdiff.errors import UnavailableError
from inferdiff.frameworks.packaging import for_release
from inferdiff.frameworks.registry import FRAMEWORKS


def _published(request: Request, where: str) -> tuple[str, Version, list[str]]:
    known = FRAMEWORKS[request.framework]
    package, number = known.package_for(request.cuda), request.version or "latest"
    if not (request.index and request.cuda):  # a release that exists for no target is the user's mistake
        version = releases.find(known.package, number, where, request.index)
    if request.cuda:
        try:
            version = releases.find(package, number, where, request.index)
        except releases.NotListedError:
            later = None if request.index else releases.after(package, version)
            advice = f" The next that it has is {later}." if later else ""
            raise UnavailableError(f"the package index has no {package} {request.version}.{advice}", later) from None
    return f"{package}=={version}", version, releases.pythons(package, version, request.index)


def _own_wheel(path: str) -> tuple[str, Version, list[str]]:
    name = os.path.basename(path)
    return os.path.abspath(path), parse_wheel_filename(name)[1], releases.pythons_of([name])


def for_wheels(request: Request, where: str) -> Iterator[Recipe]:
    """Recipes to try in turn; the first that can be solved wins."""
    known = FRAMEWORKS[request.framework]
    requirement, version, pythons = _own_wheel(request.path) if request.path else _published(request, where)
    if not pythons:
        shown = os.path.basename(requirement).replace("==", " ")
        raise UnavailableError(f"{shown} has no wheel for {subdir()} and Python 3.7 or later.")
    cuda = for_release(known.cuda_wheels.libraries, str(version)) if request.cuda and known.cuda_wheels else None
    undeclared = for_release(known.undeclared, str(version)) or ()
    for python in pythons:
        # Releases from before NumPy 2 fail with it, and their metadata doesn't say so.
        for numpy in ("numpy<2", "numpy"):
            conda = [f"python={python}", *(cuda.conda if cuda else ())]
            yield Recipe(["conda-forge"], conda, [requirement, numpy, *undeclared])


def for_source(request: Request) -> Recipe:
    build = FRAMEWORKS[request.framework].source_build
    assert build is not None
    conda = list(build.tools)
    if request.toolkit is None:  # the user's toolkit goes with the user's compiler
        conda += [f"gcc_{subdir()}={build.compiler}", f"gxx_{subdir()}={build.compiler}"]
        conda += build.cuda.conda if request.cuda else ()
    return Recipe(["conda-forge"], conda, [])
