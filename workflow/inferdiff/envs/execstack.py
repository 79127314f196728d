"""Clears a library's request for an executable stack, which glibc 2.41 and later refuse to load."""

import shutil
import struct
from pathlib import Path

from inferdiff.files import replacing

_PT_GNU_STACK = 0x6474E551
_PF_X = 1


def _executable_stack_flags(path: Path) -> tuple[int, int] | None:
    """The offset and value of the stack segment's flags, if they include execution."""
    with path.open("rb") as file:
        header = file.read(64)
        if len(header) < 64 or not header.startswith(b"\x7fELF\x02\x01"):  # 64 bits, little-endian
            return None
        (table,) = struct.unpack_from("<Q", header, 32)
        size, count = struct.unpack_from("<HH", header, 54)
        for offset in range(table, table + size * count, size):
            file.seek(offset)
            kind, flags = struct.unpack("<II", file.read(8))
            if kind == _PT_GNU_STACK and flags & _PF_X:
                return offset + 4, flags
    return None


def clear(folder: Path) -> list[str]:
    """Returns the names of the libraries that it changed."""
    changed = []
    for path in sorted(folder.rglob("*.so*")):
        if path.is_file() and not path.is_symlink() and (found := _executable_stack_flags(path)):
            # The file is a hard link into uv's cache, so it is replaced and never edited.
            with replacing(path) as copy:
                shutil.copy2(path, copy)
                with copy.open("r+b") as file:
                    file.seek(found[0])
                    file.write(struct.pack("<I", found[1] & ~_PF_X))
            changed.append(path.name)
    return changed
