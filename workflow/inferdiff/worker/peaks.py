"""The memory of a script's Pythons, where nothing can look it up from outside. Each one writes down its own."""

from __future__ import annotations

import _thread
import atexit
import os
import time
from typing import NoReturn

from inferdiff.worker import host

VARIABLE = "INFERDIFF_PEAKS"  # names the folder
_POLL_S = 0.005


def report(folder: str) -> None:
    """From now on, since a worker of a pool is ended without warning."""
    leave, last = os._exit, [0]

    def write(peak_bytes: int) -> None:
        last[0] = peak_bytes
        with open(os.path.join(folder, str(os.getpid())), "a") as file:
            file.write(f"{time.time()} {peak_bytes}\n")

    def follow() -> None:
        while last[0]:
            if host.peak_bytes() > 1.002 * last[0] > 0:
                write(host.peak_bytes())
            time.sleep(_POLL_S)

    def begin() -> None:
        write(host.peak_bytes())
        _thread.start_new_thread(follow, ())  # unseen by a program that counts its threads

    def end() -> None:
        write(host.peak_bytes())
        write(0)

    def end_and_leave(code: int) -> NoReturn:
        try:
            end()
        finally:
            leave(code)

    begin()
    atexit.register(end)
    os._exit = end_and_leave  # type: ignore[assignment]
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=begin)


def total_bytes(folder: str) -> int:
    """The most that the peaks of those which ran at one time add up to."""
    events = []
    for name in os.listdir(folder):
        with open(os.path.join(folder, name)) as file:
            rows = [line.split() for line in file if line.endswith("\n")]
        events += [(float(moment), at, name, int(size)) for at, (moment, size) in enumerate(rows)]
    held, most = {}, 0
    for _, _, name, size in sorted(events):
        held[name] = size
        most = max(most, sum(held.values()))
    return most
