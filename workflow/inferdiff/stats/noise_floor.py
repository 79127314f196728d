"""Whether a difference between two versions is within what harmless changes do to one of them.

Each class holds one difference and the baseline's movements so far. It keeps figures only, and none of the tensors.
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inferdiff.stats import parts, tensors

# A few trials show less than the whole of a model's movement. Its largest error varies more than its typical one.
_LARGEST_MARGIN = 3
_TYPICAL_MARGIN = 2
_MOST_PLACES = 1 << 14  # of each block
_TRIALS_TO_ESTIMATE = 8
_FIGURES, _SLACK = 4, 0.05  # of an outline, beside its sizes; the last three lie between -2 and 2


class Sizes:
    """Whether magnitudes differ by no more than the baseline's own move."""

    def __init__(self, drift: parts.Drift, rtol: float, atol: float) -> None:
        self.rtol, self.allowed = rtol, atol + rtol * drift.scale
        self.error, self.spread, self.gain = drift.error, drift.spread, drift.gain
        self.small_parts = parts.small_parts(drift, rtol, atol)
        self.moved = self.moved_spread = self.moved_gain = 0.0
        self.moved_parts = [0.0] * len(self.small_parts)

    def add(self, movement: parts.Drift) -> None:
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


class Places:
    """Whether the values that differ are those that move in the baseline. A near tie excuses only itself."""

    def __init__(self, drift: parts.Drift, allowed: float, holds_ids: bool) -> None:
        self.blocks = []
        for _, _, signed in drift.differences():
            error = np.abs(signed).ravel()
            places = np.flatnonzero(error > allowed)
            places = places[:: len(places) // _MOST_PLACES + 1].astype(np.int32)
            least = np.zeros(len(places)) if holds_ids else error[places] / _LARGEST_MARGIN
            self.blocks.append((places, least.astype(np.float32), np.zeros(len(places), np.int8)))
        self.trials = self.moved = 0

    def add(self, movement: parts.Drift) -> None:
        self.trials, self.moved = self.trials + 1, max(self.moved, movement.changed)
        for (places, least, times), (_, _, error) in zip(self.blocks, movement.differences(), strict=True):
            times += np.abs(error.ravel()[places]) > least

    def covers(self) -> bool:
        """The places that moved in only one trial say how many more a further trial would move."""
        times = np.concatenate([times for _, _, times in self.blocks])
        expected = _LARGEST_MARGIN * (times == 1).sum() + len(times) // 500
        return bool((times == 0).sum() <= expected * (self.trials >= _TRIALS_TO_ESTIMATE))


class Novelty:
    """Whether the ids that differ are those that the baseline gives there. At a near tie, not any id will do."""

    def __init__(self, expected: NDArray[Any], found: NDArray[Any]) -> None:
        self.stride = int((expected != found).sum()) // _MOST_PLACES + 1
        self.hits = dict.fromkeys(self._changes(expected, found), 0)  # in how many trials the baseline gave it
        self.trials = 0
        self.slight: list[set[tuple[int, int]]] = []
        self.times: Counter[tuple[int, int]] = Counter()

    def _changes(self, before: NDArray[Any], after: NDArray[Any]) -> set[tuple[int, int]]:
        places = np.flatnonzero(before != after)
        places = places[places % self.stride == 0][: 16 * _MOST_PLACES]
        return set(zip(places.tolist(), after.flat[places].tolist(), strict=True))

    def add(self, still: NDArray[Any], moved: NDArray[Any], is_slight: bool) -> None:
        changes = self._changes(still, moved)
        self.trials += 1
        for change in changes & self.hits.keys():
            self.hits[change] += 1
        if is_slight:
            self.slight.append(changes)
            self.times.update(changes)

    def covers(self) -> bool:
        """A candidate may be as new to the trials as each is to the others. Ids that came once hint at more."""
        novel = (sum(self.times[change] == 1 for change in trial) for trial in self.slight)
        expected = _TYPICAL_MARGIN * max(novel) if len(self.slight) >= _TRIALS_TO_ESTIMATE else 0
        hits = Counter(self.hits.values())
        expected += _LARGEST_MARGIN * hits[1] * (self.trials >= _TRIALS_TO_ESTIMATE)
        return hits[0] <= expected + len(self.hits) // 500


def _displacement(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """How many ranks an id moved at most, in the vectors that name no id twice. A new id comes from past the end."""
    most = 0.0
    for before, after in tensors.vectors(expected, found):
        length: int = before.shape[1]
        for at in np.flatnonzero((before != after).any(1) & np.diff(np.sort(before, axis=1), axis=1).all(1)):
            ranks: dict[int, int] = {one: rank for rank, one in enumerate(before[at].tolist())}
            ids = after[at].tolist()
            if len(set(ids)) < length:
                return np.inf
            most = max(most, *(abs(ranks.get(one, length) - rank) for rank, one in enumerate(ids)))
    return most


class Outline:
    """For an output whose shape depends on its values, as a voice's length does: its sizes, and a few figures."""

    def __init__(self, expected: NDArray[Any], found: NDArray[Any], rtol: float) -> None:
        self.change = self._change(expected, found)
        self.rtol, self.moved, self.moved_values = rtol, np.zeros_like(self.change), 0

    @staticmethod
    def _change(before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.float64]:
        """The sizes and the loudness as logarithms; then the offset, the roughness, and how often it rises."""

        def outline(array: NDArray[Any]) -> NDArray[np.float64]:
            values, count = array.ravel().astype(np.float64), max(array.size, 1)
            steps, loudness = np.diff(values), np.sqrt(np.square(values).sum() / count) + 1e-30
            figures = values.sum() / count / loudness, np.sqrt(np.square(steps).sum() / count) / loudness
            return np.array([*np.log([*np.add(array.shape, 1), loudness]), *figures, np.sign(steps).sum() / count])

        return np.abs(outline(after) - outline(before))

    def add(self, still: NDArray[Any], moved: NDArray[Any]) -> None:
        if still.ndim == moved.ndim == len(self.change) - _FIGURES:
            self.moved = np.fmax(self.moved, self._change(still, moved))
            self.moved_values = max(self.moved_values, abs(moved.size - still.size))

    def covers(self) -> bool:
        allowed = _LARGEST_MARGIN * self.moved
        allowed[-_FIGURES] += self.rtol
        allowed[1 - _FIGURES :] += _SLACK
        return self.moved_values > 0 and bool((self.change <= allowed).all())


class NoiseFloor:
    """Judges values by their places and by their sizes or novelty, and a changed shape by its outline."""

    def __init__(
        self, expected: NDArray[Any], found: NDArray[Any], rtol: float, atol: float, holds_ids: bool, is_random: bool
    ) -> None:
        """A random model draws other noise in each trial, so its magnitudes move in other places."""
        self.shape, self.rtol, self.outline = expected.shape, rtol, Outline(expected, found, rtol)
        self.sizes: Sizes | None = None
        self.places: Places | None = None
        self.novelty: Novelty | None = None
        self.keeps_shape, self.spread = expected.shape == found.shape, np.inf
        self.displacement = self.moved_ranks = 0.0
        self.trials = self.trials_in_shape = 0
        if self.keeps_shape:
            drift = parts.Drift(expected, found, rtol)
            self.spread, allowed = drift.spread, 0.0
            if holds_ids:
                self.displacement, self.novelty = _displacement(expected, found), Novelty(expected, found)
            else:
                self.sizes = Sizes(drift, rtol, atol)
                allowed = min([self.sizes.allowed, *(part.allowed for part in self.sizes.small_parts)])
            self.places = Places(drift, allowed, holds_ids) if holds_ids or not is_random else None

    def add(self, still: NDArray[Any], moved: NDArray[Any], is_slight: bool, is_aligned: bool = True) -> None:
        """Only a slight change says how large an error may be. A larger one shows where the near ties are.

        A random model's trial is no longer aligned once it has drawn another amount of noise.
        """
        if is_slight or not self.keeps_shape:
            self.outline.add(still, moved)
            self.trials += 1
            self.trials_in_shape += still.shape == moved.shape
        if not (self.keeps_shape and is_aligned and still.shape == moved.shape == self.shape):
            return
        movement = parts.Drift(still, moved, self.rtol)
        if movement.changed_finiteness:
            return
        if self.sizes and is_slight:
            self.sizes.add(movement)
        if self.places:
            self.places.add(movement)
        if self.novelty:
            self.novelty.add(still, moved, is_slight)
        if self.displacement:
            self.moved_ranks = max(self.moved_ranks, _displacement(still, moved))

    @property
    def is_by_outline(self) -> bool:
        """Two outputs of one shape may be as unlike as any others, if the baseline hardly ever keeps its shape."""
        return not self.keeps_shape or (self.trials >= 4 and 4 * self.trials_in_shape < self.trials)

    def covers_sizes(self) -> bool:
        """For ids, their values."""
        judge = self.sizes or self.novelty
        return self.outline.covers() if self.is_by_outline or not judge else judge.covers()

    @property
    def is_promising(self) -> bool:
        return bool(self.novelty.times) if self.novelty else self.covers_sizes()

    def covers(self) -> bool:
        in_place = (not self.places or self.places.covers()) and self.displacement <= _LARGEST_MARGIN * self.moved_ranks
        return self.covers_sizes() and (self.is_by_outline or in_place)

    @property
    def moved(self) -> float:
        """The largest movement, or for ids and shapes the number of values."""
        if self.is_by_outline:
            return self.outline.moved_values
        return self.sizes.moved if self.sizes else self.places.moved if self.places else 0
