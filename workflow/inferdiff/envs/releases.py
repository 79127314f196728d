"""The published releases of a package, from the user's package index."""

import bisect
import platform
import re
from functools import cache
from pathlib import Path

import requests
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import (
    PYPI_SIMPLE_ENDPOINT,
    DigestMismatchError,
    DistributionPackage,
    ProjectPage,
    PyPISimple,
)
from pypi_simple.errors import NoSuchProjectError

from inferdiff.envs import settings
from inferdiff.envs.lock import Archive
from inferdiff.errors import UnavailableError, UserError


def _client() -> PyPISimple:
    pip = settings.pip_settings()
    endpoint = settings.index_url() or PYPI_SIMPLE_ENDPOINT
    session = requests.Session()
    trusted = any(f"//{host}" in endpoint for host in pip.get("trusted-host", "").split())
    session.verify = False if trusted else pip.get("cert", True)
    session.cert = pip.get("client-cert")
    if proxy := pip.get("proxy"):
        session.proxies = {"http": proxy, "https": proxy}
    return PyPISimple(endpoint, session=session)


def _unreachable(package: str, error: Exception) -> UserError:
    return UserError(
        f"cannot reach the package index for {package} ({type(error).__name__}). Check the network and pip's "
        "index-url, proxy and cert settings. For a machine with no network, run `inferdiff prepare` first."
    )


@cache
def published(package: str) -> dict[Version, list[DistributionPackage]]:
    """Final releases, oldest first, with their files."""
    client = _client()
    try:
        if client.endpoint.startswith("file://"):
            folder = Path(client.endpoint.removeprefix("file://"), package)
            page = ProjectPage.from_html(package, (folder / "index.html").read_bytes(), f"{folder.as_uri()}/")
        else:
            page = client.get_project_page(package, timeout=20)
    except (requests.RequestException, NoSuchProjectError) as error:
        raise _unreachable(package, error) from None
    found: dict[Version, list[DistributionPackage]] = {}
    for file in page.packages:
        try:
            version = Version(file.version or "")
        except InvalidVersion:
            continue
        if not version.is_prerelease:
            found.setdefault(version, []).append(file)
    return dict(sorted(found.items()))


def short(version: Version) -> str:
    """OpenCV's wheels add a fourth number for their packaging."""
    return ".".join(map(str, version.release[:3]))


def names(package: str) -> list[str]:
    return list(dict.fromkeys(map(short, published(package))))


def before(package: str, version: str) -> str | None:
    earlier = [name for name in names(package) if Version(name) < Version(short(Version(version)))]
    return earlier[-1] if earlier else None


def find(package: str, number: str, where: str) -> Version:
    """The newest release that starts with `number`."""
    releases = published(package)
    wanted = () if number == "latest" else Version(number).release
    matches = [version for version in releases if (*version.release, 0, 0)[: len(wanted)] == wanted]
    usable = [version for version in matches if pythons(package, version)] or matches
    kept = [version for version in usable if not all(file.is_yanked for file in releases[version])] or usable
    if kept:
        return kept[-1]
    known = names(package)
    at = bisect.bisect(known, wanted, key=lambda name: Version(name).release)
    raise UserError(f"{where}: no release {number}. Nearest: {', '.join(known[max(at - 1, 0) : at + 1])}.")


def pythons(package: str, version: Version) -> list[str]:
    """The Pythons that have a wheel here, in our order of preference: 3.9, 3.11, then the newest."""
    minors: set[int] = set()
    for file in published(package)[version]:
        try:
            tags = parse_wheel_filename(file.filename)[3]
        except InvalidWheelFilename:
            continue
        for tag in tags:
            match = re.fullmatch(r"cp3(\d+)", tag.interpreter)
            if match and re.fullmatch(rf"manylinux.*_{platform.machine()}", tag.platform):
                minor = int(match[1])
                minors |= {minor, *(later for later in (9, 11) if tag.abi == "abi3" and later > minor)}
    ordered = sorted(minors, key=lambda minor: (minor != 9, minor != 11, -minor))
    return [f"3.{minor}" for minor in ordered if minor >= 7]


def source_archive(package: str, number: str, where: str) -> Archive:
    release = short(find(package, number, where))
    for version, files in reversed(published(package).items()):
        for file in files:
            if short(version) == release and file.package_type == "sdist":
                return Archive(package, str(version), file.filename, file.digests["sha256"])
    raise UnavailableError(f"OpenCV {release} has no source package. Give its git URL and tag as `source` and `ref`.")


def download(archive: Archive, path: Path) -> None:
    files = published(archive.package).get(Version(archive.version), [])
    file = next((file for file in files if file.filename == archive.file), None)
    if file is None:
        raise UserError(f"the package index no longer has {archive.file}. Run `inferdiff prepare --update`.")
    file.digests = {"sha256": archive.sha256}
    try:
        _client().download_package(file, path, timeout=60)
    except (requests.RequestException, DigestMismatchError) as error:
        raise _unreachable(archive.package, error) from None
