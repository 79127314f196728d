import os
import threading
import time

import pytest

from inferdiff.worker.stopwatch import Watcher
from support.neighbours import neighbours

pytestmark = pytest.mark.alone


def spin(seconds=0.2):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def in_a_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    ("call", "seconds", "work_s"),
    [(spin, 0.2, 0.2), (lambda: (spin(), time.sleep(0.1)), 0.3, 0.2), (lambda: threading.Event().wait(0.1), 0.1, 0)],
    ids=["work", "work and a sleep", "a lock"],
)
def test_a_wait_for_a_core_is_left_out_and_a_chosen_wait_is_not(call, seconds, work_s):
    allowed = os.sched_getaffinity(0)
    with neighbours():
        os.sched_setaffinity(0, [min(allowed)])
        try:
            _, *measured, left_out_s = Watcher(1, 1).clock(has_watched=False).time(call)
        finally:
            os.sched_setaffinity(0, allowed)
    assert measured == pytest.approx([seconds, work_s], abs=0.03)
    assert left_out_s > work_s / 10 or not work_s


def test_work_that_the_caller_hands_to_another_thread_counts():
    _, seconds, work_s, _ = Watcher(1, 1).clock(has_watched=False).time(lambda: in_a_thread(spin))
    assert seconds >= work_s > 0.19


def test_off_the_cpu_the_plain_time_counts():
    _, seconds, work_s, left_out_s = Watcher(0, 1).clock(has_watched=False).time(spin)
    assert (seconds >= 0.2, work_s, left_out_s) == (True, 0, 0)
