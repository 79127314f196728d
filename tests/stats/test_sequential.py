import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.records.comparison import pairs
from inferdiff.records.timing import Process
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import sequential
from inferdiff.stats.sequential import Estimate
from support import simulation


def test_identical_builds_raise_an_alarm_in_at_most_one_report_in_a_hundred():
    verdicts = [found for found, _ in simulation.trials(2000)]
    reports = [verdicts[at : at + 20] for at in range(0, len(verdicts), 20)]
    assert sum(any({"regressed", "improved"} & set(one.values()) for one in report) for report in reports) <= 1
    assert sum(one["latency"] == "same" for one in verdicts) >= 0.9 * len(verdicts)


@pytest.mark.parametrize(
    ("planted", "tolerance", "least", "most"), [(1.10, 0.05, 0.95, 1), (1.03, 0.01, 0.9, 1), (1.03, 0.05, 0, 0.05)]
)
def test_a_slowdown_is_found_only_beyond_the_tolerance_and_its_interval_holds(planted, tolerance, least, most):
    found = list(simulation.trials(400, planted, tolerance))
    assert least <= sum(one["latency"] == "regressed" for one, _ in found) / len(found) <= most
    assert sum(not low <= planted <= high for _, (low, high) in found) <= 2


def test_looking_after_every_round_does_not_inflate_the_misses():
    chance, misses = random.Random(1), 0
    for _ in range(3000):
        logs = [chance.gauss(0, 0.2) for _ in range(25)]
        misses += any(not low < 1 < high for low, high in (sequential.interval(logs[:n]) for n in range(3, 26)))
    assert misses <= 7  # 3 are expected at most; a plain 99.9% interval at each look gives about 25


@pytest.mark.parametrize(
    ("ratio", "interval", "floor", "verdict"),
    [
        (1.08, (1.01, 1.15), 0, "regressed"),
        (1.08, (0.99, 1.17), 0, "inconclusive"),
        (1.03, (1.02, 1.04), 0, "same"),
        (1.03, (1.01, 1.06), 0, "inconclusive"),
        (0.90, (0.85, 0.99), 0, "improved"),
        (2.00, (1.90, 2.10), 0.005, "same"),
        (9.00, None, 0, "inconclusive"),
    ],
)
def test_the_verdict_follows_the_interval_the_tolerance_and_the_floor(ratio, interval, floor, verdict):
    assert sequential.verdict(Estimate(ratio, interval, 0.002, 9), 0.05, floor) == verdict


@given(st.lists(st.floats(-0.3, 0.3), min_size=3, max_size=30))
def test_swapping_the_versions_swaps_the_verdict(logs):
    def judge(values):
        return sequential.verdict(
            Estimate(math.exp(sum(values) / len(values)), sequential.interval(values), 1, 0), 0.05
        )

    mirror = {"regressed": "improved", "improved": "regressed"}
    assert judge([-one for one in logs]) == mirror.get(judge(logs), judge(logs))


def test_warm_up_is_dropped_and_the_next_process_runs_past_it():
    process = Process(0, 1, [3.0], [[3.0]] * 10 + [[1.0]] * 20)
    first, next_warm_up = sequential.warm_up(process)
    assert 9 <= first <= 10
    assert next_warm_up > 20
    assert sequential.warm_up(Process(0, 1, [1.0], [[1.0]] * 30)) == (0, 1)


def test_the_last_rounds_of_a_budget_go_to_what_looks_like_a_regression():
    def process(first_s, latency_s):
        return Process(1, first_s, turns_s=[[latency_s]])

    def wanted(first_s, rounds_left):
        rounds = [
            {"a": process(1, 1), "b": process(1, noise), "c": process(first_s * noise, 1)} for noise in (0.8, 1, 1.25)
        ]
        return sequential.next_round(rounds, list("abc"), [("a", "b"), ("a", "c")], Tolerance(), rounds_left)

    assert wanted(2, rounds_left=2) == {"a": False, "c": False}
    assert wanted(2, rounds_left=20) == wanted(1, rounds_left=2) == wanted(0.5, 2) == dict.fromkeys("abc", True)


def test_each_version_meets_the_one_before_and_the_baseline():
    assert pairs("abcd") == [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d"), ("a", "d")]
