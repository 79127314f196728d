"""Bounds on our own process, and its memory."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_POLL_S = 0.02


class _BeyondBounds(BaseException):
    """Not an Exception, since the code that it interrupts may catch those."""


@contextmanager
def within(room_bytes: int, cpu_s: float | None = None) -> Iterator[None]:
    """A thread looks now and then, so one call into a library can go past the bounds."""
    own, caller = psutil.Process(), ctypes.c_ulong(threading.get_ident())
    most_bytes, latest_s = own.memory_info().rss + room_bytes, time.process_time() + (cpu_s or float("inf"))
    has_ended = threading.Event()

    def watch() -> None:
        while not has_ended.wait(_POLL_S):
            if own.memory_info().rss > most_bytes or time.process_time() > latest_s:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(_BeyondBounds))
                return

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        try:
            watcher.start()
            yield
        finally:
            has_ended.set()
            watcher.join()
    except _BeyondBounds:
        raise TimeoutError if time.process_time() > latest_s else MemoryError from None


def prime(size_bytes: int) -> None:
    bytearray(1) * size_bytes


def filling_memory(byte: int) -> dict[str, str]:
    return {}
