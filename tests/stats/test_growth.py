import math
from types import SimpleNamespace

import pytest

from inferdiff.probes.leak import compare as leaks
from inferdiff.records.leak import LeakResult
from inferdiff.records.measurement import Snapshot
from inferdiff.stats import growth


def series(curve, total):
    counts = [1]
    while counts[-1] < total:
        counts.append(counts[-1] + max(counts[-1] // 20, 1))
    return [(count, Snapshot(0, 0, 0, int(curve(count)), 1, 5)) for count in counts]


@pytest.mark.parametrize(
    ("curve", "total", "verdict"),
    [
        (lambda n: 1000 * n, 1000, "leak"),
        (lambda n: 150_000 * (n // 150), 3000, "leak"),
        (lambda n: 1e5 * min(n, 100), 300, "flat"),
        (lambda n: 1e5 * min(n, 100), 90, "inconclusive"),
        (lambda n: 1e7 * (n > 800), 1000, "inconclusive"),
        (lambda n: 1e7 * (1 - math.exp(-n / 200)), 1000, "inconclusive"),
        (lambda n: 1000 * n, 4, "inconclusive"),
    ],
    ids=["steady", "steps", "cache", "cache still filling", "one late step", "levelling off", "too short"],
)
def test_only_growth_that_goes_on_is_a_leak(curve, total, verdict):
    assert growth.judge(series(curve, total), growth.INFERENCES).verdict == verdict


def test_one_descriptor_in_100_calls_is_never_flat_wherever_the_series_ends():
    whole = [(count, Snapshot(0, 0, 0, 0, 1, 5 + count // 100)) for count, _ in series(lambda n: 0, 3000)]
    ends = [end for end in range(len(whole)) if whole[end][0] >= growth.INFERENCES.to_stop]
    verdicts = [growth.judge(whole[: end + 1], growth.INFERENCES).verdict for end in ends]
    assert "flat" not in verdicts and verdicts[-1] == "leak"


def result(rate, detectable=50):
    return LeakResult("leak" if rate else "none", rate, detectable_bytes_per_inference=detectable)


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict"),
    [
        (result(0), result(1000), "regressed"),
        (result(1000), result(0), "improved"),
        (result(1000), result(1200), "same"),
        (result(1000), result(9000), "regressed"),
        (result(0, detectable=4000), result(1000), "inconclusive"),
    ],
)
def test_a_leak_is_a_regression_only_where_it_is_surely_new(baseline, candidate, verdict):
    assert leaks.judge(baseline, candidate)[0] == verdict


def test_a_leak_of_each_inference_is_not_blamed_on_the_loads_when_the_inferences_were_too_few():
    both = {"inferences": series(lambda n: 1e5 * n, 200), "loads": series(lambda n: 1e5 * n, 40)}
    found = leaks.result(SimpleNamespace(**both, shapes=[], reloads=True, imported=None, released=None, trimmed=None))
    assert (found.verdict, found.bytes_per_inference, found.bytes_per_load) == ("leak", 100_000, 0)


def test_a_list_that_doubles_is_never_flat_wherever_the_series_ends():
    whole = series(lambda n: 400 * 2 ** math.ceil(math.log2(n)), 5000)
    ends = [end for end in range(len(whole)) if whole[end][0] > 300]
    assert "flat" not in {growth.judge(whole[: end + 1], growth.INFERENCES).verdict for end in ends}


def resident(curve, total):
    return [(count, Snapshot(int(curve(count)), 0, int(curve(count)))) for count, _ in series(curve, total)]


def test_resident_memory_that_swings_has_to_grow_well_beyond_its_swings():
    def swinging(count):
        return 7e6 * (count % 3 == 0)

    drifting = growth.judge(resident(lambda n: swinging(n) + 3e5 * n, 30), growth.LOADS)
    assert drifting.verdict == "flat" and drifting.detectable_bytes > 3e5
    assert growth.judge(resident(lambda n: swinging(n) + 7e6 * n, 30), growth.LOADS).verdict == "leak"


def test_what_a_system_does_not_count_is_not_measured():
    found = LeakResult("none", detectable_bytes_per_inference=2048, inferences=300)
    found.not_counted = ["heap_bytes", "descriptors"]
    assert leaks.sensitivity(found) == (
        "2 KiB of resident memory per inference or a thread in 100 inferences would have shown; "
        "descriptors are not measured"
    )


def test_a_buffer_that_is_emptied_now_and_then_widens_the_stated_limit_and_hides_no_leak_for_long():
    def swinging(count):
        return 1e5 * (count % 100)

    short = series(lambda n: swinging(n) + 2e4 * n, 300)
    assert growth.may_hide_a_leak(short, growth.INFERENCES)
    assert growth.judge(short, growth.INFERENCES).detectable_bytes > 2e4
    assert growth.judge(series(lambda n: swinging(n) + 2e4 * n, 8000), growth.INFERENCES).verdict == "leak"
    assert {growth.judge(series(swinging, end), growth.INFERENCES).verdict for end in range(300, 9000, 97)} == {"flat"}
