"""The latency that our schedule reports for a model and for a function, beside a plain loop on the same core."""

import contextlib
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
        outputs = {call}
        samples.append(time.perf_counter() - started)
    print(statistics.median(samples), flush=True)
"""


def one_set_of_processes(launches, core, call):
    """Bursts of the plain loop alternate with the schedule's own turns."""
    session = Session(launches)
    session._start(list(launches))
    session._prepare(Request(dict.fromkeys(launches, True), fresh=True))
    for label in launches:
        OS.confine(session.live[label].pid, [core])
    command = [next(iter(launches.values())).python, "-c", setting.WRAPPER + PLAIN.format(call=call)]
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
    return median(ours - theirs for ours, theirs in pairs) * 1e6, median(theirs for _, theirs in pairs) * 1e6


for name, network in {"tiny": networks.convolutions(1, 4, 2), "small": networks.convolutions(2, 24)}.items():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Workdir(Path(scratch)).write({"wrapper.py": setting.WRAPPER}).configure(
            frameworks={"onnxruntime": ["1.19", {"name": "copy", "version": "1.19"}]},
            models={"m": network, "function": {"path": "wrapper.py:infer"}},
            probes=["outputs"],
        ).snakemake()
        cases, core = RunFolder().read_plan().cases, max(os.sched_getaffinity(0))
        for model, call in {"m": "session.run(None, inputs)", "function": "infer()"}.items():
            own = [case for case in cases if case.model == model]
            launches = {case.label: launch.prepare(launch.JobContext(), case.subject) for case in own}
            more, plain = zip(*(one_set_of_processes(launches, core, call) for _ in range(11)), strict=True)
            print(
                f"{name} model, {call}: plain loop {median(plain):.1f} µs; "
                f"ours {median(more):+.1f} µs ({min(more):+.1f} to {max(more):+.1f})",
                flush=True,
            )
