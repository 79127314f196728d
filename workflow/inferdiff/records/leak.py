"""What a case's growth of memory means."""

from typing import Literal

from msgspec import Struct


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
    inferences: int = 0  # how many were watched
    new_shapes: int = 0  # how many were tried
    bytes_per_new_shape: int = 0  # growth that does not come again with the same shape, so it is no leak
    not_counted: list[str] = []  # of `heap_bytes`, `threads` and `descriptors`, on a system that cannot tell
