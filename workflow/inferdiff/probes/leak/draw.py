"""The charts of growth."""

from collections.abc import Iterator

from inferdiff.probes.leak.record import Leak
from inferdiff.probes.pictures import CURVES, MOST_LINES, Picture, Shown, picture, thinned

_REPEATS = {"inferences": "Repeated inferences", "loads": "Repeated loads", "shapes": "New shapes"}


def pictures(shown: Shown) -> Iterator[Picture]:
    for unit, repeated in _REPEATS.items():
        curves = [
            (side.case.version, count, (snapshot.resident_bytes - snapshots[0][1].resident_bytes) / 1024)
            for side in thinned(shown.measured, MOST_LINES)
            if (snapshots := getattr(side.record(Leak, whole=False), unit, []))
            for count, snapshot in thinned(snapshots, 40)
        ]
        yield from picture("lines", f"{repeated}: growth of the memory in use", CURVES, curves, unit, "KiB")
