"""Whether two versions of a random model draw an output from one distribution."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from inferdiff.stats import parts, tensors
from inferdiff.stats.tensors import Allowance

Answer = Literal["same", "differs", "open"]
_PLACES = 128  # spread evenly, and as many where the two versions were furthest apart
_SPILL = 0.03  # A value near zero may be off by this share of what the largest is allowed.
# Standard errors. The first is so many because a run tests up to a million figures.
_CERTAIN, _SUSPECT, _LIKELY = 6, 4.5, 3.3
LARGEST_UNSEEN_GAIN = 0.15
_LINED_UP = 0.3  # Draws with the same seed are this much closer than others.
_LEAST_LINED_UP = 64  # values, so that they are not that close by chance
_LEAST_DISTINCT, _MATCHING = 6, 0.01
_LEAST_DRAWS_OF_IDS = 32
_WHOLE = ("root mean square", "mean", "roughness", "number of NaN and infinities", "spread", "largest spread", "rank")


def _z(a: NDArray[Any], b: NDArray[Any], margin: Any) -> NDArray[Any]:
    """The statistic of a permutation test. Unlike Student's, it holds for labels and for heavy tails."""
    beyond = np.maximum(np.abs(a.mean(0) - b.mean(0)) - margin, 0)
    return np.asarray(beyond / (np.concatenate([a, b]).std(0, ddof=1) * (2 / len(a)) ** 0.5 + 1e-300))


class Draws:
    """Figures on each draw of one output: some on the whole of it, its dimensions, and some of its values."""

    def __init__(self, name: str, expected: NDArray[Any], found: NDArray[Any], allowed: Allowance) -> None:
        self.name, self.expected, self.allowance = name, expected, allowed
        self.holds_ids, (self.rtol, self.atol) = allowed.holds_ids(name, expected), allowed.bounds(name, expected)
        self.last, self.unequal_pairs, self.keeps_shape = expected, 0, expected.shape == found.shape
        self.least_mask = parts.least_mask(np.atleast_1d(expected))
        self.baseline_varies = False
        self.sides: tuple[list[NDArray[Any]], list[NDArray[Any]]] = ([], [])
        distances = self._distances(found)
        worst = np.argsort(-distances, kind="stable")[:_PLACES]
        self.places = np.union1d(worst, np.arange(0, len(distances), len(distances) // _PLACES + 1))
        self.whole = len(_WHOLE) + expected.ndim
        self.observed = [self._figures(side) for side in (expected, found)]
        holds_ids = self.holds_ids
        whole = 0 if holds_ids else self.atol + self.rtol * np.abs(self._numbers(expected)).max(initial=0)
        at_places = np.zeros(len(self.places)) if holds_ids else self._allowed()[self.places]
        self.margins = np.array([*[whole] * 3, 0, *[float(not holds_ids)] * 2, 0, *[0] * expected.ndim, *at_places])

    def _numbers(self, array: NDArray[Any]) -> NDArray[np.float64]:
        if array.dtype.kind not in "fiub":
            return np.zeros(array.size)
        values = array.ravel().astype(np.float64)
        return np.where(np.abs(values) < self.least_mask, values, 0)

    def _allowed(self) -> NDArray[np.float64]:
        sizes = np.abs(self._numbers(self.expected))
        return np.asarray(self.atol + self.rtol * (sizes + _SPILL * sizes.max(initial=0)) + 1e-30)

    def _distances(self, array: NDArray[Any]) -> NDArray[np.float64]:
        """From the baseline's first output, as multiples of what is allowed. Another shape is cut or repeated."""
        if self.holds_ids:
            return np.asarray(np.resize(array, self.expected.size) != self.expected.ravel(), np.float64)
        errors = np.resize(self._numbers(array), self.expected.size) - self._numbers(self.expected)
        return np.asarray(np.abs(errors) / self._allowed())

    def _figures(self, array: NDArray[Any]) -> NDArray[np.float64]:
        def root_mean_square(values: NDArray[Any]) -> float:
            return float(np.sqrt(np.square(values).sum() / max(values.size, 1)))

        values, distances = self._numbers(array), self._distances(array)
        lost = (~np.isfinite(array)).sum() if array.dtype.kind == "f" else 0
        whole = [root_mean_square(values), values.sum() / max(values.size, 1), root_mean_square(np.diff(values)), lost]
        whole += [root_mean_square(distances), distances.max(initial=0), array.ndim]
        some = distances if self.holds_ids else np.resize(values, self.expected.size)
        return np.array([*whole, *(array.shape + (0,) * self.expected.ndim)[: self.expected.ndim], *some[self.places]])

    def add(self, side: int, array: NDArray[Any]) -> None:
        """A draw of the baseline (0) comes before the candidate's (1) that it is paired with."""

        def differs_from(other: NDArray[Any]) -> bool:
            return not tensors.agree(tensors.compare({self.name: other}, {self.name: array}, self.allowance))

        if side:
            self.unequal_pairs += differs_from(self.last)
        else:
            self.last, self.baseline_varies = array, self.baseline_varies or differs_from(self.expected)
        self.keeps_shape &= array.shape == self.expected.shape
        self.sides[side].append(self._figures(array))

    @property
    def varies_between_calls(self) -> bool:
        return self.baseline_varies and bool((np.ptp(self.sides[0], axis=0) > self.margins).any())

    def forget(self) -> None:
        self.sides, self.unequal_pairs = ([], []), 0

    @property
    def count(self) -> int:
        return min(map(len, self.sides))

    def _arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return np.array(self.sides[0][: self.count]), np.array(self.sides[1][: self.count])

    def _is_lined_up(self) -> bool:
        """Whether both versions draw the same noise from the same seed."""
        for a, b in zip(*(side[:, : self.whole].T for side in self._arrays()), strict=True):
            # A length or a loudness that matches in every pair shows it, however wrong the values are.
            if len(set(a)) >= _LEAST_DISTINCT and np.abs(a - b).max() < _MATCHING * a.std():
                return True
        a, b = (side[:, self.whole :] for side in self._arrays())
        varying = a.std(0) > self.margins[self.whole :]
        a, b = a[:, varying], b[:, varying]
        return a.size >= _LEAST_LINED_UP and bool(
            np.abs(a - b).mean() < _LINED_UP * np.abs(a - np.roll(b, 1, 0)).mean()
        )

    def _is_plausible(self) -> bool:
        """Whether the baseline could have drawn the output that was found to differ."""
        own = np.array([self.observed[0], *self.sides[0]])[:, : self.whole]
        reach, found = np.ptp(own, axis=0) + self.margins[: self.whole], self.observed[1][: self.whole]
        return bool(((own.min(0) - reach <= found) & (found <= own.max(0) + reach)).all())

    def _distances_in_errors(self) -> NDArray[Any]:
        """Of each figure's mean, and then of how far each strays from that."""
        a, b = self._arrays()
        middle = (a.mean(0) + b.mean(0)) / 2
        return np.concatenate([_z(a, b, self.margins), _z(np.abs(a - middle), np.abs(b - middle), self.margins)])

    def answer(self) -> Answer:
        """`same` says only that nothing speaks against it. `gain` says whether there were enough draws."""
        if not self.baseline_varies:
            return "differs" if self.unequal_pairs >= self.count else "open"
        z = self._distances_in_errors().max()
        # Where rounding can change a length, it changes how much noise is drawn, and all the draws after that.
        excused = 0 if self.keeps_shape else self.count / 2
        if z > _CERTAIN or (self._is_lined_up() and self.unequal_pairs > excused):
            return "differs"
        # With few draws, even sides that are wholly apart reach no more than the square root of their number.
        is_suspect = z > min(_SUSPECT, 0.85 * (2 * self.count - 1) ** 0.5)
        too_few = self.holds_ids and self.count < _LEAST_DRAWS_OF_IDS
        return "open" if is_suspect or too_few or not self._is_plausible() else "same"

    def shift(self) -> str | None:
        """A phrase on the figure that tells the two distributions apart, if one does."""
        a, b = self._arrays()
        z = self._distances_in_errors()
        if not self.baseline_varies or self._is_lined_up() or z.max() <= _CERTAIN:
            return None
        at = int((z > _CERTAIN).argmax())
        if self.holds_ids or at >= self.whole or 2 <= at < len(_WHOLE):
            return f"takes other values over {self.count} random draws"
        name = _WHOLE[at] if at < len(_WHOLE) else f"dimension {at - len(_WHOLE)}"
        return f"has a {name} of {b[:, at].mean():.3g} in place of {a[:, at].mean():.3g} over {self.count} random draws"


def gain(output: list[Draws]) -> tuple[Answer, float]:
    """Whether one output, over all its inferences, has grown or shrunk; and by what factor."""
    count = min(draws.count for draws in output)
    sizes = np.array([[[figures[0] for figures in side[:count]] for side in draws.sides] for draws in output])
    a, b = ((sizes + 1e-30) / (sizes + 1e-30).mean((1, 2), keepdims=True)).mean(0)
    factor = float(b.mean() / a.mean())
    if output[0].holds_ids or not any(draws.unequal_pairs for draws in output):
        return "same", factor
    if _z(a, b, output[0].rtol) > _CERTAIN:
        return "differs", factor
    error = ((a.var(ddof=1) + b.var(ddof=1)) / count) ** 0.5
    return "same" if abs(b.mean() - a.mean()) + _LIKELY * error < LARGEST_UNSEEN_GAIN else "open", factor
