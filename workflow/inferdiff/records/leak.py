"""What the leak probe measured, and what that means."""

from typing import Literal

from msgspec import Struct

from inferdiff.records.measurement import Measurement, Snapshot

Series = list[tuple[int, Snapshot]]  # after so many repeats, and a trim


class Leak(Measurement, kw_only=True):
    imported: Snapshot | None = None
    released: Snapshot | None = None
    trimmed: Snapshot | None = None
    inferences: Series = []
    loads: Series = []
    shapes: Series = []  # by the number of different shapes so far, while each was new


class Retention(Struct):
    libraries_bytes: int
    allocator_bytes: int
    heap_bytes: int
    other_bytes: int


class LeakResult(Struct):
    verdict: Literal["leak", "retained", "none", "inconclusive"]
    bytes_per_inference: int = 0
    bytes_per_load: int = 0
    retained_bytes: int = 0
    retained: Retention | None = None
    other_rates: dict[str, float] = {}  # such as `descriptors_per_load`
    detectable_bytes_per_inference: int | None = None
    detectable_bytes_per_load: int | None = None
    new_shapes: int = 0  # how many were tried
    bytes_per_new_shape: int = 0  # growth that does not come again with the same shape, so it is no leak
