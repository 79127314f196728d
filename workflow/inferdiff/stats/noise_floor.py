"""Whether a difference between two versions is within what harmless changes do to one of them."""

from inferdiff.stats import parts

# A few trials show less than the whole of a model's movement. Its largest error varies more than its typical one.
_LARGEST_MARGIN = 3
_TYPICAL_MARGIN = 2


class NoiseFloor:
    """One difference, and the largest movement so far. It keeps figures only, and none of the tensors."""

    def __init__(self, drift: parts.Drift, rtol: float, atol: float) -> None:
        self.rtol, self.allowed = rtol, atol + rtol * drift.scale
        self.error, self.spread, self.gain = drift.error, drift.spread, drift.gain
        self.small_parts = parts.small_parts(drift, rtol, atol)
        self.moved = self.moved_spread = self.moved_gain = 0.0
        self.moved_parts = [0.0] * len(self.small_parts)

    def add(self, movement: parts.Drift) -> None:
        if movement.changed_finiteness:
            return
        self.moved = max(self.moved, movement.error)
        self.moved_spread = max(self.moved_spread, movement.spread)
        self.moved_gain = max(self.moved_gain, movement.gain)
        for at, part in enumerate(self.small_parts):
            self.moved_parts[at] = max(self.moved_parts[at], float(movement.parts()[part.axis][2][part.indices].max()))

    def covers(self, largest: float = _LARGEST_MARGIN, typical: float = _TYPICAL_MARGIN) -> bool:
        """Noise does not scale all values alike, and what moves large values says nothing of the small parts."""
        return (
            self.moved > 0
            and self.error <= self.allowed + largest * self.moved
            and self.spread <= self.rtol + typical * self.moved_spread
            and self.gain <= self.rtol + max(largest * self.moved_gain, self.moved_spread / 2)
            and all(
                part.error <= part.allowed + largest * moved
                for part, moved in zip(self.small_parts, self.moved_parts, strict=True)
            )
        )
