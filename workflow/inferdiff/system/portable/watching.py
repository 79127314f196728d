"""What another process uses. Nothing is known of its threads, its libraries or its waits."""

from collections.abc import Sequence
from contextlib import suppress

import psutil

from inferdiff.system.portable.machine import CAN_CONFINE


def confine(pid: int, cores: Sequence[int]) -> None:
    if CAN_CONFINE:
        with suppress(psutil.Error):
            psutil.Process(pid).cpu_affinity(list(cores))


def private_bytes(pid: int) -> tuple[int, int]:
    """Its libraries count too, as they cannot be told apart."""
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss, 0
    return 0, 0


def run_times(pid: int) -> dict[int, int]:
    return {}


def spread(pid: int, earlier: dict[int, int], cores: Sequence[int]) -> None:
    pass


def waited_for_core_s(pid: int) -> float:
    return 0


def library_bytes(pid: int) -> int:
    return 0


def major_faults(pid: int) -> int:
    return 0
