import pytest

from inferdiff.diagnose import packages
from inferdiff.report import comment


@pytest.mark.parametrize("live", ["@team", "#12", "https://", "www.", "<img", "![a]", ":tada:", "a|b", "\n", "**"])
def test_a_users_text_stays_text(live):
    assert live not in comment.inert(f"the sample {live}x and more")


@pytest.mark.parametrize("guilty", [[], ["a"], ["g"], ["b", "f"], list("abcdefg")])
def test_the_fewest_packages_that_cure_it_are_blamed(guilty):
    assert packages.to_blame(list("abcdefg"), ["c"], lambda back: bool(guilty) and set(guilty) <= set(back)) == guilty
