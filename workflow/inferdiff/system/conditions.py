"""What else went on during a timing, and so what makes its figures suspect."""

import time

from inferdiff.system import OS, machine


class Conditions:
    def __init__(self) -> None:
        self.started, self.cpu, self.swapped = time.monotonic(), OS.cpu_use(), OS.swapped_bytes()

    def warnings(self, threads: int, major_faults: int) -> list[str]:
        before, after = self.cpu or (0, 0, 0), OS.cpu_use() or (0, 0, 0)
        busy_s, stolen_s, own_s = (late - early for early, late in zip(before, after, strict=True))
        others, stolen = (busy_s - own_s) / max(time.monotonic() - self.started, 1), stolen_s / max(busy_s, 1)
        swapped = OS.swapped_bytes() - self.swapped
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
