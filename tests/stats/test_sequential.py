import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from inferdiff.records.comparison import RISK, Comparison, pairs
from inferdiff.records.timing import Process
from inferdiff.records.tolerance import Tolerance
from inferdiff.stats import intervals, sequential, stopping
from inferdiff.stats.intervals import Estimate
from support import simulation
from support.simulation import effort, process, timing

DECIDED = {"idle": 0.9, "busy": 0.8}  # a budget holds only a dozen of the slow models' recorded rounds
LOADS = pytest.mark.parametrize("load", DECIDED)


def share(found, holds):
    return sum(map(holds, found)) / len(found)


@LOADS
def test_identical_builds_raise_no_alarm_and_are_decided(load):
    found = list(simulation.trials(load))
    assert not {"regressed", "improved"} & {judged.verdict for judged in found}
    assert share(found, lambda judged: judged.no_worse) >= DECIDED[load]


@LOADS
def test_a_slowdown_of_twice_the_tolerance_is_found_and_its_interval_holds_it(load):
    found = list(simulation.trials(load, 1.1))
    assert not any(judged.no_worse for judged in found)
    assert share(found, lambda judged: judged.verdict == "regressed") >= DECIDED[load]
    assert share(found, lambda judged: judged.estimate.interval[0] <= 1.1 <= judged.estimate.interval[1]) >= 0.99


@LOADS
@pytest.mark.parametrize("planted", [1.025, 1.04])
def test_a_slowdown_within_the_tolerance_never_fails(load, planted):
    assert "regressed" not in {judged.verdict for judged in simulation.trials(load, planted, every=4)}


@LOADS
@pytest.mark.parametrize("luck", [lambda chance: chance.uniform(1, 1.3), lambda chance: chance.choice((1, 1.4))])
def test_a_speed_that_is_drawn_at_each_start_gives_no_false_verdict(load, luck):
    assert not {"regressed", "improved"} & {judged.verdict for judged in simulation.trials(load, 1, luck, every=8)}
    assert not any(judged.no_worse for judged in simulation.trials(load, 1.2, luck, every=8))


@pytest.mark.parametrize("latency_s", [0.01, 2])
@pytest.mark.parametrize(
    ("ratio", "rounds", "verdict"),
    [
        (1, 1, "inconclusive"),
        (1.2 / 1.4, 5, "inconclusive"),
        (1.4, 5, "inconclusive"),
        (1.4, 6, "regressed"),
        (1, 6, "same"),
        (9, 2, "inconclusive"),
        (9, 3, "regressed"),
    ],
)
def test_a_few_starts_that_agree_decide_only_a_very_large_change(latency_s, ratio, rounds, verdict):
    found = sequential.judge(steady(rounds, a=latency_s, b=ratio * latency_s), "a", "b", "latency", Tolerance())
    assert (found.verdict, found.no_worse) == (verdict, verdict == "same")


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
        (1.08, (1.06, 1.10), 0, "regressed", False),
        (1.08, (1.01, 1.15), 0, "inconclusive", False),
        (1.08, (0.99, 1.17), 0, "inconclusive", False),
        (1.03, (1.02, 1.04), 0, "same", True),
        (1.03, (1.01, 1.06), 0, "inconclusive", False),
        (0.96, (0.90, 1.03), 0, "inconclusive", True),
        (0.90, (0.85, 0.99), 0, "inconclusive", True),
        (0.90, (0.85, 0.94), 0, "improved", True),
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


@pytest.mark.parametrize(
    ("slowed", "ratio"), [([0.01] * 19 + [0.1], 1.45), (([0.01] * 9 + [0.11]) * 2, 2)], ids=["one sample", "stalls"]
)
def test_the_ratio_is_that_of_the_total_times(slowed, ratio):
    rounds = [{"a": process(0, samples=[0.01] * 20), "b": process(0, samples=slowed)}] * 6
    found = sequential.judge(rounds, "a", "b", "latency", Tolerance())
    assert (found.verdict, found.estimate.ratio) == ("regressed", pytest.approx(ratio))


def test_a_slow_sample_that_few_rounds_have_time_for_is_not_set_aside():
    rounds = (steady(1, a=0.01, b=0.03) + steady(14, a=0.01, b=0.01)) * 4
    found = sequential.judge(rounds, "a", "b", "latency", Tolerance())
    assert (found.no_worse, found.estimate.ratio) == (False, pytest.approx(17 / 15))


def test_nothing_passes_before_every_sample_was_timed():
    rounds = steady(10, a=0.01, b=0.01)
    for round_ in rounds:
        round_["a"].covered = round_["b"].covered = 0.1
    passes = [sequential.judge(own, "a", "b", "latency", Tolerance()).no_worse for own in (rounds[:9], rounds)]
    assert passes == [False, True]
    assert stopping.next_round(timing("ab", rounds[:9]), effort())


def in_both_ways(turns, slices):
    pairs = zip(turns, itertools.cycle(slices))
    rounds = [{"a": process(0.01, pace=1), "b": process(0.01 * whole, pace=sliced / whole)} for whole, sliced in pairs]
    return sequential.judge(rounds, "a", "b", "latency", Tolerance())


def test_slices_decide_where_whole_turns_are_too_noisy():
    assert in_both_ways([0.8, 1.2] * 4, [0.995, 1.005]).verdict == "same"
    assert in_both_ways([0.9, 1.3] * 4, [1.095, 1.105]).verdict == "regressed"


@pytest.mark.parametrize(("turns", "slices"), [([0.9, 1.3], 1), ([0.8, 1.2], 1.1), ([0.98, 1.08], 0.8)])
def test_slices_decide_nothing_that_whole_turns_speak_against(turns, slices):
    assert not in_both_ways(turns * 4, [slices]).decided


def test_whole_turns_decide_where_slices_changed_the_answer():
    assert in_both_ways([1.19, 1.21] * 4, [1]).verdict == "regressed"


_SECONDS = st.floats(1e-7, 100)
_PROCESSES = st.builds(
    Process,
    _SECONDS,
    _SECONDS,
    turns_s=st.lists(st.lists(_SECONDS, min_size=1, max_size=3), max_size=3),
    cpu_s=st.floats(0, 100),
    fresh=st.booleans(),
    pace=st.none() | st.floats(0.01, 100),
)
_ASPECTS = st.lists(st.sampled_from(sequential.TIME_ASPECTS), unique=True)


@given(
    rounds=st.lists(st.dictionaries(st.sampled_from("abc"), _PROCESSES), max_size=5),
    repeats=st.sampled_from([1, 4, 60]),
    alive=st.sets(st.sampled_from("abc")),
    seconds=st.tuples(st.floats(0.01, 100), st.floats(0, 1000), st.floats(0, 100)),
    tolerance=st.floats(0, 10),
    gated=_ASPECTS,
    required=_ASPECTS,
)
def test_the_stopping_rule_never_raises_and_never_outruns_the_budget(
    rounds, repeats, alive, seconds, tolerance, gated, required
):
    done = timing(sorted(alive), rounds * repeats)
    comparisons = [Comparison("a", "b"), Comparison("a", "c", gated, required, later_baselines=["b"])]
    planned = effort(comparisons, latency=tolerance)
    planned.budget_s, done.wall_s, done.round_s = seconds
    if request := stopping.next_round(done, planned):
        assert set(request.steady) <= alive
        assert not rounds or done.wall_s < planned.budget_s


def test_a_budget_that_the_last_round_overran_ends_the_timing():
    rounds = steady(20, 0.2, a=0.01, b=0.01)
    assert stopping.next_round(timing("ab", rounds, wall_s=90), effort([Comparison("a", "b")])) is None


def steady(count, noise=0.0, **latencies):
    return [
        {label: process(latency * (1 + noise * (at % 3 - 1) * (label != "a"))) for label, latency in latencies.items()}
        for at in range(count)
    ]


def test_the_second_half_of_a_budget_goes_to_the_gated_comparison():
    planned = effort([Comparison("a", "b"), Comparison("b", "c"), Comparison("a", "c", ["latency"], ["latency"])])
    rounds = steady(8, 0.2, a=0.01, b=0.01, c=0.01)
    assert set(stopping.next_round(timing("abc", rounds, wall_s=5), planned).steady) == set("abc")
    assert set(stopping.next_round(timing("abc", rounds, wall_s=31), planned).steady) == set("ac")
    assert stopping.next_round(timing("abc", rounds, wall_s=60), planned) is None


def test_versions_that_the_gate_can_do_without_get_no_rounds_that_could_not_decide_them():
    planned = effort([Comparison("a", "b"), Comparison("b", "c"), Comparison("a", "c", ["latency"], ["latency"])])
    done = timing("abc", steady(1, a=1, b=1, c=1), wall_s=12)
    done.round_s = 4
    assert set(stopping.next_round(done, planned).steady) == set("ac")


def test_a_tighter_tolerance_asks_for_more_of_the_same_rounds():
    done = timing("ab", steady(9, 0.01, a=0.01, b=0.01))
    assert stopping.next_round(done, effort()) is None
    assert stopping.next_round(done, effort(latency=0.01)).steady == {"a": True, "b": True}


@pytest.mark.parametrize(
    ("first_s", "required", "wanted"), [(0.1, [], False), (0.3, [], True), (0.1, ["first_inference"], True)]
)
def test_start_up_is_timed_again_only_where_start_up_is_gated_or_looks_worse(first_s, required, wanted):
    rounds = [
        {"a": process(0.01, 0.1, fresh=True), "b": process(0.01, first_s, fresh=True)},
        *steady(9, a=0.01, b=0.01),
    ]
    request = stopping.next_round(timing("ab", rounds), effort([Comparison("a", "b", required, required)]))
    assert (request and (request.steady, request.fresh)) == (({"a": False, "b": False}, True) if wanted else None)


@pytest.mark.parametrize(("baseline_too", "wanted"), [(False, True), (True, False)])
def test_delays_in_the_candidate_alone_ask_for_long_rounds(baseline_too, wanted):
    delayed = process(0, samples=([0.01] * 24 + [0.11]) * 2)
    rounds = [{"a": delayed if baseline_too else process(0, samples=[0.01] * 50), "b": delayed}]
    request = stopping.next_round(timing("ab", rounds + steady(9, a=0.01, b=0.01)), effort(cpu_time=9))
    assert bool(request and request.least_inferences) == wanted


def test_a_fast_model_that_is_slower_throughout_needs_no_long_rounds():
    slower = [0.0005] * 190 + [0.002] * 10
    first = {"a": process(0, samples=[0.0001] * 200), "b": process(0, samples=slower)}
    assert stopping.next_round(timing("ab", [first, *steady(9, a=0.0001, b=0.0006)]), effort()) is None


def test_delays_make_every_round_long_while_the_total_time_is_open():
    first = {"a": process(0, samples=[0.01] * 50), "b": process(0, samples=([0.01] * 24 + [0.11]) * 2)}
    assert stopping.next_round(timing("ab", [first]), effort()).least_inferences > 100


@pytest.mark.parametrize("side", "ab")
def test_a_slower_models_rounds_become_long_enough_for_its_delays(side):
    first = dict.fromkeys("ab", process(0, samples=[0.05] * 60)) | {side: process(0, samples=([0.05] * 9 + [0.15]) * 6)}
    assert stopping.next_round(timing("ab", [first]), effort()).least_inferences == 20


def test_one_long_delay_is_followed_up_although_the_baseline_had_a_short_one():
    rounds = [{"a": process(0, samples=[0.016] * 63 + [0.036]), "b": process(0, samples=[0.016] * 63 + [0.116])}]
    assert (
        stopping.next_round(timing("ab", rounds + steady(9, a=0.01, b=0.01)), effort(cpu_time=9)).least_inferences > 100
    )


def test_short_rounds_neither_hide_a_delay_nor_rule_one_out():
    first = {"a": process(0, samples=[0.01] * 50), "b": process(0, samples=([0.01] * 24 + [0.11]) * 2)}
    rounds = [first] + [dict.fromkeys("ab", process(0, samples=[0.01] * 10))] * 150
    assert not sequential.judge(rounds, "a", "b", "latency_p99", Tolerance()).no_worse
    assert stopping.next_round(timing("ab", rounds), effort(cpu_time=9)).least_inferences > 100


def test_each_version_meets_the_one_before_and_the_baseline():
    assert pairs("abcd") == [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d"), ("a", "d")]


@pytest.mark.parametrize(
    ("before", "after", "ratio"),
    [
        pytest.param((1, 0, 0), (1, 0.15, 0), 1.15, id="work in a child, on idle cores"),
        pytest.param((1, 0.15, 0), (1.15, 0, 0), 1, id="a child's work moves into the call"),
        pytest.param((1, 1, 0), (1.1, 0.9, 0), 1.1, id="a sleep lets the neighbours run"),
        pytest.param((1, 1, 0), (1, 1.3, 0.3), 1.3, id="a sleep that was blamed on a helper"),
        pytest.param((1, 1, 0.3), (1, 1.3, 0.3), 1, id="helpers that are held up alike"),
    ],
)
def test_a_wait_that_only_one_version_has_counts(before, after, ratio):
    def one(seconds, queued_s, excused_s):
        return structs.replace(process(seconds), queued_s=queued_s, excused_s=excused_s)

    found = sequential.judge([{"a": one(*before), "b": one(*after)}] * 8, "a", "b", "latency", Tolerance())
    assert (found.estimate.ratio, found.no_worse) == (pytest.approx(ratio), ratio == 1)


def test_no_rounds_go_into_an_ungated_pair_that_cannot_get_enough_for_a_verdict():
    planned, rounds = effort([Comparison("a", "b")]), steady(3, a=1, b=1)
    assert stopping.next_round(timing("ab", rounds, wall_s=58), planned)
    assert stopping.next_round(timing("ab", rounds, wall_s=59.5), planned) is None
