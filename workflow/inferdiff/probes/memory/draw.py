"""The charts of memory."""

from collections.abc import Iterator

from inferdiff import words
from inferdiff.probes.memory.record import Memory
from inferdiff.probes.pictures import CURVES, MIB, MOST_LINES, Cell, Picture, Shown, bars, picture, thinned


def pictures(shown: Shown) -> Iterator[Picture]:
    figures = [(case.version, case.peak_memory_bytes, case.peak_memory_interval_bytes) for case in shown.cases]
    yield from bars("Peak memory, with its 99% interval", figures, "MiB")
    yield from bars("GPU memory", [(case.version, case.gpu_memory_bytes, None) for case in shown.cases], "MiB")
    timeline: list[tuple[Cell, ...]] = []
    for side in thinned(shown.measured, MOST_LINES):
        for run in record.runs[:1] if (record := side.record(Memory)) else ():
            points: list[tuple[float, int, str | None]] = [(*point, None) for point in thinned(run.timeline, 80)]
            points += [(end.time_s, end.resident_bytes, words.PHASES[phase]) for phase, end in run.phases.items()]
            points.sort(key=lambda point: point[0])
            timeline += [(side.case.version, seconds, used / MIB, phase) for seconds, used, phase in points]
    yield from picture("timeline", "Resident memory over time", [*CURVES, "phase"], timeline, "seconds", "MiB")
