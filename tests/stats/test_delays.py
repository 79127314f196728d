from inferdiff.records.timing import Process
from inferdiff.stats import delays


def process(samples, warm_up=(1.0,)):
    return Process(0, 1, list(warm_up), [[float(sample)] for sample in samples])


def test_a_slow_start_is_dropped_and_the_next_process_runs_past_it():
    first, next_warm_up = delays.warm_up(process([3] * 10 + [1] * 20, [3]), True, True)
    assert 9 <= first <= 10
    assert next_warm_up > 20
    assert delays.warm_up(process([1] * 30), True, True) == (0, 1)


def test_an_early_delay_that_does_not_come_again_is_warm_up_in_every_later_process():
    first, count = delays.warm_up(process([1, 60] + [1] * 62), True, True)
    assert (first, count > 3) == (2, True)
    assert delays.warm_up(process([1] * 4, [1, 1, 60] + [1] * (count - 3)), False, False)[1] > 3


def test_a_delay_that_comes_again_counts():
    assert delays.warm_up(process(([1] * 19 + [9]) * 3), True, True) == (0, 1)


def test_one_late_delay_is_followed_until_it_would_have_come_again():
    assert [delays.may_come_again(process([1] * 49 + [9] + [1] * more)) for more in (14, 100)] == [True, False]


def test_a_stray_delay_lengthens_rounds_only_until_they_show_it_to_be_rare():
    first = [1.0] * 63 + [3.0]
    assert [delays.reach(samples, 0.015) for samples in ([first], [first, [1.0] * 128])] == [128, 0]
