import pytest

from inferdiff.probes.outputs import printed
from inferdiff.stats.tensors import Allowance

ALLOWED = Allowance(rtol=1e-4, atol=1e-6, half_rtol=1e-2)
BASELINE = [["pid 17", "score 0.912345", "label 3", "done"], ["pid 28", "score 0.912345", "label 3", "done"]]


@pytest.mark.parametrize(
    ("run", "change"),
    [
        (["pid 39", "score 0.912346", "label 3", "done"], None),
        (["pid 39", "score 0.92", "label 3", "done"], ("score 0.912345", "score 0.92")),
        (["pid 39", "score nan", "label 3", "done"], ("score 0.912345", "score nan")),
        (["pid 39", "score 0.912345", "label 4", "done"], ("label 3", "label 4")),
        (["pid 39", "score 0.912345", "label 3"], ("done", None)),
        (["pid 39", "score 0.912345", "label 3", "done", "and", "more"], (None, "and")),
    ],
)
def test_the_first_steady_line_that_changed_is_found(run, change):
    assert printed.first_change(BASELINE, run, ALLOWED) == change


def test_an_order_counts_only_where_the_baseline_keeps_one():
    assert printed.first_change([["a", "b"], ["a", "b"]], ["b", "a"], ALLOWED)
    assert not printed.first_change([["a", "b"], ["b", "a"]], ["b", "a"], ALLOWED)
