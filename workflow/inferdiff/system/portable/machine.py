"""The CPUs and the memory. No container's limits are known."""

import os

import psutil

CAN_CONFINE = hasattr(psutil.Process, "cpu_affinity")  # macOS places threads as it likes


def allowed_cores() -> set[int]:
    return set(psutil.Process().cpu_affinity() if CAN_CONFINE else range(os.cpu_count() or 1))


def physical_core(core: int) -> str:
    """Windows numbers the threads of a core in a row. Where none can be kept for a timing, all count as one."""
    logical = os.cpu_count() or 1
    return str(core // -(-logical // (psutil.cpu_count(logical=False) or logical))) if CAN_CONFINE else ""


def cpu_quota() -> float | None:
    return None


def memory_limits() -> list[int]:
    return []


def room_within_limits() -> list[int]:
    return []


def resets_peaks() -> bool:
    return False


def swapped_bytes() -> int:
    """Windows does not count them, and macOS counts the reading of files too."""
    return 0
