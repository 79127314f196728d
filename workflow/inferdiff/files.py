"""Naming, hashing, and writing files so that a reader never sees half of one."""

import hashlib
import os
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from inferdiff import locations
from inferdiff.errors import UserError

FORMAT = 1
T = TypeVar("T")
_CODE = (".py", ".html", ".css", ".js", ".jinja")


def digest(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(path: Path, exact: str | None = None) -> str:
    """Git gives a text file each system's own ends of lines. `exact` is the file's `file_digest`."""
    with path.open("rb") as file:
        head = file.read(8000)
        if b"\0" in head:
            return exact or file_digest(path)
        return hashlib.sha256((head + file.read()).replace(b"\r\n", b"\n")).hexdigest()


def hashes(paths: Iterable[str]) -> tuple[list[str], str]:
    """Each file's own, and one for their contents in any order."""
    exact = [(Path(path), file_digest(Path(path))) for path in paths]
    return [one for _, one in exact], digest(sorted(content_digest(*pair) for pair in exact))


@cache
def code_digest(*parts: str) -> str:
    """Of these files and folders of the package. Unlike a time stamp, it survives a checkout or a reinstall."""
    roots = [locations.PACKAGE / part for part in parts]
    paths = sorted(path for root in roots for path in (root, *root.rglob("*")) if path.suffix in _CODE)
    return digest([file_digest(path) for path in paths])


def slug(text: str) -> str:
    """A name that is safe in a path and in a shell. Different texts give different slugs."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "_", plain).strip("._-")[:40]
    return safe if safe == text else f"{safe or 'x'}-{digest(text, length=6)}"


def changed_ns(status: os.stat_result) -> int:
    """On Windows, `ctime` is when a file was made."""
    return status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns


def _replace(temporary: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open."""
    for _ in range(100 * (os.name == "nt")):
        with suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(0.05)
    temporary.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path in the same folder: a rename there is atomic on shared file systems too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}.{path.name}")
    try:
        yield temporary
        _replace(temporary, path)
    except OSError as error:
        error.filename = path
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_record(path: Path, record: object, compact: bool = False) -> None:
    content = msgspec.json.encode(record)
    write_text(path, (content if compact else msgspec.json.format(content, indent=1)).decode() + "\n")


class _Versioned(msgspec.Struct):
    format: int = FORMAT


def read_record(path: Path, kind: type[T]) -> T:
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        if msgspec.json.decode(content, type=_Versioned).format > FORMAT:
            raise UserError(f"{path}: written by a newer inferdiff. Upgrade to read it.")
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise UserError(f"{path}: damaged ({error}). Restore it, or delete it and run again.") from None


def read_if_whole(path: Path, kind: type[T]) -> T | None:
    """For a record that can be made again: None where it is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return None
