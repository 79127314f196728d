"""The published releases of a package, from the user's package index or from an entry's own `index`."""

import bisect
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import requests
from packaging.tags import cpython_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import PYPI_SIMPLE_ENDPOINT, DistributionPackage, ProjectPage, PyPISimple
from pypi_simple.errors import NoSuchProjectError, UnsupportedContentTypeError

from inferdiff import secrets
from inferdiff.envs import addresses, downloads, platforms, settings
from inferdiff.envs.lock import Archive
from inferdiff.errors import UnavailableError, UserError

_PREFERRED_PYTHONS = (9, 11)
_OLDEST_PYTHON = 7


class NotListedError(UserError):
    """The index answered, and lacks the package or the release."""


def _page(package: str, endpoint: str) -> ProjectPage:
    if endpoint.startswith("file://"):
        folder = Path(addresses.file_path(endpoint), package)
        return ProjectPage.from_html(package, (folder / "index.html").read_bytes(), f"{folder.as_uri()}/")
    return PyPISimple(endpoint, session=downloads.session(endpoint)).get_project_page(package, timeout=20)


@cache
def published(package: str, index: str | None = None) -> dict[Version, list[DistributionPackage]]:
    """Releases, oldest first, with their files. Pre-releases count only on an entry's own index."""
    try:
        page = _page(package, secrets.reveal(index) if index else settings.index_url() or PYPI_SIMPLE_ENDPOINT)
    except (NoSuchProjectError, FileNotFoundError, UnsupportedContentTypeError):
        if index:
            raise NotListedError(
                f"{index} lists no {package}. As `index`, give what pip's --index-url takes."
            ) from None
        raise NotListedError(f"the package index lists no {package}. Check pip's index-url setting.") from None
    except requests.RequestException as error:
        raise downloads.unreachable(f"{package} at {index}" if index else package, error) from None
    found: dict[Version, list[DistributionPackage]] = {}
    for file in page.packages:
        try:
            version = Version(file.version or "")
        except InvalidVersion:
            continue
        if index or not version.is_prerelease:
            found.setdefault(version, []).append(file)
    return dict(sorted(found.items()))


def short(version: Version) -> str:
    """Some wheels add a fourth number for their packaging."""
    return ".".join(map(str, version.release[:3]))


def names(package: str, index: str | None = None) -> list[str]:
    return list(dict.fromkeys(map(short, published(package, index))))


def before(package: str, version: str) -> str | None:
    earlier = [name for name in names(package) if Version(name) < Version(short(Version(version)))]
    return earlier[-1] if earlier else None


def after(package: str, version: Version) -> str | None:
    """The next minor release, such as 1.11."""
    with suppress(NotListedError):
        later = (one.release[:2] for one in published(package) if one.release[:2] > version.release[:2])
        return ".".join(map(str, next(later, ()))) or None
    return None


def _matches(version: Version, number: str) -> bool:
    if number == "latest":
        return True
    wanted = Version(number)
    if str(wanted) != wanted.base_version:  # one particular pre-release or local build
        return version == wanted
    return (*version.release, 0, 0)[: len(wanted.release)] == wanted.release


def find(package: str, number: str, where: str, index: str | None = None) -> Version:
    """The newest release that starts with `number`."""
    try:
        releases = published(package, index)
    except NotListedError as error:
        raise NotListedError(f"{where}: {error}") from None
    matches = [version for version in releases if _matches(version, number)]
    usable = [version for version in matches if pythons(package, version, index)] or matches
    kept = [version for version in usable if not all(file.is_yanked for file in releases[version])] or usable
    if kept:
        return kept[-1]
    known = names(package, index)
    wanted = () if number == "latest" else Version(number).release
    at = bisect.bisect(known, wanted, key=lambda name: Version(name).release)
    raise NotListedError(f"{where}: no release {number}. Nearest: {', '.join(known[max(at - 1, 0) : at + 1])}.")


def pythons_of(wheels: Iterable[str]) -> list[str]:
    """The Pythons that can install one of these files here, in our order of preference: 3.9, 3.11, the newest."""
    minors: set[int] = set()
    for wheel in wheels:
        try:
            tags = parse_wheel_filename(wheel)[3]
        except InvalidWheelFilename:
            continue
        for tag in tags:
            match = re.fullmatch(r"cp3(\d+)|py3", tag.interpreter)
            if match and platforms.current().runs(tag.platform):
                minor = int(match[1] or 0)
                any_later = tag.abi == "abi3" or not match[1]
                minors |= {minor, *(later for later in _PREFERRED_PYTHONS if any_later and later > minor)}
    ordered = sorted(minors, key=lambda minor: (*(minor != liked for liked in _PREFERRED_PYTHONS), -minor))
    return [f"3.{minor}" for minor in ordered if minor >= _OLDEST_PYTHON]


def pythons(package: str, version: Version, index: str | None = None) -> list[str]:
    return pythons_of(file.filename for file in published(package, index)[version])


def nearest_with_wheels(package: str, version: Version) -> list[str]:
    """For this platform: the last release before this one, and the first after it."""
    fitting = [one for one in published(package) if pythons(package, one)]
    at = bisect.bisect(fitting, version)
    return [short(one) for one in fitting[max(at - 1, 0) : at + 1]]


def wheel_urls(package: str, version: Version, index: str | None) -> dict[str, str]:
    """By the name of the file."""
    return {file.filename: file.url for file in published(package, index).get(version, [])}


def builds(package: str, version: Version, python: str) -> list[DistributionPackage]:
    """A release's wheels for this Python and the oldest glibc that we support, with pip's choice first."""
    if not platforms.current().is_linux:
        return []
    systems = [f"manylinux_2_{minor}" for minor in range(platforms.OLDEST_GLIBC, 4, -1)]
    tags = [f"{system}_{platforms.current().machine}" for system in (*systems, "manylinux2014")]
    minor = Version(python).minor
    abi = f"cp3{minor}m" if minor == _OLDEST_PYTHON else f"cp3{minor}"
    ranks = {tag: rank for rank, tag in enumerate(cpython_tags((3, minor), [abi], tags))}
    ranked = []
    for file in published(package, None).get(version, []):
        with suppress(InvalidWheelFilename):
            if fitting := [ranks[tag] for tag in parse_wheel_filename(file.filename)[3] if tag in ranks]:
                ranked.append((min(fitting), file))
    return [file for _, file in sorted(ranked, key=lambda pair: pair[0])]


def source_archive(package: str, number: str, where: str) -> Archive:
    release = short(find(package, number, where))
    for version, files in reversed(published(package).items()):
        for file in files:
            if short(version) == release and file.package_type == "sdist":
                sha256 = file.digests.get("sha256") or downloads.sha256(file.url)
                return Archive(package, str(version), file.filename, sha256)
    raise UnavailableError(f"{package} {release} has no source archive. Give a git URL and tag as `source` and `ref`.")


def download(archive: Archive, path: Path) -> None:
    files = published(archive.package).get(Version(archive.version), [])
    file = next((file for file in files if file.filename == archive.file), None)
    if file is None or downloads.save(file.url, path) != archive.sha256:
        raise UserError(f"the package index no longer has the locked {archive.file}. Run `inferdiff prepare --update`.")
