"""Reads which GPUs a library has code for, from the headers of the fat binaries that nvcc puts into it."""

from __future__ import annotations

import mmap
import struct
from typing import Iterator

_MAGIC = 0xBA55ED50
_KINDS = {1: "compute", 2: "sm"}  # PTX and machine code, as nvcc names them
_ONE_GPU_ONLY = 0x100000


def _section(image: mmap.mmap, wanted: bytes) -> tuple[int, int]:
    """The start and the end of an ELF section. It is empty where there is none."""
    (table,) = struct.unpack_from("<Q", image, 40)
    size, count, of_names = struct.unpack_from("<HHH", image, 58)
    sections = [struct.unpack_from("<I20xQQ", image, table + size * index) for index in range(count)]
    for name, start, length in sections:
        at = sections[of_names][1] + name
        if image[at : at + len(wanted) + 1] == wanted + b"\0":
            return start, start + length
    return 0, 0


def _entries(image: mmap.mmap, at: int, end: int) -> Iterator[str]:
    while at < end:
        kind, header, payload, number, flags = struct.unpack_from("<H2xIQ12xI8xQ", image, at)
        if kind in _KINDS:
            yield f"{_KINDS[kind]}_{number}" + "a" * bool(flags & _ONE_GPU_ONLY)
        at += max(header + payload, 1)


def read(path: str) -> list[list[str]]:
    """For each compiled source file, its architectures, such as `sm_80` and `compute_90a`."""
    found = []
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        at, end = _section(image, b".nv_fatbin")
        while 0 <= at < end:
            _, header, size = struct.unpack_from("<I2xHQ", image, at)
            found.append(list(_entries(image, at + header, at + header + size)))
            at = image.find(struct.pack("<I", _MAGIC), at + header + size, end)
    return found
