"""Solves and installs conda packages: with py-rattler, or with the site's own conda."""

import asyncio
import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from inferdiff import locations, secrets
from inferdiff.cache import locked
from inferdiff.envs import addresses, platforms, settings
from inferdiff.envs.lock import CondaPackage, Recipe
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import file_digest
from inferdiff.system import OS, processes

_FIRST_WITH_SHA256 = (24, 9)  # An older conda cannot parse such a hash in a list of packages.


def _client(channels: Iterable[str]) -> rattler.Client:
    """It adds the credentials of these URLs to each request, as rattler stores the URLs that it is given."""
    conda = settings.conda_settings()
    verify = str(conda.get("ssl_verify", "true"))
    if Path(verify).expanduser().is_file():
        os.environ["SSL_CERT_FILE"] = str(Path(verify).expanduser())
    elif bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        os.environ.setdefault("SSL_CERT_FILE", bundle)
    lines = ['tls-root-certs = "system"', f"tls-no-verify = {str(verify.lower() == 'false').lower()}"]
    proxies = conda.get("proxy_servers") or {}
    lines += [f"proxy-config.{scheme} = '{proxies[scheme]}'" for scheme in ("http", "https") if proxies.get(scheme)]
    logins = {}
    for url in set(channels):
        if login := addresses.login(url):
            logins[addresses.host(url)[0]] = {"BasicHTTP": {"username": login[0], "password": login[1]}}
        if (with_token := addresses.without_login(url)) != addresses.bare(url):
            lines.append(f"mirrors.{json.dumps(addresses.bare(url) + '/')} = [{json.dumps(with_token + '/')}]")
    with OS.file_in_memory(json.dumps(logins)) if logins else nullcontext() as path:
        lines += [f'authentication-override-file = "{path}"'] if logins else []
        return rattler.Client.from_config(rattler.Config.from_toml("\n".join(lines)), max_retries=2)


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    try:
        yield
    except (SolverError, InvalidMatchSpecError) as error:
        raise UnavailableError(f"its conda packages cannot be solved: {secrets.scrub(str(error))}") from None
    except Exception as error:  # rattler's errors share no base class
        if os.strerror(errno.ENOSPC) in str(error):
            raise OSError(errno.ENOSPC, "", locations.cache()) from None
        cause = secrets.scrub(str(error)).splitlines()[0]
        raise UserError(
            f"cannot get {what} ({cause}). Check the network and the mirror, proxy and "
            "ssl_verify settings in .condarc. For a machine with no network, run `inferdiff prepare` first."
        ) from None


def solve(recipe: Recipe) -> list[CondaPackage]:
    urls = {name: settings.channel_url(name) for name in recipe.channels}
    channels = {addresses.bare(url): addresses.bare(name) for name, url in urls.items()}
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in platforms.current().virtual_packages.items()
    ]
    specs = [spec for spec in recipe.conda if spec != "pip"] or ["python"]  # uv installs the wheels
    folder = locations.cache() / "downloads" / "repodata"
    # Windows cannot replace a list that another solver is reading.
    with locked(folder) if os.name == "nt" else nullcontext(), _downloading("conda's package list"):
        gateway = rattler.Gateway(folder, client=_client(urls.values()))
        subdirs = [rattler.Subdir(platforms.current().subdir), rattler.Subdir("noarch")]
        records = asyncio.run(rattler.solve(list(channels), specs, gateway, subdirs, virtual_packages=virtual))
        del gateway
    packages = [
        CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            subdir=str(record.subdir),
            file=record.file_name,
            sha256=(record.sha256 or b"").hex(),
            channel=channels.get(record.url.rsplit("/", 2)[0], addresses.bare(recipe.channels[0])),
            noarch="python" if record.noarch.python else "generic" if record.noarch.generic else None,
        )
        for record in records
    ]
    return sorted(packages, key=lambda package: package.name)


def _channel_urls(packages: list[CondaPackage], channels: list[str]) -> dict[str, str]:
    """A lock names its channels without credentials. `channels` are the environment file's, which may have them."""
    written = {addresses.bare(name): name for name in channels}
    return {name: settings.channel_url(written.get(name, name)) for name in {package.channel for package in packages}}


def install(packages: list[CondaPackage], prefix: Path, channels: list[str] | None = None) -> None:
    urls = _channel_urls(packages, channels or [])
    records = [
        rattler.RepoDataRecord(
            rattler.PackageRecord(
                package.name,
                package.version,
                rattler.BuildString.new_unchecked(package.build),
                0,
                package.subdir,
                noarch=package.noarch,
                sha256=bytes.fromhex(package.sha256),
            ),
            package.file,
            f"{addresses.bare(urls[package.channel])}/{package.subdir}/{package.file}",
            addresses.bare(urls[package.channel]),
        )
        for package in packages
    ]
    with _downloading("conda packages"):
        downloads = locations.cache() / "downloads" / "conda"
        client, subdir = _client(urls.values()), rattler.Subdir(platforms.current().subdir)
        asyncio.run(rattler.install(records, prefix, downloads, platform=subdir, show_progress=False, client=client))


def _check_download(package: CondaPackage, prefix: Path) -> None:
    """Given no hash, conda downloads a package anew, and notes where it keeps the file."""
    name = package.file.removesuffix(".conda").removesuffix(".tar.bz2")
    file = Path(json.loads((prefix / "conda-meta" / f"{name}.json").read_text("utf-8"))["package_tarball_full_path"])
    if file_digest(file) != package.sha256:
        raise UserError(
            f"{file} is not the file that was locked. Check the channel, or run `inferdiff prepare --update`."
        )


def install_with_conda(packages: list[CondaPackage], prefix: Path, channels: list[str]) -> None:
    program = shutil.which("conda") or shutil.which("mamba")
    if program is None:
        raise UserError("installer: there is no conda or mamba on PATH. Load one, or remove `installer: conda`.")
    urls = _channel_urls(packages, channels)
    version = re.search(r"^conda (\d+)\.(\d+)", processes.run([program, "--version"]).stdout, re.MULTILINE)
    checks_hashes = not version or (int(version[1]), int(version[2])) >= _FIRST_WITH_SHA256
    lines = [f"# platform: {platforms.current().subdir}", "@EXPLICIT"]
    # An explicit list is linked in its order, and noarch packages need their Python first.
    for package in sorted(packages, key=lambda package: package.noarch == "python"):
        lines.append(f"{urls[package.channel]}/{package.subdir}/{package.file}" + f"#{package.sha256}" * checks_hashes)
    prefix.rmdir()
    with tempfile.TemporaryDirectory() as folder, OS.file_in_memory("\n".join(lines) + "\n") as path:
        explicit = Path(folder, "explicit.txt")  # conda tells a file's format by its name
        explicit.symlink_to(path)
        done = processes.run([program, "create", "--yes", "--quiet", "--prefix", prefix, "--file", explicit])
    if done.returncode:
        cause = secrets.scrub(processes.last_lines(done.stdout + done.stderr))
        raise UserError(f"{program} could not install the lock:\n{cause}")
    for package in [] if checks_hashes else packages:
        _check_download(package, prefix)
    for record in prefix.glob("conda-meta/*.json"):  # conda notes there the URL of each package
        text = record.read_text("utf-8")
        for url in urls.values():
            text = text.replace(url, addresses.bare(url))
        record.write_text(text)
