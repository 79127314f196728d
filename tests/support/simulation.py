"""Replays recorded noise through the real stopping rule."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

from inferdiff.records.comparison import RISK, Comparison
from inferdiff.records.timing import Process, Timing
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import sequential, stopping

# For each trial of two identical builds in benchmarks/calibration.py, the ratio of latency in each round.
NOISE = Path(__file__).with_name("noise.json")
_ROUND_S = 0.3
_STRETCH = 5  # neighbouring rounds stay together, as slow spells last


def process(latency_s, first_s=0.001, fresh=False, samples=None):
    samples = samples or [latency_s]
    return Process(0.001, first_s, turns_s=[[sample] for sample in samples], cpu_s=sum(samples), fresh=fresh)


def timing(labels, rounds=(), wall_s=0):
    versions = dict.fromkeys(labels, SimpleNamespace(status="ok"))
    return Timing(
        versions=versions, schedule="inferences", rounds=list(rounds), budget_s=60, wall_s=wall_s, warnings=[],
        round_s=_ROUND_S / 2,
    )  # fmt: skip


def effort(comparisons=None, **tolerance):
    comparisons = comparisons or [Comparison("a", "b", ["latency", "latency_p99", "cpu_time"], ["latency"])]
    return SimpleNamespace(budget_s=60, tolerance=Tolerance(**tolerance), comparisons=comparisons, risk=RISK)


def trials(count, planted=1.0, latency_tolerance=0.05, seed=0):
    """The judgement of latency in each trial."""
    recorded, chance = json.loads(NOISE.read_text()), random.Random(seed)
    planned = effort(latency=latency_tolerance)
    for _ in range(count):
        # A short recording would repeat its own mean, so each round swaps the two sides at random.
        ratios, done = chance.choice(recorded), timing("ab")
        while stopping.next_round(done, planned):
            for _ in range(1 + len(done.rounds) // 12):
                if len(done.rounds) % _STRETCH == 0:
                    start = chance.randrange(len(ratios))
                ratio = ratios[(start + len(done.rounds)) % len(ratios)] ** chance.choice((1, -1))
                done.rounds.append({"a": process(0.01), "b": process(0.01 * ratio * planted)})
                done.wall_s += _ROUND_S
        yield sequential.judge(done.rounds, "a", "b", "latency", planned.tolerance)
