"""What the memory probe stores."""

from msgspec import Struct

from inferdiff.records.measurement import Measurement, Snapshot
from inferdiff.records.names import Phase


class MemoryRun(Struct):
    phases: dict[Phase, Snapshot]
    timeline: list[tuple[float, int]]  # seconds and resident bytes
    library_bytes: int = 0  # resident, in the steady state

    @property
    def peak_bytes(self) -> int:
        return max(phase.peak_bytes for phase in self.phases.values())

    @property
    def gpu_peak_bytes(self) -> int | None:
        peaks = [phase.gpu_peak_bytes for phase in self.phases.values() if phase.gpu_peak_bytes is not None]
        return max(peaks, default=None)


class Memory(Measurement, kw_only=True):
    runs: list[MemoryRun] = []
