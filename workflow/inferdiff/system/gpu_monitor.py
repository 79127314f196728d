"""One process's memory on a GPU, and the GPU's state, from NVML."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median_low
from typing import Any

from inferdiff.records.hardware import Gpu
from inferdiff.system.gpus import ask

# Bits of NVML's throttle reasons; idling and a clock that the user fixed are harmless.
_THROTTLES = {
    0x4: "its power cap",
    0x8: "a hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "a power brake",
}
# Drivers before 535 have only the second, which NVML is going to remove.
_THROTTLE_CALLS = ("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
_FIRST_READING_S = 0.02
_BETWEEN_READINGS_S = 0.1


def _handle(gpu: Gpu) -> Any:
    return ask("nvmlDeviceGetHandleByUUID", gpu.uuid)


def _processes(handle: Any) -> list[tuple[int, int | None]]:
    listed = ask("nvmlDeviceGetComputeRunningProcesses", handle) if handle else None
    return [(process.pid, process.usedGpuMemory) for process in listed or []]


class Sampler:
    """Made before the process starts, so that it knows who was on the GPU already."""

    def __init__(self, gpu: Gpu) -> None:
        self.handle = _handle(gpu)
        self.before = [pid for pid, _ in _processes(self.handle)]
        self.hidden_pid: int | None = None
        self.context_bytes = 0
        self.peak_bytes: int | None = None

    def _used_bytes(self, pid: int) -> int | None:
        listed = _processes(self.handle)
        used = dict(listed)
        if pid in used and pid not in self.before:
            return used[pid]
        # In a container NVML lists the host's ids. Ours is then the one that is new, if only one is.
        new = [other for other, _ in listed if other not in self.before]
        if self.hidden_pid is None and len(new) == 1:
            self.hidden_pid = new[0]
        return used.get(self.hidden_pid) if self.hidden_pid is not None and len(new) == 1 else None

    def sample(self, pid: int) -> int | None:
        used = self._used_bytes(pid)
        if used is None:
            return None
        used = max(used - self.context_bytes, 0)
        self.peak_bytes = max(self.peak_bytes or 0, used)
        return used

    def mark_context(self, pid: int) -> None:
        self.context_bytes = self._used_bytes(pid) or 0
        self.peak_bytes = None

    def take(self, pid: int) -> tuple[int | None, int | None]:
        """Now, and the peak since the last call."""
        now = self.sample(pid)
        peak, self.peak_bytes = self.peak_bytes, None
        return now, peak


def other_processes(gpu: Gpu) -> list[str]:
    """To be asked while no probe of ours is on the GPU."""
    others = _processes(_handle(gpu))
    if not others:
        return []
    held = sum(used or 0 for _, used in others) >> 20
    return [f"Other processes on the GPU: {len(others)}, holding {held} MiB. Stop them for clean figures."]


def clock_mhz(gpu: Gpu) -> int | None:
    handle = _handle(gpu)
    clock: int | None = handle and ask("nvmlDeviceGetClockInfo", handle, 1)  # 1 is the multiprocessors' clock
    return clock


def throttling(gpu: Gpu) -> list[str]:
    handle = _handle(gpu)
    reasons = (handle and next(filter(None, (ask(call, handle) for call in _THROTTLE_CALLS)), None)) or 0
    return [f"The GPU was throttled by {cause}." for bit, cause in _THROTTLES.items() if reasons & bit]


class Watch:
    """Reads the GPU's clock and throttling while it works. Afterwards it is idle, and both say nothing."""

    def __init__(self, gpu: Gpu | None) -> None:
        self.gpu = gpu
        self.clocks_mhz: list[int] = []  # the median of each stretch of work
        self.warnings: list[str] = []

    @contextmanager
    def during(self) -> Iterator[None]:
        """One stretch of work. Start no process inside it, since a thread takes the readings."""
        if (gpu := self.gpu) is None:
            yield
            return
        clocks: list[int | None] = []
        done = threading.Event()

        def read() -> None:
            pause_s = _FIRST_READING_S
            while not done.wait(pause_s):
                clocks.append(clock_mhz(gpu))
                self.warnings = list(dict.fromkeys(self.warnings + throttling(gpu)))
                pause_s = _BETWEEN_READINGS_S

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()
        if known := [clock for clock in clocks if clock]:
            self.clocks_mhz.append(median_low(known))
