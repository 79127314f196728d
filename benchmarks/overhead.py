"""The latency that our schedule reports for a model of about 100 µs, over that of a plain loop on the same core."""

import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import setting

from inferdiff.engine.folder import RunFolder
from inferdiff.probes import launch
from inferdiff.probes.latency.rounds import Session
from inferdiff.probes.latency.turns import Turn, new_seed
from inferdiff.stats.stopping import Request
from inferdiff.system import OS
from support import networks
from support.workdir import Workdir

PLAIN = """
import statistics, sys, time
for _ in sys.stdin:
    samples = []
    for _ in range(200):
        started = time.perf_counter()
        outputs = session.run(None, inputs)
        samples.append(time.perf_counter() - started)
    print(statistics.median(samples), flush=True)
"""


def one_set_of_processes(launches, core):
    """Bursts of the plain loop alternate with the schedule's own turns."""
    session = Session(launches)
    session._start(list(launches))
    session._prepare(Request(dict.fromkeys(launches, True), fresh=True))
    for label in launches:
        OS.confine(session.live[label].pid, [core])
    command = [setting.runtime_python(), "-c", setting.SESSION.format(path="m.onnx") + PLAIN]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as plain:
        os.sched_setaffinity(plain.pid, [core])
        pairs = []
        for _ in range(60):
            print(file=plain.stdin, flush=True)
            theirs = float(plain.stdout.readline())
            for timed in session.timed.values():
                timed.take_turn(Turn(0, 20), new_seed(), refill=True)
            pairs += [(median(session.round[label].turns_s[-1]), theirs) for label in launches]
    for probe in session.live.values():
        probe.close()
    return median(ours / theirs for ours, theirs in pairs), median(theirs for _, theirs in pairs)


with tempfile.TemporaryDirectory() as scratch:
    versions = ["1.19", {"name": "copy", "version": "1.19"}]
    model = networks.convolutions(count=2, side=24, channels=16)
    Workdir(Path(scratch)).configure(
        frameworks={"onnxruntime": versions}, models={"m": model}, probes=["outputs"]
    ).snakemake()
    os.chdir(scratch)
    plan = RunFolder().read_plan()
    launches = {case.label: launch.prepare(launch.JobContext(), case.subject) for case in plan.cases}
    ratios, seconds = zip(
        *(one_set_of_processes(launches, max(os.sched_getaffinity(0))) for _ in range(11)), strict=True
    )
    print(
        f"plain loop {median(seconds) * 1e6:.0f} µs; "
        f"ours over it: {median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    )
