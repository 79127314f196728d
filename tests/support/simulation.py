"""Replays recorded noise through the real stopping rule."""

import itertools
import json
import random
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

from inferdiff.records.comparison import RISK, Comparison
from inferdiff.records.timing import Process, Timing
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import sequential, stopping

_ROUND_S = 0.3


def noise_file(load):
    """The rounds of benchmarks/calibration.py on identical builds, in the order in which they ran."""
    return Path(__file__).with_name(f"noise_{load}.json")


def recording(done):
    """For each round its seconds, and each side's time in turns and pace in slices. The baseline's mean is 1."""
    pairs = sequential.shared(done.rounds, *done.versions, "latency")
    mean = fmean(sequential.seconds(own, "latency") for own, _ in pairs)
    sides = [[(sequential.seconds(one, "latency") / mean, one.pace or 1) for one in pair] for pair in pairs]
    return [[round(value, 4) for value in (done.wall_s / len(done.rounds), *own, *other)] for own, other in sides]


def process(latency_s, first_s=0.001, fresh=False, samples=None, pace=None):
    samples = samples or [latency_s]
    return Process(0.001, first_s, turns_s=[[sample] for sample in samples], cpu_s=sum(samples), fresh=fresh, pace=pace)


def timing(labels, rounds=(), wall_s=0):
    versions = dict.fromkeys(labels, SimpleNamespace(status="ok"))
    return Timing(
        versions=versions, schedule="inferences", rounds=list(rounds), budget_s=60, wall_s=wall_s, warnings=[],
        round_s=_ROUND_S / 2,
    )  # fmt: skip


def effort(comparisons=None, **tolerance):
    comparisons = comparisons or [Comparison("a", "b", ["latency", "latency_p99", "cpu_time"], ["latency"])]
    return SimpleNamespace(budget_s=60, tolerance=Tolerance(**tolerance), comparisons=comparisons, risk=RISK)


def trials(load, planted=1.0, luck=lambda chance: 1, every=1):
    """The judgement of latency in a trial from each round of the recording on. `luck` draws the speed of a start."""
    recorded, chance, planned = json.loads(noise_file(load).read_text()), random.Random(0), effort()
    for start in range(0, len(recorded), every):
        rounds, done = itertools.cycle(recorded[start:] + recorded[:start]), timing("ab")
        while stopping.next_round(done, planned):
            seconds, own, own_pace, other, other_pace = next(rounds)
            own, other = 0.01 * own * luck(chance), 0.01 * other * planted * luck(chance)
            done.rounds.append({"a": process(own, pace=own_pace), "b": process(other, pace=other_pace)})
            done.wall_s += seconds
        yield sequential.judge(done.rounds, "a", "b", "latency", planned.tolerance)
