"""How jobs on one machine share its GPUs, and how one of them gets the machine to itself."""

import platform
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from inferdiff import locations
from inferdiff.records.hardware import Gpu
from inferdiff.system import OS, gpus

_IS_ALONE = ContextVar("is_alone", default=False)  # so that a job does not wait for itself


@contextmanager
def _lock(folder: Path, name: str, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    (folder / "locks").mkdir(parents=True, exist_ok=True)
    with (folder / "locks" / f"{platform.node()}.{name}").open("a+") as file:
        yield OS.lock(file, shared, wait)


@contextmanager
def machine(alone: bool) -> Iterator[None]:
    """One who waits to be alone holds the door, so that new jobs queue up behind."""
    with ExitStack() as held:
        if not _IS_ALONE.get():
            with _lock(locations.STATE, "gate"):
                held.enter_context(_lock(locations.STATE, "machine", shared=not alone))
            held.callback(_IS_ALONE.reset, _IS_ALONE.set(alone))
        yield


@contextmanager
def gpu() -> Iterator[Gpu | None]:
    """A GPU that no other job has. None where we see none: the probe then finds out why."""
    if not gpus.usable():
        yield None
        return
    while True:
        for one in gpus.usable():
            with _lock(locations.cache(), one.uuid, wait=False) as is_ours:
                if is_ours:
                    yield one
                    return
        time.sleep(0.2)
