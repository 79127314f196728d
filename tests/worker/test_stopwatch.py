import hashlib
import os
import threading
import time
from contextlib import contextmanager

import pytest

from inferdiff.worker.stopwatch import Watcher
from support.neighbours import neighbours

pytestmark = pytest.mark.alone


def spin(seconds=0.2):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


@contextmanager
def on_one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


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
    with neighbours(), on_one_core():
        _, *measured, left_out_s, _ = Watcher().clock(1, has_watched=False).time(call)
    assert measured == pytest.approx([seconds, work_s], abs=0.03)
    assert left_out_s > work_s / 10 or not work_s


def test_work_that_the_caller_hands_to_another_thread_counts():
    _, seconds, work_s, *_ = Watcher().clock(1, has_watched=False).time(lambda: in_a_thread(spin))
    assert seconds >= work_s > 0.19


def test_off_the_cpu_the_plain_time_counts():
    _, seconds, work_s, left_out_s, _ = Watcher().clock(0, has_watched=False).time(spin)
    assert (seconds >= 0.2, work_s, left_out_s) == (True, 0, 0)


def test_a_wait_behind_the_probes_own_threads_hides_no_sleep():
    def call():
        other = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 400_000))
        other.start()
        hashlib.pbkdf2_hmac("sha256", b"", b"", 400_000)
        other.join()
        time.sleep(0.04)

    with on_one_core():
        _, seconds, work_s, *_ = Watcher().clock(1, has_watched=False).time(call)
    assert seconds - work_s > 0.035
