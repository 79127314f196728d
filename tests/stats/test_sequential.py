import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff.records.comparison import RISK, Comparison, pairs
from inferdiff.records.timing import Process
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals, sequential, stopping
from inferdiff.stats.intervals import Estimate
from support import simulation
from support.simulation import effort, process, timing


def test_identical_builds_raise_no_alarm_and_are_decided():
    found = list(simulation.trials(400))
    assert not {"regressed", "improved"} & {judged.verdict for judged in found}
    assert sum(judged.no_worse for judged in found) >= 0.95 * len(found)


@pytest.mark.parametrize(("planted", "least", "most"), [(1.10, 0.95, 1), (1.02, 0, 0.01)])
def test_a_slowdown_is_found_only_beyond_the_tolerance_and_its_interval_holds(planted, least, most):
    found = list(simulation.trials(200, planted))
    assert least <= sum(judged.verdict == "regressed" for judged in found) / len(found) <= most
    assert sum(not judged.estimate.interval[0] <= planted <= judged.estimate.interval[1] for judged in found) <= 1


def test_looking_after_every_round_does_not_inflate_the_misses():
    chance, misses = random.Random(1), 0
    for _ in range(2000):
        logs = [chance.gauss(0, 0.2) for _ in range(25)]
        looks = filter(None, (intervals.sequence(logs[:count], RISK) for count in range(2, 26)))
        misses += any(not low < 1 < high for low, high in looks)
    assert misses <= 5  # 2 are expected at most; a plain 99.9% interval at each look gives about 17


@pytest.mark.parametrize(
    ("ratio", "interval", "floor", "verdict", "no_worse"),
    [
        (1.08, (1.01, 1.15), 0, "regressed", False),
        (1.08, (0.99, 1.17), 0, "inconclusive", False),
        (1.03, (1.02, 1.04), 0, "same", True),
        (1.03, (1.01, 1.06), 0, "inconclusive", False),
        (0.96, (0.90, 1.03), 0, "inconclusive", True),
        (0.90, (0.85, 0.99), 0, "improved", True),
        (2.00, (1.90, 2.10), 0.005, "same", True),
        (9.00, None, 0, "inconclusive", False),
    ],
)
def test_the_verdict_follows_the_interval_the_tolerance_and_the_floor(ratio, interval, floor, verdict, no_worse):
    arguments = (Estimate(ratio, interval, 0.002, 9), 0.05, floor)
    assert (intervals.verdict(*arguments), intervals.is_no_worse(*arguments)) == (verdict, no_worse)


@given(st.lists(st.floats(-0.3, 0.3), min_size=3, max_size=30))
def test_swapping_the_versions_swaps_the_verdict(logs):
    def judge(values):
        estimate = Estimate(math.exp(sum(values) / len(values)), intervals.sequence(values, RISK), 1, 0)
        return intervals.verdict(estimate, 0.05)

    mirror = {"regressed": "improved", "improved": "regressed"}
    assert judge([-log for log in logs]) == mirror.get(judge(logs), judge(logs))


def test_warm_up_is_dropped_and_the_next_process_runs_past_it():
    first, next_warm_up = sequential.warm_up(Process(0, 1, [3.0], [[3.0]] * 10 + [[1.0]] * 20))
    assert 9 <= first <= 10
    assert next_warm_up > 20
    assert sequential.warm_up(Process(0, 1, [1.0], [[1.0]] * 30)) == (0, 1)


@pytest.mark.parametrize(
    ("ratio", "rounds", "verdict"),
    [(0.7, 1, "improved"), (1.35, 1, "inconclusive"), (1.35, 3, "regressed"), (2.5, 1, "regressed")],
)
def test_a_slow_models_turns_decide_it_but_raise_no_alarm_that_one_layout_could_cause(ratio, rounds, verdict):
    turns = [2.0, 2.03, 1.98, 2.01]
    round_ = {"a": process(2, samples=turns), "b": process(2, samples=[ratio * turn for turn in turns[::-1]])}
    assert sequential.judge([round_] * rounds, "a", "b", "latency", Tolerance()).verdict == verdict


def test_one_stray_turn_of_a_slow_model_does_not_widen_its_interval():
    def width(stray):
        usual = {"a": process(0, samples=[0.32, 0.31, 0.33, 0.32]), "b": process(0, samples=[0.32] * 4)}
        odd = usual | {"a": process(0, samples=[0.32, 0.31, stray, 0.32])}
        low, high = sequential.estimate([odd, usual, usual, usual], "a", "b", "latency").interval
        return math.log(high / low)

    assert width(0.57) < 1.6 * width(0.33)


def test_over_a_mix_of_inputs_a_slowdown_of_the_long_ones_counts_by_their_time():
    own, other = process(0, samples=[0.001] * 14 + [0.01] * 6), process(0, samples=[0.001] * 14 + [0.02] * 6)
    own.mixed = other.mixed = True
    assert sequential.estimate([{"a": own, "b": other}], "a", "b", "latency").ratio > 1.6


def steady(count, noise=0.0, **latencies):
    return [
        {label: process(latency * (1 + noise * (at % 3 - 1) * (label != "a"))) for label, latency in latencies.items()}
        for at in range(count)
    ]


def test_the_end_of_a_budget_goes_to_the_gated_comparison():
    planned = effort([Comparison("a", "b"), Comparison("b", "c"), Comparison("a", "c", ["latency"], ["latency"])])
    rounds = steady(8, 0.2, a=0.01, b=0.01, c=0.01)
    assert set(stopping.next_round(timing("abc", rounds, wall_s=5), planned).steady) == set("abc")
    assert set(stopping.next_round(timing("abc", rounds, wall_s=59), planned).steady) == set("ac")
    assert stopping.next_round(timing("abc", rounds, wall_s=60), planned) is None


def test_a_tighter_tolerance_asks_for_more_of_the_same_rounds():
    done = timing("ab", steady(9, 0.01, a=0.01, b=0.01))
    assert stopping.next_round(done, effort()) is None
    assert stopping.next_round(done, effort(latency=0.01)).steady == {"a": True, "b": True}


@pytest.mark.parametrize(
    ("first_s", "required", "wanted"), [(0.1, [], False), (0.3, [], True), (0.1, ["first_inference"], True)]
)
def test_fresh_processes_are_started_only_where_start_up_is_gated_or_looks_worse(first_s, required, wanted):
    rounds = [
        {"a": process(0.01, 0.1, fresh=True), "b": process(0.01, first_s, fresh=True)},
        *steady(9, a=0.01, b=0.01),
    ]
    request = stopping.next_round(timing("ab", rounds), effort([Comparison("a", "b", required, required)]))
    assert request == (stopping.Request({"a": False, "b": False}, fresh=True) if wanted else None)


@pytest.mark.parametrize(("baseline_too", "wanted"), [(False, True), (True, False)])
def test_delays_in_the_candidate_alone_ask_for_long_rounds(baseline_too, wanted):
    delayed = process(0, samples=([0.01] * 24 + [0.11]) * 2)
    rounds = [{"a": delayed if baseline_too else process(0, samples=[0.01] * 50), "b": delayed}]
    request = stopping.next_round(timing("ab", rounds + steady(9, a=0.01, b=0.01)), effort(cpu_time=9))
    assert bool(request and request.long) == wanted


def test_one_long_delay_is_followed_up_although_the_baseline_had_a_short_one():
    rounds = [{"a": process(0, samples=[0.016] * 63 + [0.036]), "b": process(0, samples=[0.016] * 63 + [0.116])}]
    assert stopping.next_round(timing("ab", rounds + steady(9, a=0.01, b=0.01)), effort(cpu_time=9)).long


def test_short_rounds_neither_hide_a_delay_nor_rule_one_out():
    first = {"a": process(0, samples=[0.01] * 50), "b": process(0, samples=([0.01] * 24 + [0.11]) * 2)}
    rounds = [first] + [dict.fromkeys("ab", process(0, samples=[0.01] * 10))] * 150
    assert not sequential.judge(rounds, "a", "b", "latency_p99", Tolerance()).no_worse
    assert stopping.next_round(timing("ab", rounds), effort(cpu_time=9)).long


def test_each_version_meets_the_one_before_and_the_baseline():
    assert pairs("abcd") == [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d"), ("a", "d")]
