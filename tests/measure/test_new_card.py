import sys

from support import stand_in_card

SLOW_START = """
from inferdiff.cli.card_check import launch_of
from inferdiff.host import cards
from inferdiff.measure.process import ProbeError, verify_placement

card = cards.usable()[0]
launch = launch_of(card, seconds=60)
launch.limits.timeout_s, launch.too_new = 0.05, cards.too_new(card, "10.2")
try:
    verify_placement(launch)
except ProbeError as error:
    print(error.status, error.message)
"""


def test_a_timeout_on_a_card_that_is_newer_than_the_build_says_so(work, program):
    printed = stand_in_card.install(work, program("gcc")).call([sys.executable, "-c", SLOW_START], [0]).stdout
    assert printed.startswith("timeout")
    assert "is newer than this build's CUDA 10.2" in printed
