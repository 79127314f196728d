"""How jobs on one machine share its cards, and how one of them gets the machine to itself."""

import fcntl
import platform
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from inferdiff import locations
from inferdiff.host import cards
from inferdiff.records.hardware import Card


@contextmanager
def _flock(name: str, mode: int, shared_by_directories: bool = False) -> Iterator[None]:
    folder = (locations.cache() if shared_by_directories else locations.STATE) / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{platform.node()}.{name}").open("a+") as file:
        fcntl.flock(file, mode)
        yield


@contextmanager
def machine(alone: bool) -> Iterator[None]:
    """One who waits to be alone holds the gate, so that new jobs queue up behind."""
    with ExitStack() as held:
        with _flock("gate", fcntl.LOCK_EX):
            held.enter_context(_flock("machine", fcntl.LOCK_EX if alone else fcntl.LOCK_SH))
        yield


@contextmanager
def card() -> Iterator[Card | None]:
    """A card that no other job has. None where we see none: the probe then finds out why."""
    if not cards.usable():
        yield None
        return
    while True:
        for one in cards.usable():
            with ExitStack() as held:
                try:
                    held.enter_context(_flock(one.uuid, fcntl.LOCK_EX | fcntl.LOCK_NB, shared_by_directories=True))
                except BlockingIOError:
                    continue
                yield one
                return
        time.sleep(0.2)
