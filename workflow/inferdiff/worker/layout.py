"""Varies where a timed process has its buffers.

Alignment alone can change a layer's speed by 40%. The kernel moves the heap only by whole pages, so a lucky layout
would repeat in every round, and pass for a change of speed. The versions of a round share their seeds: where they
allocate alike, they then have the same luck.
"""

from __future__ import annotations

import ctypes
import random
import threading
from typing import Any

import numpy as np

from inferdiff.worker import host

_LIBC = host.libc()
_LIBC.malloc.restype = ctypes.c_void_p
_LIBC.malloc.argtypes = [ctypes.c_size_t]
_LIBC.free.argtypes = [ctypes.c_void_p]
_STIRRED: list[int] = []
_CHANCE = random.Random()
_PAGE = 4096
_ALIGNMENT = 16  # all that malloc promises


def _blocks(count: int) -> list[int]:
    return [_LIBC.malloc(int(2 ** _CHANCE.uniform(4, 16))) for _ in range(count)]


def scatter(threads: int, seed: int) -> None:
    """Leaves blocks of random sizes in the heap, and in the arenas that the framework's threads will take over."""
    _CHANCE.seed(seed)
    _blocks(100)
    all_started = threading.Barrier(threads)  # threads that are alive together get different arenas

    def scatter_arena() -> None:
        _blocks(20)
        all_started.wait()

    started = [threading.Thread(target=scatter_arena) for _ in range(threads)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def stir(seed: int) -> None:
    """Moves the buffers that a framework allocates anew for each inference."""
    _CHANCE.seed(seed)
    while _STIRRED:
        _LIBC.free(_STIRRED.pop())
    _STIRRED.extend(_LIBC.malloc(_ALIGNMENT * _CHANCE.randrange(2048, 8000)) for _ in range(3))


def moved(array: Any) -> Any:
    """A copy at a random place within its page."""
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiub":
        return array
    offset = _ALIGNMENT * _CHANCE.randrange(_PAGE // _ALIGNMENT)
    copy = np.empty(array.nbytes + _PAGE, np.uint8)[offset : offset + array.nbytes].view(array.dtype)
    copy = copy.reshape(array.shape)
    copy[...] = array
    return copy
