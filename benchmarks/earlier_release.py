"""This checkout beside an earlier one: the time to a verdict at 10 ms, and the default run from an empty cache."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import setting

from support.neighbours import neighbours
from support.workdir import BIN, Workdir

TRIALS = 7  # on each framework
RELEASES = {"onnxruntime": "1.19", "opencv": "4.8", "openvino": "2024.4"}


def run(work, programs):
    """Returns the findings on latency that have an answer, and all of them."""
    work.call([programs / "inferdiff", "run"], expect=[0, 1, 3])
    found = [one for one in work.report["findings"] if one["aspect"] == "latency"]
    return [one for one in found if one["no_worse"] or one["verdict"] == "regressed"], found


def time_to_a_verdict(root, checkouts):
    seconds, passed = {name: [] for name in checkouts}, dict.fromkeys(checkouts, 0)
    for framework, release in RELEASES.items():
        versions = [release, {"name": "copy", "version": release, "env": {"COPY_MODE": "1"}}]
        for name, programs in checkouts.items():
            work = Workdir(root / f"{name}-{framework}")
            models = {f"m{at}": setting.ten_ms_model() for at in range(TRIALS)}
            work.configure(frameworks={framework: versions}, models=models, probes=["latency"], threads=1)
            passed[name] += sum(one["no_worse"] for one in run(work, programs)[0])
            seconds[name] += [timing["wall_s"] for timing in work.results("latency")]
    for name, own in seconds.items():
        print(f"{name}: {passed[name]} of {len(own)} no worse, in a median of {median(own):.1f} s", flush=True)


def default_run(root, checkouts, load):
    for name, programs in checkouts.items():
        work = Workdir(root / f"{name}-default-{load}")
        work.env["INFERDIFF_CACHE"] = str(root / f"{name}-cache-{load}")
        with neighbours(load == "busy"), setting.stopwatch({}, f"{name}, the default run, {load}"):
            decided, found = run(work, programs)
        print(f"  {len(decided)} of {len(found)} latency comparisons decided", flush=True)
        print(*(f"  open: {one['summary']}" for one in found if one not in decided), sep="\n", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkout", type=Path, help="the earlier one, in which `./run test` has set up `.venv`")
both = {"earlier": parser.parse_args().checkout.resolve() / ".venv/bin", "this": BIN}
with tempfile.TemporaryDirectory() as scratch:
    time_to_a_verdict(Path(scratch), both)
    default_run(Path(scratch), both, "idle")
    default_run(Path(scratch), {"this": BIN}, "busy")
