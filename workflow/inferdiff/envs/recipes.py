"""What an environment needs, from its framework's description."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import UNSET
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from inferdiff.envs import own_packages, platforms, releases, requirements
from inferdiff.envs.lock import Recipe, Request, find_lock
from inferdiff.errors import UnavailableError, UserError
from inferdiff.frameworks.packaging import for_release
from inferdiff.frameworks.registry import FRAMEWORKS

_USUAL = "3.11"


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


def _framework(request: Request, where: str) -> tuple[str, Version, list[str]]:
    return _own_wheel(request.path) if request.path else _published(request, where)


def _for_programs(pythons: list[str], request: Request, peers: Sequence[Request], where: str) -> list[str]:
    """First the baseline's Python, and those that every version has, so that the framework alone differs."""
    try:
        allowed = [one for one in pythons if SpecifierSet(request.pythons or "").contains(f"{one}.99")]
    except InvalidSpecifier:
        raise UserError(f"{where}: `{request.pythons}` names no Pythons. Write it as in `>=3.11`.") from None
    if pythons and not allowed:
        raise UnavailableError(
            f"it has wheels for Python {', '.join(pythons)}, and the program needs {request.pythons}."
        )
    theirs = []
    for peer in (peer for peer in peers if peer.kind != "requirements"):
        with suppress(UnavailableError, UserError):  # which that version reports
            theirs.append(_framework(peer, where)[2])
    lock = find_lock(peers[0]) if peers and peers[0] != request else None
    first = lock.packages.get("python", "").rpartition(".")[0] if lock else None
    return sorted(
        allowed, key=lambda one: (one != first, -sum(one in own for own in theirs), one != _USUAL, -int(one[2:]))
    )


def for_requirements(request: Request, peers: Sequence[Request], where: str) -> Iterator[Recipe]:
    """Nothing is added to the file's own packages, but the CUDA libraries that no wheel brings."""
    known, lines = FRAMEWORKS[request.framework], own_packages.of_request(request).packages
    named = (line for line in lines if requirements.name_of(line) in known.distributions)
    package, pinned = next(
        ((requirements.name_of(line), re.search(r"===?\s*([\d.]+\d)", line)) for line in named), ("", None)
    )
    pythons, cuda = [f"3.{minor}" for minor in range(8, 15)], None
    with suppress(releases.NotListedError):  # It may come from the file's own index.
        pythons = (pinned and releases.pythons(package, releases.find(package, pinned[1], where))) or pythons
    if request.cuda and known.cuda_wheels:
        if package != known.cuda_wheels.package:
            raise UnavailableError(f"{request.path} has no {known.cuda_wheels.package}, so it has no CUDA.")
        cuda = for_release(known.cuda_wheels.libraries, pinned[1] if pinned else "latest")
    for python in _for_programs(pythons, request, peers, where):
        yield Recipe(["conda-forge"], [f"python={python}", *(cuda.conda if cuda else ())], [])


def for_wheels(request: Request, where: str, peers: Sequence[Request] = ()) -> Iterator[Recipe]:
    """Recipes to try in turn; the first that can be solved wins. `peers` are the versions it is compared with."""
    known = FRAMEWORKS[request.framework]
    requirement, version, pythons = _framework(request, where)
    if request.packages is not UNSET:
        pythons = _for_programs(pythons, request, peers, where)
    if not pythons:
        shown = os.path.basename(requirement).replace("==", " ")
        why = f"{shown} has no wheel for {platforms.current().subdir} and Python 3.7 or later."
        near = (
            releases.nearest_with_wheels(requirement.partition("==")[0], version) if request.kind == "release" else []
        )
        raise UnavailableError(why + f" Nearest with one: {', '.join(near)}." * bool(near))
    cuda = for_release(known.cuda_wheels.libraries, str(version)) if request.cuda and known.cuda_wheels else None
    undeclared = for_release(known.undeclared, str(version)) or ()
    # Releases from before NumPy 2 fail with it, and their metadata doesn't say so. A program may need it.
    is_free = request.packages is not UNSET and version >= Version(known.numpy_two)
    for python in pythons:
        for numpy in ("numpy",) if is_free else ("numpy<2", "numpy"):
            conda = [f"python={python}", *(cuda.conda if cuda else ())]
            yield Recipe(["conda-forge"], conda, [requirement, numpy, *undeclared])


def for_source(request: Request) -> Recipe:
    build = FRAMEWORKS[request.framework].source_build
    assert build is not None
    conda = list(build.tools)
    if request.toolkit is None:  # the user's toolkit goes with the user's compiler
        conda += [
            f"gcc_{platforms.current().subdir}={build.compiler}",
            f"gxx_{platforms.current().subdir}={build.compiler}",
        ]
        conda += build.cuda.conda if request.cuda else ()
    return Recipe(["conda-forge"], conda, [])
