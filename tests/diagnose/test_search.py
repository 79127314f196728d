from hypothesis import given
from hypothesis import strategies as st

from inferdiff.diagnose.reduce.search import first_bad


@given(st.integers(1, 30), st.sets(st.integers(1, 29)))
def test_no_answer_is_stepped_over_and_never_taken_for_one(culprit, silent):
    good, bad = first_bad(0, 30, lambda at: None if at in silent else at >= culprit)
    assert good < culprit <= bad
    assert set(range(good + 1, bad)) <= silent
    assert not {good, bad} & silent
