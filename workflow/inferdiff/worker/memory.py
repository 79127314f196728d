"""This process's memory, as the kernel and the allocator see it."""

from __future__ import annotations

import contextlib
import ctypes
import os

_LIBC = ctypes.CDLL(None)
_WIDE = hasattr(_LIBC, "mallinfo2")  # before glibc 2.33 the counters wrap at 4 GiB
_COUNTERS = (
    "arena",
    "ordblks",
    "smblks",
    "hblks",
    "hblkhd",
    "usmblks",
    "fsmblks",
    "uordblks",
    "fordblks",
    "keepcost",
)


class _Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t if _WIDE else ctypes.c_uint) for name in _COUNTERS]


_mallinfo = _LIBC.mallinfo2 if _WIDE else _LIBC.mallinfo
_mallinfo.restype = _Mallinfo


def _numbers(path: str) -> dict[str, int]:
    with open(path, errors="replace") as file:
        rows = [line.split() for line in file]
    return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def heap_bytes() -> int:
    heap = _mallinfo()
    return int(heap.uordblks + heap.hblkhd)


def children_bytes() -> int:
    """Of all processes below this one. A page that several of them share is divided among them."""
    waiting, total = [str(os.getpid())], 0
    while waiting:
        pid = waiting.pop()
        with contextlib.suppress(OSError, KeyError):  # it has ended
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/children") as file:
                    waiting += file.read().split()
            total += _numbers(f"/proc/{pid}/smaps_rollup")["Pss"] << 10 if pid != str(os.getpid()) else 0
    return total


def snapshot(trim: bool = False) -> dict[str, int]:
    """The peak is the kernel's high-water mark since the last snapshot."""
    if trim:
        _LIBC.malloc_trim(0)
    heap = heap_bytes()
    status = _numbers("/proc/self/status")
    try:
        exact = _numbers("/proc/self/smaps_rollup")  # the counters in `status` lag by some pages
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
    except OSError:  # some sandboxes have neither; peaks then count from the start of the process
        exact = {"Rss": status["VmRSS"], "Anonymous": status.get("RssAnon", status["VmRSS"])}
    return {
        "resident_bytes": exact["Rss"] * 1024,
        "peak_bytes": max(status["VmHWM"], exact["Rss"]) * 1024,
        "anonymous_bytes": exact["Anonymous"] * 1024,
        "heap_bytes": heap,
        "threads": status["Threads"],
        "descriptors": len(os.listdir("/proc/self/fd")),
    }
