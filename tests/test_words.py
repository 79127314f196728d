import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff import words


@pytest.mark.parametrize(
    ("ratio", "interval", "text"),
    [
        (1.333, (1.131, 1.549), "1.33× [1.13–1.55]"),
        (0.73, (0.0017, 310), "about 0.73×"),
        (0.73, None, "about 0.73×"),
        (6, (1.2, 30), "6.00× [at least 1.20]"),
        (0.2, (0.04, 0.9), "0.20× [at most 0.90]"),
        (250, (200, 312), "250× [200–312]"),
        (0.004, (0.0031, 0.0052), "0.004× [0.0031–0.0052]"),
    ],
)
def test_an_estimate_shows_only_the_ends_that_say_something(ratio, interval, text):
    assert words.estimate(ratio, interval) == text


@given(st.floats(1e-3, 1e4), st.floats(1, 1e9))
def test_no_interval_is_written_with_an_exponent_or_as_zero(ratio, factor):
    text = words.span((ratio / factor, ratio * factor))
    assert "e+" not in text
    assert "e-" not in text
    assert not text.startswith("0.00–")


@pytest.mark.parametrize(
    ("names", "text"),
    [("", ""), ("a", "a"), ("aba", "a and b"), ("abcd", "a, b, c and d"), ("abcde", "a, b, c and 2 more")],
)
def test_a_list_reads_as_in_a_sentence(names, text):
    assert words.listed(names, 3) == text
