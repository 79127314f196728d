"""Replays recorded noise through the real stopping rule."""

import json
import random
from pathlib import Path

from inferdiff.records.timing import Process
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import sequential

# Rounds of two identical builds, from benchmarks/calibration.py: load, first inference and latency of each.
NOISE = Path(__file__).with_name("noise.json")
_ROUNDS_IN_BUDGET = 55
_STRETCH = 5  # neighbouring rounds stay together, as slow spells last


def _process(load_s, first_s, latency_s, factor):
    return Process(load_s, first_s * factor, turns_s=[[latency_s * factor]])


def trials(count, planted=1.0, latency_tolerance=0.05, seed=0):
    """For each trial: the verdict of each aspect, and the interval of latency."""
    recorded, chance, tolerance = (
        json.loads(NOISE.read_text()),
        random.Random(seed),
        Tolerance(latency=latency_tolerance),
    )
    for _ in range(count):
        rounds = []
        while len(rounds) < _ROUNDS_IN_BUDGET and sequential.next_round(rounds, ["a", "b"], [("a", "b")], tolerance):
            if len(rounds) % _STRETCH == 0:
                start = chance.randrange(len(recorded))
            first, second = recorded[(start + len(rounds)) % len(recorded)]
            rounds.append({"a": _process(*first, 1), "b": _process(*second, planted)})
        found = {aspect: sequential.estimate(rounds, "a", "b", aspect) for aspect in sequential.TIME_ASPECTS}
        yield (
            {aspect: sequential.time_verdict(one, aspect, tolerance) for aspect, one in found.items()},
            found["latency"].interval,
        )
