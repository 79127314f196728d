"""Keeps the user's secrets out of all that we write or print.

A secret in the config is replaced by a placeholder as the config is read. The values stay in an environment
variable, which jobs inherit, and are put back only at the moment of use.
"""

import hashlib
import json
import os
import re
from functools import cache
from typing import Any

VARIABLE = "INFERDIFF_SECRETS"
PLACEHOLDER = re.compile(r"hidden-[0-9a-f]{12}")

_URL = re.compile(r"\b[a-z][a-z0-9+.-]*://[^\s\"<>]+", re.IGNORECASE)
# A user and password, conda's token in a path, and a query, which signed addresses keep their token in.
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)(?:[^/]+|[^/]*:[^@]*)(?=@)|(?<=/t/)[^/]+(?=/)|(?<=\?)[^#]*=[^#]*")
_SECRET_NAME = re.compile(r"TOKEN|KEY|SECRET|PASS|PWD|PIN\b|AUTH|CRED|LICEN", re.IGNORECASE)
_SETTING_NAME = re.compile(r"PATH|PYTHONPATH|LD_LIBRARY_PATH|LD_PRELOAD|CUDA_VISIBLE_DEVICES|GLIBC_TUNABLES")
_TUNING_NAME = re.compile(r"(G?OMP|KMP|MKL|MALLOC|CUDA|CUDNN|ONEDNN|DNNL)_\w+|\w+_(LEVEL|MODE|POLICY|DISABLE)")
_TUNING_VALUE = re.compile(r"([A-Za-z]{1,12}\d{0,3}[,_= ]?){1,5}\d{0,3}")
_SETTING_VALUE = re.compile(r"(-?\d{1,7}(\.\d{1,3})?|true|false|on|off|yes|no|)", re.IGNORECASE)
_SHORTEST_SCRUBBED = 6  # a shorter value would match ordinary words


class MissingSecretError(Exception):
    """A placeholder came from a stored file, and this run's config does not have its value."""


def _known() -> dict[str, str]:
    return dict(json.loads(os.environ.get(VARIABLE, "{}")))


def _keep(secret: str, mark: str) -> str:
    if PLACEHOLDER.fullmatch(secret):
        return secret
    placeholder = f"hidden-{mark[:12]}"
    os.environ[VARIABLE] = json.dumps(_known() | {placeholder: secret})
    return placeholder


@cache
def _slow_hash(name: str, value: str) -> str:
    """It changes with the value, so that a new value is measured again, and is too slow to try passwords on."""
    return hashlib.scrypt(value.encode(), salt=name.encode(), n=1 << 14, r=8, p=1).hex()


def hide_urls(text: str) -> str:
    """The placeholder depends on the address alone, so a renewed token repeats no work."""

    def hide_url(url: re.Match[str]) -> str:
        parts = iter(range(len(url[0])))
        address = _CREDENTIALS.sub("", url[0])
        return _CREDENTIALS.sub(
            lambda secret: _keep(secret[0], hashlib.sha256(f"{next(parts)} {address}".encode()).hexdigest()), url[0]
        )

    return _URL.sub(hide_url, text)


def _is_setting(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name):
        return False
    tuning = _TUNING_NAME.fullmatch(name) and _TUNING_VALUE.fullmatch(value) and len(value) < 40
    return bool(tuning or _SETTING_NAME.fullmatch(name) or _SETTING_VALUE.fullmatch(value))


def hide_variable(name: str, value: str) -> str:
    return hide_urls(value) if _is_setting(name, value) else _keep(value, _slow_hash(name, value))


def hide(tree: Any, in_version: bool = False) -> Any:
    """A copy of a config's tree, with placeholders for its secrets."""
    if isinstance(tree, list):
        return [hide(item, in_version) for item in tree]
    if not isinstance(tree, dict):
        return hide_urls(tree) if isinstance(tree, str) else tree
    hidden = {}
    for key, value in tree.items():
        word = str(key).strip().lower()
        if in_version and word == "env" and isinstance(value, dict):
            hidden[key] = {
                name: item if item is None or isinstance(item, dict | list) else hide_variable(str(name), str(item))
                for name, item in value.items()
            }
        else:
            hidden[key] = hide(value, in_version or word == "frameworks")
    return hidden


def reveal(text: str) -> str:
    known = _known()
    if missing := [placeholder for placeholder in PLACEHOLDER.findall(text) if placeholder not in known]:
        raise MissingSecretError(
            f"`{missing[0]}` stands for a secret, which inferdiff does not store. Give the value again."
        )
    return PLACEHOLDER.sub(lambda placeholder: known[placeholder[0]], text)


def to_mask() -> list[str]:
    """The longest first."""
    parts = (part for one in sorted(_known().values(), key=len, reverse=True) for part in (one, one.partition(":")[2]))
    return [part for part in parts if len(part) >= _SHORTEST_SCRUBBED]


def scrub(text: str) -> str:
    """For text from other programs: masks the config's secrets, and the credentials of any URL."""
    for part in to_mask():
        text = text.replace(part, "***")
    return _URL.sub(lambda url: _CREDENTIALS.sub(lambda found: _masked(found[0]), url[0]), text)


def _masked(credentials: str) -> str:
    return credentials if PLACEHOLDER.fullmatch(credentials) else "***"
