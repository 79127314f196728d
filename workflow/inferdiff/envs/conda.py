"""Solves and installs conda packages: with py-rattler, or with the site's own conda."""

import asyncio
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from inferdiff import locations
from inferdiff.envs import settings
from inferdiff.envs.lock import CondaPackage, Recipe, subdir
from inferdiff.errors import UnavailableError, UserError
from inferdiff.host import processes

# A lock must not depend on the machine that solved it, so the solver is told the oldest platform we support.
_PLATFORM = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0", "__cuda": "99"}


def _client() -> rattler.Client:
    conda = settings.conda_settings()
    verify = str(conda.get("ssl_verify", "true"))
    if Path(verify).expanduser().is_file():
        os.environ["SSL_CERT_FILE"] = str(Path(verify).expanduser())
    elif bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        os.environ.setdefault("SSL_CERT_FILE", bundle)
    lines = ['tls-root-certs = "system"', f"tls-no-verify = {str(verify.lower() == 'false').lower()}"]
    proxies = conda.get("proxy_servers") or {}
    lines += [f"proxy-config.{scheme} = '{proxies[scheme]}'" for scheme in ("http", "https") if proxies.get(scheme)]
    return rattler.Client.from_config(rattler.Config.from_toml("\n".join(lines)), max_retries=2)


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    try:
        yield
    except (SolverError, InvalidMatchSpecError) as error:
        raise UnavailableError(f"its conda packages cannot be solved: {error}") from None
    except Exception as error:  # rattler's errors share no base class
        if os.strerror(errno.ENOSPC) in str(error):
            raise OSError(errno.ENOSPC, "", locations.cache()) from None
        raise UserError(
            f"cannot get {what} ({str(error).splitlines()[0]}). Check the network and the mirror, proxy and "
            "ssl_verify settings in .condarc. For a machine with no network, run `inferdiff prepare` first."
        ) from None


def solve(recipe: Recipe) -> list[CondaPackage]:
    channels = {settings.channel_url(name): name for name in recipe.channels}
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _PLATFORM.items()
    ]
    specs = [spec for spec in recipe.conda if spec != "pip"] or ["python"]  # uv installs the wheels
    with _downloading("conda's package list"):
        gateway = rattler.Gateway(locations.cache() / "downloads" / "repodata", client=_client())
        records = asyncio.run(rattler.solve(list(channels), specs, gateway, virtual_packages=virtual))
    packages = [
        CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            subdir=str(record.subdir),
            file=record.file_name,
            sha256=(record.sha256 or b"").hex(),
            channel=channels.get(record.url.rsplit("/", 2)[0], recipe.channels[0]),
            noarch="python" if record.noarch.python else "generic" if record.noarch.generic else None,
        )
        for record in records
    ]
    return sorted(packages, key=lambda package: package.name)


def _url(package: CondaPackage) -> str:
    return f"{settings.channel_url(package.channel)}/{package.subdir}/{package.file}"


def install(packages: list[CondaPackage], prefix: Path) -> None:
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
            _url(package),
            settings.channel_url(package.channel),
        )
        for package in packages
    ]
    with _downloading("conda packages"):
        downloads = locations.cache() / "downloads" / "conda"
        asyncio.run(rattler.install(records, prefix, downloads, show_progress=False, client=_client()))


def install_with_conda(packages: list[CondaPackage], prefix: Path) -> None:
    program = shutil.which("conda") or shutil.which("mamba")
    if program is None:
        raise UserError("installer: there is no conda or mamba on PATH. Load one, or remove `installer: conda`.")
    # An explicit list is linked in its order, and noarch packages need their Python first.
    ordered = sorted(packages, key=lambda package: package.noarch == "python")
    lines = [f"# platform: {subdir()}", "@EXPLICIT", *(f"{_url(one)}#{one.sha256}" for one in ordered)]
    prefix.rmdir()
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as explicit:
        explicit.write("\n".join(lines) + "\n")
        explicit.flush()
        done = processes.run([program, "create", "--yes", "--quiet", "--prefix", prefix, "--file", explicit.name])
    if done.returncode:
        raise UserError(f"{program} could not install the lock:\n{processes.last_lines(done.stdout + done.stderr)}")
