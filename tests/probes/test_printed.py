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


def test_a_word_that_varies_does_not_hide_the_answer_beside_it():
    def runs(accuracy):
        return [[f"image {at} accuracy {accuracy} elapsed 0.00{at}{run}" for at in (1, 2)] for run in (1, 2, 3)]

    baseline, same = printed.without_varying_words(runs(0.9), runs(0.9)[::-1])
    assert printed.first_change(baseline, same[0], ALLOWED) is None
    baseline, worse = printed.without_varying_words(runs(0.9), runs(0.1))
    assert printed.first_change(baseline, worse[0], ALLOWED)[1] == "image 1 accuracy 0.1 elapsed <varies>"


def test_an_order_counts_only_where_the_baseline_keeps_one():
    assert printed.first_change([["a", "b"], ["a", "b"]], ["b", "a"], ALLOWED)
    assert not printed.first_change([["a", "b"], ["b", "a"]], ["b", "a"], ALLOWED)
