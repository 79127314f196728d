import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferdiff import words


@pytest.mark.parametrize(
    ("ratio", "interval", "text"),
    [
        (1.333, (1.131, 1.549), "1.33× (between 1.13× and 1.55×)"),
        (0.73, (0.0017, 310), "about 0.73×"),
        (0.73, None, "about 0.73×"),
        (6, (1.2, 30), "about 6.00× (uncertain, but above 1.20×)"),
        (0.2, (0.04, 0.9), "about 0.20× (uncertain, but below 0.90×)"),
        (250, (200, 312), "250× (between 200× and 312×)"),
        (0.004, (0.0031, 0.0052), "0.004× (between 0.0031× and 0.0052×)"),
    ],
)
def test_an_estimate_shows_only_the_ends_that_say_something(ratio, interval, text):
    assert words.estimate(ratio, interval) == text


@given(st.floats(1e-3, 1e4), st.floats(1, 1e9))
def test_no_interval_is_written_with_an_exponent_or_as_zero(ratio, factor):
    text = words.span((ratio / factor, ratio * factor))
    assert "e+" not in text
    assert "e-" not in text
    assert " 0.00×" not in text


@pytest.mark.parametrize(
    ("names", "text"),
    [("", ""), ("a", "a"), ("aba", "a and b"), ("abcd", "a, b, c and d"), ("abcde", "a, b, c and 2 more")],
)
def test_a_list_reads_as_in_a_sentence(names, text):
    assert words.listed(names, 3) == text


@pytest.mark.parametrize(("share", "text"), [(0.99, "99%"), (0.999, "99.9%"), (1 - 0.001 / 37, "99.997%")])
def test_a_confidence_never_reads_as_certainty(share, text):
    assert words.confidence(share) == text
