"""Naming, hashing, and writing files so that a reader never sees half of one."""

import fcntl
import hashlib
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from inferdiff import checksums, locations
from inferdiff.errors import UserError, progress

FORMAT = 1
T = TypeVar("T")
_CODE = (".py", ".html", ".css", ".js", ".jinja")


def digest(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path in the same folder: a rename there is atomic on shared file systems too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        error.filename = path
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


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


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """A kernel lock, so that it ends with its holder even after kill -9."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(path.name + ".lock"))
    try:
        lock.acquire(timeout=20)
    except filelock.Timeout:
        progress(f"waiting for another job that is writing {path}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_complete(folder: Path) -> bool:
    return (folder / ".complete").exists()


@cache
def hold(folder: Path) -> BinaryIO | None:
    """Tells `clean` that this process uses a folder of the cache, until the process ends."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        file = folder.with_name(f"{folder.name}.use").open("ab+")
    except OSError:  # a cache that we cannot write to is one that we cannot clean either
        return None
    fcntl.flock(file, fcntl.LOCK_SH)
    return file if os.fstat(file.fileno()).st_nlink else hold.__wrapped__(folder)  # `clean` removed it meanwhile


def build_once(folder: Path, build: Callable[[Path], None], sealed: bool = False) -> Path:
    """Fills a folder of the cache. It is built in place, since a conda prefix cannot be moved.

    A `sealed` folder gets checksums, and is built again when one of its files is damaged.
    """

    def is_ready() -> bool:
        return is_complete(folder) and not (sealed and checksums.is_damaged(folder))

    hold(folder)
    if not is_ready():
        with locked(folder):
            if not is_ready():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True, exist_ok=True)
                build(folder)
                if sealed:
                    checksums.seal(folder)
                (folder / ".complete").touch()
    return folder
