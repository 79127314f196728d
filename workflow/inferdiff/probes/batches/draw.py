"""The chart of the sweep."""

from collections.abc import Iterator

from inferdiff.probes.pictures import CURVES, MIB, MOST_LINES, Picture, Shown, picture, thinned


def pictures(shown: Shown) -> Iterator[Picture]:
    gpu = any(batch.gpu_memory_bytes for case in shown.cases for batch in case.batches)
    rows = [
        (case.version, batch.size, used / MIB)
        for case in thinned(shown.cases, MOST_LINES)
        for batch in case.batches
        if (used := batch.gpu_memory_bytes if gpu else batch.peak_memory_bytes)
    ]
    return picture("points", f"{'GPU' if gpu else 'Peak'} memory against batch size", CURVES, rows, "batch", "MiB")
