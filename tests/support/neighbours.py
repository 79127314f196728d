"""A busy machine: two programs that are pinned to each core, and work and rest in bursts of tens of milliseconds."""

import os
import subprocess
import sys
from contextlib import contextmanager

_PROGRAM = """
import os, random, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
area, block = bytearray(8 << 20), bytes(1 << 20)
while os.getppid() == int(sys.argv[2]):
    until = time.monotonic() + random.uniform(0.01, 0.06)
    while time.monotonic() < until:
        at = random.randrange(8) << 20
        area[at : at + len(block)] = block
    time.sleep(random.uniform(0.01, 0.06))
"""


@contextmanager
def neighbours(busy=True):
    """Each has a session of its own, or the scheduler would give them all one program's share."""
    commands = [[sys.executable, "-c", _PROGRAM, str(core), str(os.getpid())] for core in os.sched_getaffinity(0)]
    processes = [subprocess.Popen(command, start_new_session=True) for command in 2 * commands * busy]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
