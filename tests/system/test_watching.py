import os
import subprocess
import sys
import time

import pytest

from inferdiff.system import OS

CORES = sorted(os.sched_getaffinity(0))[:2]
# The main thread sleeps, and the others work outside Python's lock.
PROGRAM = """
import hashlib, os, sys, threading, time
def work(core):
    os.sched_setaffinity(0, core or os.sched_getaffinity(0))
    ready.wait()
    while True:
        hashlib.sha256(bytes(1 << 22))
ready = threading.Barrier(int(sys.argv[1]) + 1)
for _ in range(int(sys.argv[1])):
    threading.Thread(target=work, args=[list(map(int, sys.argv[2:]))]).start()
ready.wait()
print(flush=True)
time.sleep(60)
"""


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [([2], [CORES[:1], CORES[1:]]), ([6], [CORES] * 6), ([2, CORES[0]], [CORES[:1]] * 2)],
    ids=["one for each core", "more than cores", "placed by the framework"],
)
def test_working_threads_get_a_core_each_only_where_that_hides_nothing(arguments, expected):
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *map(str, arguments)],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES),
    ) as process:
        try:
            process.stdout.readline()
            earlier = OS.run_times(process.pid)
            time.sleep(0.3)
            OS.spread(process.pid, earlier, CORES)
            placed = {thread: sorted(os.sched_getaffinity(thread)) for thread in earlier}
        finally:
            process.kill()
    assert placed.pop(process.pid) == CORES
    assert sorted(placed.values()) == expected
