import numpy as np
import pytest

from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import distributions, tensors

SIGNAL = np.random.default_rng(0).normal(size=200)
MODELS = {
    "a voice of varying length": lambda random: (
        random.lognormal(0, 0.1) * random.normal(size=random.integers(300, 400))
    ),
    "a signal with noise": lambda random: SIGNAL + random.normal(size=200),
    "one number": lambda random: random.normal(size=1),
    "heavy tails": lambda random: SIGNAL + 0.1 * random.standard_t(3, size=200),
}


def answer(baseline, candidate, seed):
    random = np.random.default_rng(seed)
    draws = distributions.Draws("y", baseline(random), candidate(random), tensors.allowance(Tolerance()))
    for count in 2 ** np.arange(3, 13):
        while draws.count < count:
            draws.add(0, baseline(random))
            draws.add(1, candidate(random))
        answers = {draws.answer(), distributions.gain([draws])[0]}
        if "differs" in answers or answers == {"same"}:
            return min(answers)
    return "open"


@pytest.mark.parametrize("model", MODELS)
def test_one_distribution_is_the_same_and_one_that_is_scaled_by_1_2_differs(model):
    draw = MODELS[model]
    seeds = range(2 if model == "one number" else 8)
    assert {answer(draw, draw, seed) for seed in seeds} == {"same"}
    assert {answer(draw, lambda random: 1.2 * draw(random), seed) for seed in seeds} == {"differs"}


def test_labels_are_compared_by_how_often_they_come():
    def label(share):
        return lambda random: np.array([int(random.random() < share)])

    assert {answer(label(0.3), label(0.3), seed) for seed in range(20)} == {"same"}
    assert {answer(label(0.1), label(1), seed) for seed in range(5)} == {"differs"}


def test_a_seeded_voice_that_plays_backwards_differs():
    def voice(seed):
        random = np.random.default_rng(seed)
        return random.normal(size=random.integers(300, 400))

    draws = distributions.Draws("y", voice(0), voice(0)[::-1], tensors.allowance(Tolerance()))
    for seed in range(1, 9):
        draws.add(0, voice(seed))
        draws.add(1, voice(seed)[::-1])
    assert draws.answer() == "differs"
