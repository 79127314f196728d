"""Notices damage to a folder that we generated."""

import os
import zlib
from pathlib import Path

import msgspec

_FILE = ".checksums"
_Manifest = dict[str, tuple[int, int, int]]  # by path: size, time of the last change, and CRC


def _crc(path: str) -> int:
    crc = 0
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return crc


def _manifest(folder: Path) -> _Manifest:
    return msgspec.json.decode((folder / _FILE).read_bytes(), type=_Manifest)


def seal(folder: Path) -> None:
    manifest: _Manifest = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            if not (name.startswith(".") or name.endswith(".pyc") or os.path.islink(path)):
                status = os.stat(path)
                manifest[os.path.relpath(path, folder)] = (status.st_size, status.st_mtime_ns, _crc(path))
    (folder / _FILE).write_bytes(msgspec.json.encode(manifest))


def is_sealed(folder: Path) -> bool:
    return (folder / _FILE).exists()


def is_damaged(folder: Path, thoroughly: bool = False) -> bool:
    """Reads only the files whose time has changed, unless asked to be thorough. An unsealed folder passes."""
    if not is_sealed(folder):
        return False
    try:
        for name, (size, changed_ns, crc) in _manifest(folder).items():
            status = os.stat(path := f"{folder}/{name}")
            if status.st_size != size or ((thoroughly or status.st_mtime_ns != changed_ns) and _crc(path) != crc):
                return True
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return True
    return False


def of_contents(folder: Path, but: str) -> str | None:
    """One checksum for all of a sealed folder's files but one."""
    try:
        crcs = sorted((name, entry[2]) for name, entry in _manifest(folder).items() if name != but)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return f"{zlib.crc32(repr(crcs).encode()):08x}"
