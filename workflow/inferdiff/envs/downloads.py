"""Downloads from a package index, with pip's settings for proxies and certificates."""

import hashlib
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry
from requests.auth import HTTPBasicAuth
from urllib3.exceptions import InsecureRequestWarning

from inferdiff import locations
from inferdiff.envs import addresses, settings
from inferdiff.errors import UserError
from inferdiff.files import file_digest, replacing

_TIMEOUT_S = 60
# Few for a connection, so that a machine with no network is soon told.
_RETRIES = Retry(
    5,
    connect=1,
    read=2,
    other=0,
    backoff_factor=0.25,
    status_forcelist=(429, 500, 502, 503, 504, 520, 527),
    raise_on_status=False,
)


class _AsPip(HTTPAdapter):
    """A session's own `verify` would give way to REQUESTS_CA_BUNDLE, and would follow a redirect to another host."""

    def send(self, request: requests.PreparedRequest, *arguments: Any, **keywords: Any) -> requests.Response:
        own = urlsplit(request.url or "")
        trusted = (urlsplit(f"//{host}") for host in settings.pip_settings().get("trusted-host", "").split())
        if any(host.hostname == own.hostname and host.port in (None, own.port or 443) for host in trusted):
            keywords["verify"] = False
            warnings.simplefilter("ignore", InsecureRequestWarning)
        return super().send(request, *arguments, **keywords)


def session(url: str, indexes: Iterable[str] = ()) -> requests.Session:
    """For one address. An index's links leave its login out, so that is taken from the index on the same host."""
    pip = settings.pip_settings()
    client = requests.Session()
    for scheme in ("http://", "https://"):
        client.mount(scheme, _AsPip(max_retries=_RETRIES))
    client.verify = pip.get("cert", True)
    client.cert = pip.get("client-cert")
    if proxy := pip.get("proxy"):
        client.proxies = {"http": proxy, "https": proxy}
    for known in (url, *indexes, *settings.index_urls()):
        if addresses.host(known) == addresses.host(url) and (login := addresses.login(known)):
            client.auth = HTTPBasicAuth(*login)
            break
    return client


def unreachable(what: str, error: Exception) -> UserError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    advice = "its login" if status in (401, 403) else "the network and pip's index-url, proxy and cert settings"
    return UserError(
        f"cannot reach the package index for {what} ({f'HTTP {status}' if status else type(error).__name__}). "
        f"Check {advice}. For a machine with no network, run `inferdiff prepare` first."
    )


def save(url: str, path: Path, indexes: Iterable[str] = ()) -> str:
    """Returns the file's SHA-256."""
    if url.startswith("file:"):
        shutil.copyfile(addresses.file_path(url), path)
        return file_digest(path)
    content = hashlib.sha256()
    try:
        with session(url, indexes).get(url, stream=True, timeout=_TIMEOUT_S) as response, path.open("wb") as file:
            response.raise_for_status()
            for chunk in response.iter_content(1 << 20):
                content.update(chunk)
                file.write(chunk)
    except requests.RequestException as error:
        raise unreachable(addresses.file_name(url), error) from None
    return content.hexdigest()


def sha256(url: str, indexes: Iterable[str] = ()) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return save(url, Path(folder, "file"), indexes)


def wheel(url: str, indexes: Iterable[str] = ()) -> Path:
    """A copy in the cache. uv gets only that, since it would write the URL into the environment."""
    folder = hashlib.sha256(addresses.bare(url).partition("?")[0].encode()).hexdigest()[:16]
    path = locations.cache() / "downloads" / "files" / folder / addresses.file_name(url)
    with replacing(path) as partial:
        save(url, partial, indexes)
    return path
