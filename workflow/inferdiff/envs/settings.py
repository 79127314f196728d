"""The user's conda and pip settings for mirrors, proxies and certificates, for the tools that we call."""

import configparser
import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from inferdiff import locations
from inferdiff.config import text
from inferdiff.errors import UserError


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


@cache
def conda_settings() -> dict[str, Any]:
    roots = [Path(os.environ[name]) for name in ("CONDA_ROOT", "CONDA_PREFIX") if os.environ.get(name)]
    folders = [Path("/etc/conda"), *roots, _config_home() / "conda", Path.home() / ".conda"]
    paths = [folder / name for folder in folders for name in (".condarc", "condarc")]
    paths += [Path.home() / ".condarc", Path.home() / ".mambarc", Path(os.environ.get("CONDARC", ""))]
    settings: dict[str, Any] = {}
    for path in paths:
        if path.is_file():
            settings |= text.read(path)
    for key in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            settings[key] = value
    return settings


def channel_url(name: str) -> str:
    """With the credentials that the settings give it."""
    if "://" in name:
        return os.path.expandvars(name).rstrip("/")
    settings = conda_settings()
    if mirrors := (settings.get("mirrored_channels") or {}).get(name):
        return os.path.expandvars(str(mirrors[0])).rstrip("/")
    if base := (settings.get("custom_channels") or {}).get(name) or settings.get("channel_alias"):
        return f"{os.path.expandvars(base).rstrip('/')}/{name}"
    from rattler import Channel

    return Channel(name).base_url.rstrip("/")


@cache
def pip_settings() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    paths = [*(Path(folder, "pip/pip.conf") for folder in shared), Path("/etc/pip.conf")]
    paths += [Path.home() / ".pip/pip.conf", _config_home() / "pip/pip.conf", Path(sys.prefix, "pip.conf")]
    if os.name == "nt":
        homes = (os.environ.get("PROGRAMDATA", ""), Path.home(), os.environ.get("APPDATA", ""))
        paths = [*(Path(home, "pip/pip.ini") for home in homes), Path(sys.prefix, "pip.ini")]
    elif sys.platform == "darwin":
        paths[-1:-1] = [Path(home, "Library/Application Support/pip/pip.conf") for home in ("/", Path.home())]
    parser = configparser.RawConfigParser(strict=False)
    for path in [] if chosen == os.devnull else [*paths, Path(chosen)]:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):  # its message would quote the line, password and all
            raise UserError(f"{path}: pip's settings cannot be read. `pip config list` shows the fault.") from None
    settings = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    return settings | {
        name[4:].lower().replace("_", "-"): value for name, value in os.environ.items() if name.startswith("PIP_")
    }


def index_url() -> str | None:
    return os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or pip_settings().get("index-url")


def index_urls() -> list[str]:
    """Every place that the settings tell uv to look for wheels."""
    names = ("UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
    variables = uv_environment()
    return [url for name in names for url in re.findall(r"\w+://[^\s,]+", variables.get(name, ""))]


def uv_environment() -> dict[str, str]:
    """uv reads none of pip's settings itself."""
    pip = pip_settings()
    translated = {
        "UV_INDEX_URL": index_url(),
        "UV_EXTRA_INDEX_URL": " ".join(pip.get("extra-index-url", "").split()),
        "UV_FIND_LINKS": ",".join(pip.get("find-links", "").split()),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "UV_INDEX_STRATEGY": "unsafe-best-match",  # as pip does
        "UV_SYSTEM_CERTS": "1",
        "UV_CACHE_DIR": str(locations.cache() / "downloads" / "wheels"),
        "UV_HTTP_RETRIES": "2",
        "SSL_CERT_FILE": pip.get("cert"),
        "SSL_CLIENT_CERT": pip.get("client-cert"),
        "HTTPS_PROXY": pip.get("proxy"),
        "HTTP_PROXY": pip.get("proxy"),
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    fixed = {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
    return {name: value for name, value in translated.items() if value} | inherited | fixed
