"""Parts a URL from its credentials, so that only the bare address reaches a lock or a tool's cache."""

import os
import re
from urllib.parse import unquote, urlsplit

_CONDA_TOKEN = re.compile(r"/t/[^/]+(?=/)")


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if "@" in parts.netloc else url


def bare(url: str) -> str:
    """Without a user, a password, or conda's token in the path."""
    return _CONDA_TOKEN.sub("", without_login(url)) if url.startswith(("http://", "https://")) else url


def login(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    return None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))


def host(url: str) -> tuple[str | None, int | None]:
    parts = urlsplit(url)
    return parts.hostname, parts.port


def file_name(location: str) -> str:
    """Of a URL or a path."""
    return (unquote(urlsplit(location).path) if "://" in location else location.replace(os.sep, "/")).rpartition("/")[2]


def file_path(url: str) -> str:
    """Of a `file:` URL."""
    from urllib.request import url2pathname

    return url2pathname(urlsplit(url).path)
