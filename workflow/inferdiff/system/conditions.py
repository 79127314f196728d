"""What else went on during a timing, and so what makes its figures suspect."""

import os
import time

import psutil

from inferdiff.system import OS, machine


def _own_cpu_s() -> float:
    return sum(os.times()[:4])  # with that of children that have ended


class Conditions:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.cpu = psutil.cpu_times(percpu=True)
        self.own_s = _own_cpu_s()
        self.swap = psutil.swap_memory()

    def warnings(self, threads: int, major_faults: int) -> list[str]:
        wall_s = time.monotonic() - self.started
        allowed = OS.allowed_cores()
        pairs = [
            pair
            for core, pair in enumerate(zip(self.cpu, psutil.cpu_times(percpu=True), strict=False))
            if core in allowed
        ]
        busy_s = sum(b.user + b.nice + b.system - a.user - a.nice - a.system for a, b in pairs)
        stolen = sum(b.steal - a.steal for a, b in pairs) / max(busy_s, 1)
        others = (busy_s - (_own_cpu_s() - self.own_s)) / max(wall_s, 1)
        swap = psutil.swap_memory()
        swapped = swap.sin + swap.sout - self.swap.sin - self.swap.sout
        return describe(threads, machine.cores(), OS.cpu_quota(), others, stolen, swapped, major_faults)


def describe(
    threads: int,
    cores: int,
    quota: float | None,
    others: float,
    stolen: float,
    swapped_bytes: int,
    major_faults: int,
) -> list[str]:
    checks = (
        (
            swapped_bytes > 16 * machine.MIB,
            f"The machine swapped {swapped_bytes >> 20} MiB. Free some memory.",
        ),
        (major_faults > 50, f"Steady inferences waited for the disk {major_faults} times. Free some memory."),
        (stolen > 0.05, f"The hypervisor took {stolen:.0%} of the CPU time."),
        (others > max(0.5, cores / 4), f"Other programs kept {others:.1f} of {cores} cores busy."),
        (threads > cores, f"{threads} threads ran on {cores} cores. Lower `threads`."),
        (
            quota is not None and quota < min(threads, cores),
            f"A CPU quota of {quota or 0:g} cores paused the threads.",
        ),
    )
    return [text for happened, text in checks if happened]
